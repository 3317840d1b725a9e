// Every call to the server.

/** @import {Context, DailyTotal, Executor, Job, JobSpec, List, LogChunk, NextTimes, Pass, Ref, Run, RunSummary, Workflow} from './types.js' */
import { key } from './key.js';

const OBJECTS = '/apis/xxljob.dev/v1alpha1';
const HISTORY = '/apis/runs.xxljob.dev/v1alpha1';
const PAGE_SIZE = 500;
const TIMEOUT_MS = 60_000;

/** @typedef {'offline' | 'key' | 'forbidden' | 'no-history' | 'not-found' | 'other'} Cause */

export class ApiError extends Error {
  /** @param {Cause} kind @param {string} message */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** @param {unknown} error @param {Cause} kind */
export const isError = (error, kind) => error instanceof ApiError && error.kind === kind;

/** @param {string} path @param {number} code @param {string} text */
function refusal(path, code, text) {
  /** @type {{kind?: string, message?: string}} */
  let body = {};
  try {
    body = JSON.parse(text) ?? {};
  } catch {
    // The API server answers in plain text for a group that is absent or down.
  }
  const message = body.message || text.trim().slice(0, 500) || `HTTP ${code}`;
  const isStatus = body.kind === 'Status';
  const lacksGroup = code === 404 && (!isStatus || message.includes('could not find the requested resource'));
  if (code === 403) return new ApiError(isStatus ? 'forbidden' : 'key', message);
  if (path.startsWith(HISTORY) && (lacksGroup || code === 503)) return new ApiError('no-history', message);
  return new ApiError(code === 404 ? 'not-found' : 'other', message);
}

/** @param {string} method @param {string} path @param {unknown} [body] */
async function send(method, path, body) {
  const headers = new Headers({ 'x-xxl-key': key() });
  if (body) headers.set('content-type', method === 'PATCH' ? 'application/merge-patch+json' : 'application/json');
  let response, text;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: 'no-store', signal });
    text = await response.text();
  } catch (error) {
    throw new ApiError('offline', String(error));
  }
  if (!response.ok) throw refusal(path, response.status, text);
  return text;
}

/** @param {string} method @param {string} path @param {unknown} [body] */
const call = async (method, path, body) => JSON.parse(await send(method, path, body));

/** @param {string} group @param {string | null} namespace @param {string[]} parts */
function pathOf(group, namespace, ...parts) {
  return [group, ...(namespace ? ['namespaces', namespace, ...parts] : parts).map(encodeURIComponent)].join('/');
}

/** @param {Record<string, string | number | undefined>} values */
function query(values) {
  return `?${new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])))}`;
}

/** @param {Record<string, string>} fields */
function selector(fields) {
  return Object.entries(fields)
    .map(([field, value]) => `${field}=${value.replace(/[\\,=]/g, '\\$&')}`)
    .join();
}

/** @param {string | null} namespace @param {string} resource @param {Record<string, string>} [fields] */
async function* pages(namespace, resource, fields = {}) {
  /** @type {string | undefined} */
  let token;
  do {
    const search = query({ limit: PAGE_SIZE, continue: token, fieldSelector: selector(fields) });
    const page = await call('GET', pathOf(OBJECTS, namespace, resource) + search);
    yield page.items;
    token = page.metadata?.continue;
  } while (token);
}

/** What this launch shows. `loadContext` fills it before any page is drawn. @type {Context} */
export const context = { cluster: '', namespace: null, version: '' };

export const loadContext = async () => Object.assign(context, await call('GET', '/api/context'));

/** @param {Ref} job @param {JobSpec} spec @returns {Promise<NextTimes>} */
export const nextTimes = ({ namespace, name }, { executor, schedule }) =>
  call('POST', '/api/next', { namespace, name, spec: { executor, schedule } });

/** @param {unknown} value */
export const toYaml = (value) => send('POST', '/api/yaml', value);

/** @returns {AsyncGenerator<Job[]>} */
export const jobPages = () => pages(context.namespace, 'xxljobs');

/** @param {Ref} job @returns {Promise<Job>} */
export const getJob = (job) => call('GET', pathOf(OBJECTS, job.namespace, 'xxljobs', job.name));

/** @param {Job} job @returns {Promise<Job>} */
export const createJob = (job) => call('POST', pathOf(OBJECTS, job.metadata.namespace, 'xxljobs'), job);

/** @param {Ref} job @param {object} spec A JSON merge patch. @returns {Promise<Job>} */
export const patchJob = (job, spec) => call('PATCH', pathOf(OBJECTS, job.namespace, 'xxljobs', job.name), { spec });

/** @param {AsyncGenerator<any[]>} source */
async function whole(source) {
  const all = [];
  for await (const page of source) all.push(...page);
  return all;
}

/** @returns {Promise<Executor[]>} */
export const listExecutors = () => whole(pages(context.namespace, 'xxlexecutors'));

/** @returns {Promise<Workflow[]>} */
export const listWorkflows = () => whole(pages(context.namespace, 'xxlworkflows'));

/** @param {Ref} workflow @returns {Promise<Workflow>} */
export const getWorkflow = ({ namespace, name }) => call('GET', pathOf(OBJECTS, namespace, 'xxlworkflows', name));

/** @param {Ref} workflow @param {object} spec */
export const patchWorkflow = ({ namespace, name }, spec) => call('PATCH', pathOf(OBJECTS, namespace, 'xxlworkflows', name), { spec });

/** @param {Ref} workflow @returns {Promise<Pass[]>} */
export const listPasses = ({ namespace, name }) => whole(pages(namespace, 'xxlworkflowruns', { 'spec.workflow': name }));

/** @param {Ref} pass @returns {Promise<Pass>} */
export const getPass = ({ namespace, name }) => call('GET', pathOf(OBJECTS, namespace, 'xxlworkflowruns', name));

/** @param {Ref} pass */
export const stopPass = ({ namespace, name }) =>
  call('PATCH', pathOf(OBJECTS, namespace, 'xxlworkflowruns', name), { spec: { stop: true } });

/** A prefix that was cut must not end in a dot. @param {string} name */
const namedAfter = (name) => ({ generateName: `${name.slice(0, 56).replace(/\.$/, '')}-` });

/** @param {string} namespace @param {{workflow: string}} spec @returns {Promise<Pass>} */
export const createPass = (namespace, spec) =>
  call('POST', pathOf(OBJECTS, namespace, 'xxlworkflowruns'), {
    apiVersion: 'xxljob.dev/v1alpha1',
    kind: 'XxlWorkflowRun',
    metadata: namedAfter(spec.workflow),
    spec: { ttl: '720h', ...spec },
  });

/** @param {Ref} job @param {{params?: string, pod?: string}} overrides @returns {Promise<{metadata: Ref}>} */
export const createTrigger = (job, overrides) =>
  call('POST', pathOf(OBJECTS, job.namespace, 'xxltriggers'), {
    apiVersion: 'xxljob.dev/v1alpha1',
    kind: 'XxlTrigger',
    metadata: namedAfter(job.name),
    spec: { job: job.name, ttl: '24h', ...overrides },
  });

/** @param {Ref} trigger @returns {Promise<{status?: {runs?: RunSummary[]}}>} */
export const getTrigger = (trigger) => call('GET', pathOf(OBJECTS, trigger.namespace, 'xxltriggers', trigger.name));

/**
 * @param {string | null} namespace @param {Record<string, string>} fields @param {number} limit @param {string} [token]
 * @returns {Promise<List<Run>>}
 */
export const listRuns = (namespace, fields, limit, token) =>
  call('GET', pathOf(HISTORY, namespace, 'xxlruns') + query({ limit, continue: token, fieldSelector: selector(fields) }));

/** @param {Ref} run @returns {Promise<Run>} */
export const getRun = (run) => call('GET', pathOf(HISTORY, run.namespace, 'xxlruns', run.name));

/** @param {Ref} run @param {number} fromLine @returns {Promise<LogChunk>} */
export const readLog = (run, fromLine) =>
  call('GET', pathOf(HISTORY, run.namespace, 'xxlruns', run.name, 'log') + query({ fromLine }));

/** @param {Ref} target A run, or `job.NAME` for all that a job has open. */
export const kill = (target) => send('POST', pathOf(HISTORY, target.namespace, 'xxlruns', target.name, 'kill'), {});

/** @param {string | null} namespace @param {Record<string, string>} fields @returns {Promise<List<DailyTotal>>} */
export const dailyTotals = (namespace, fields) =>
  call('GET', pathOf(HISTORY, namespace, 'xxldailytotals') + query({ fieldSelector: selector(fields) }));

/** @param {Record<string, string>} resourceAttributes @returns {Promise<boolean>} */
export async function isAllowed(resourceAttributes) {
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
  return (await call('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review)).status.allowed;
}
