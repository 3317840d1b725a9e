// The list of jobs. All are searched, but only one page of rows is drawn and kept current.

/** @import {Job, Run} from './types.js' */
/** @import {View} from './view.js' */
import { suspendButton, triggerButton } from './actions.js';
import { context, isError, listRuns, nextTimes } from './api.js';
import { h, patch } from './dom.js';
import { count, relative, shortTime } from './format.js';
import { t } from './i18n.js';
import { icon } from './icons.js';
import { scheduleText, stateBadge, STATES, taskText } from './job-state.js';
import { allJobs, freshJob, loadedAt, loadJobs, RELOAD_CHECK_MS } from './job-store.js';
import { idOf, jobLink, remember } from './links.js';
import { empty, errorNotice, loading } from './notices.js';
import { phaseBadge, strip, STRIP_LENGTH } from './run-state.js';
import { fewAtOnce, pause } from './view.js';
import { button, clockTime, line, nameLink, pageHeader, pager, table } from './widgets.js';

const PAGE_SIZE = 25;
const ROW_REFRESH_MS = 10_000;
/** Rows that only flash by while the user types or pages are not worth a request. */
const SETTLE_MS = 150;

/**
 * What is fetched for a row on show. `runs` is null where the history cannot be read.
 * @typedef {{runs: Run[] | null, next?: string}} Extras
 */

/** @type {WeakMap<Job, string>} */
const searchTexts = new WeakMap();

/** @param {Job} job */
function searchText(job) {
  const { metadata, spec, status } = job;
  const fields = () => [
    context.namespace ? metadata.name : idOf(metadata),
    spec.description,
    spec.handler,
    spec.executor,
    spec.owner,
  ];
  const text = searchTexts.get(job) ?? [...fields(), `#${spec.jobId ?? status?.jobId ?? ''}`].join('\n').toLowerCase();
  searchTexts.set(job, text);
  return text;
}

/** @param {Job} job */
const executorOf = (job) => idOf({ namespace: job.metadata.namespace, name: job.spec.executor });

/** @param {Job} job @param {string | undefined} time */
function nextCell(job, time) {
  if (job.spec.suspend && job.spec.schedule) return h('span', { class: 'muted' }, t('Suspended'));
  if (!time || !job.spec.schedule) return h('span', { class: 'muted' }, '–');
  return [
    h('div', {}, Date.parse(time) > Date.now() ? relative(time) : t('Due now')),
    h('div', { class: 'sub' }, clockTime(time)),
  ];
}

/** @param {View} view @param {Job} job @param {Extras | undefined} extras */
function jobRow(view, job, extras) {
  const { metadata, spec, status } = job;
  const zone = [spec.schedule?.timeZone, spec.schedule?.calendar].filter(Boolean).join(' · ');
  const look = 'quiet square';
  return h(
    'tr',
    { 'data-key': idOf(metadata) },
    h('td', {}, h('div', { class: 'line' }, nameLink(metadata, jobLink(metadata))), line(spec.description, 'sub')),
    h('td', {}, stateBadge(job)),
    h('td', {}, line(spec.executor), line(taskText(job), 'sub')),
    h('td', {}, line(scheduleText(spec.schedule) || '–', spec.schedule?.cron ? 'mono' : ''), line(zone, 'sub')),
    h('td', {}, nextCell(job, extras?.next ?? status?.nextFireTime)),
    h('td', {}, extras?.runs === null ? status?.lastRun && phaseBadge(status.lastRun.phase) : strip(extras?.runs ?? [])),
    h('td', { class: 'actions' }, triggerButton(view, job, { look }), spec.schedule && suspendButton(view, job, { look })),
  );
}

/** A job's status lags on a busy cluster, so a next time that has passed is worked out anew. @param {Job} job */
async function correctedNext({ metadata, spec, status }) {
  if (!status?.nextFireTime || Date.parse(status.nextFireTime) > Date.now()) return undefined;
  return (await nextTimes(metadata, spec).catch(() => undefined))?.times[0];
}

/** @param {View} view @param {URLSearchParams} query */
export function jobsPage(view, query) {
  const filters = { q: query.get('q') ?? '', state: query.get('state') ?? '', executor: query.get('executor') ?? '' };
  let page = Math.max(1, parseInt(query.get('page') ?? '') || 1);
  /** @type {Job[]} */
  let shown = [];
  /** @type {Map<string, Extras>} */
  const extras = new Map();
  let hasFailed = false;

  const [listProblem, historyProblem, body] = [0, 1, 2].map(() => h('div', { class: 'slot' }));
  const tabs = h('div', { class: 'tabs', role: 'group', 'aria-label': t('State') });
  const summary = h('span');
  const search = h('input', {
    type: 'search',
    value: filters.q,
    'aria-label': t('Search'),
    placeholder: t('Search name, description, handler, owner'),
  });
  const executors = h('select', { 'aria-label': t('Executor') });
  search.oninput = () => change({ q: search.value });
  executors.onchange = () => change({ executor: executors.value });

  /** @param {Partial<typeof filters>} changes */
  function change(changes, toPage = 1) {
    Object.assign(filters, changes);
    page = toPage;
    remember({ ...filters, page: page > 1 ? String(page) : '' });
    draw();
  }

  /** @param {Job[]} jobs @param {Job[]} found */
  function drawFilters(jobs, found) {
    const tab = (/** @type {string} */ state, /** @type {string} */ label, /** @type {Job[]} */ members) =>
      h(
        'button',
        { 'aria-pressed': String(state === filters.state), onclick: () => change({ state }) },
        label,
        h('span', {}, count(members.length)),
      );
    patch(
      tabs,
      tab('', t('All'), found),
      STATES.map(({ id, label, holds }) => tab(id, t(label), found.filter(holds))),
    );
    const ids = [...new Set([...jobs.map(executorOf), filters.executor])].filter(Boolean).sort();
    const options = ids.map((id) => h('option', { value: id, 'data-key': id }, context.namespace ? id.split('/')[1] : id));
    patch(executors, h('option', { value: '' }, t('All executors')), options);
    executors.value = filters.executor;
  }

  function draw() {
    const jobs = allJobs();
    const words = filters.q.toLowerCase().split(/\s+/).filter(Boolean);
    const found = jobs.filter(
      (job) =>
        (!filters.executor || executorOf(job) === filters.executor) && words.every((word) => searchText(job).includes(word)),
    );
    drawFilters(jobs, found);
    patch(summary, loadedAt ? t('{0} in all, listed at {1}', jobs.length, shortTime(loadedAt)) : !hasFailed && t('Loading…'));

    const matching = found.filter(STATES.find(({ id }) => id === filters.state)?.holds ?? (() => true));
    const pages = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
    const current = Math.min(page, pages);
    const first = (current - 1) * PAGE_SIZE;
    const before = shownIds();
    shown = matching.slice(first, first + PAGE_SIZE);
    if (shownIds() !== before) refreshRows();
    if (!shown.length) {
      const none = jobs.length
        ? t('No jobs match.')
        : t('No jobs yet. Create one, or bring yours over with “kubectl xxl import”.');
      return patch(body, loadedAt ? empty(none) : !hasFailed && loading());
    }
    const headings = [
      t('Job'),
      t('State'),
      t('Executor'),
      t('Schedule'),
      t('Next'),
      t('Recent runs'),
      h('span', { class: 'unseen' }, t('Actions')),
    ];
    const range = t('{0}–{1} of {2}', first + 1, first + shown.length, matching.length);
    patch(
      body,
      table(
        'jobs',
        headings,
        shown.map((job) => jobRow(view, job, extras.get(idOf(job.metadata)))),
      ),
      pager(range, current > 1 && (() => change({}, current - 1)), current < pages && (() => change({}, current + 1))),
    );
  }

  const shownIds = () => shown.map((job) => idOf(job.metadata)).join();

  let frame = 0;
  function drawSoon() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  /** @param {boolean} force */
  async function reload(force) {
    try {
      await loadJobs({ force, progress: drawSoon });
      patch(listProblem);
    } catch (error) {
      hasFailed = true;
      patch(listProblem, errorNotice(error));
    }
    draw();
  }

  const refreshRows = view.every(ROW_REFRESH_MS, async () => {
    const ids = shownIds();
    await pause(SETTLE_MS);
    const isStale = () => view.signal.aborted || shownIds() !== ids;
    /** @type {unknown} */
    let failure;
    await fewAtOnce(shown, async (listed) => {
      if (isStale()) return;
      const { namespace, name } = listed.metadata;
      const job = await freshJob(listed.metadata).catch(() => listed);
      let runs = null;
      try {
        if (!isError(failure, 'no-history')) runs = (await listRuns(namespace, { 'spec.job': name }, STRIP_LENGTH)).items;
      } catch (error) {
        failure = error;
      }
      extras.set(idOf(listed.metadata), { runs, next: await correctedNext(job) });
      drawSoon();
    });
    if (isStale()) return;
    patch(historyProblem, failure !== undefined && errorNotice(failure));
    for (const id of extras.keys()) if (!shown.some((job) => idOf(job.metadata) === id)) extras.delete(id);
  });
  view.every(RELOAD_CHECK_MS, () => reload(false));
  view.every(1000, draw);

  const refresh = button('refresh', t('Refresh'), () => reload(true).then(refreshRows));
  return [
    pageHeader(t('Jobs'), summary, refresh, h('a', { class: 'button primary', href: '#/new' }, icon('add'), t('New job'))),
    listProblem,
    historyProblem,
    h('div', { class: 'card' }, h('div', { class: 'toolbar' }, tabs, h('div', { class: 'row' }, search, executors)), body),
  ];
}
