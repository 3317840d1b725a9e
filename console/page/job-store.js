// All jobs in scope, kept between pages. The API server cannot search, so the browser holds the list.

/** @import {Job, Ref} from './types.js' */
import { getJob, isError, jobPages } from './api.js';
import { idOf } from './links.js';

/** The longer the list, the longer it is trusted: 10,000 jobs are read every five minutes. */
const FRESH_MS_PER_JOB = 30;
export const RELOAD_CHECK_MS = 30_000;

/** @type {Map<string, Job>} */
let jobs = new Map();
/** What was read singly during a reload, whose pages are a snapshot from before. @type {Map<string, Job>} */
const newer = new Map();
/** @type {Promise<void> | undefined} */
let reading;
let onPage = () => {};

/** When the whole list was last read, or 0. */
export let loadedAt = 0;

export const allJobs = () => [...jobs.values()];

/** Drops what lists do not show and what can be large. @param {Job} job @returns {Job} */
function slim({ metadata: { name, namespace }, spec, status }) {
  const script = spec.script && { language: spec.script.language };
  return { metadata: { name, namespace }, spec: { ...spec, params: undefined, script }, status };
}

async function readAll() {
  // The first load shows each page as it comes. Later ones replace the list when they are complete.
  const read = loadedAt ? new Map() : (jobs = new Map());
  newer.clear();
  for await (const page of jobPages()) {
    for (const job of page) read.set(idOf(job.metadata), slim(job));
    if (!loadedAt) onPage();
  }
  [jobs, loadedAt] = [new Map([...read, ...newer]), Date.now()];
}

/** @param {{force?: boolean, progress?: () => void}} [options] */
export async function loadJobs({ force = false, progress = () => {} } = {}) {
  onPage = progress;
  if (force || Date.now() - loadedAt > jobs.size * FRESH_MS_PER_JOB) reading ??= readAll().finally(() => (reading = undefined));
  await reading;
}

/** @param {Job} job */
export function noteJob(job) {
  for (const map of reading ? [jobs, newer] : [jobs]) map.set(idOf(job.metadata), slim(job));
  return job;
}

/** Reads one job in full, and brings the list up to date with it. @param {Ref} job */
export async function freshJob(job) {
  try {
    return noteJob(await getJob(job));
  } catch (error) {
    if (isError(error, 'not-found')) jobs.delete(idOf(job));
    throw error;
  }
}
