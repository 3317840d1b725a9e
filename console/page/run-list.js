// Runs as a table, with a filter and paging.

/** @import {Run} from './types.js' */
/** @import {View} from './view.js' */
import { listRuns } from './api.js';
import { h } from './dom.js';
import { t, term } from './i18n.js';
import { jobLink } from './links.js';
import { empty } from './notices.js';
import { linkOf, phaseBadge, PHASES, timeTaken } from './run-state.js';
import { clockTime, line, nameLink, pager, select, table } from './widgets.js';

/** What sets a run apart from a plain scheduled one. @param {Run} run */
function particulars({ spec }) {
  return [
    term(spec.origin),
    spec.step,
    spec.shards > 1 && t('shard {0}/{1}', spec.shard, spec.shards),
    spec.attempt > 1 && t('attempt {0}', spec.attempt),
    (spec.count ?? 1) > 1 && t('{0} due times', spec.count ?? 1),
  ]
    .filter(Boolean)
    .join(' · ');
}

/** @param {Run} run */
const resultLink = (run) => h('a', { href: linkOf(run), title: run.metadata.name }, phaseBadge(run.status.phase));

/** @param {Run} run */
const messageOf = ({ status }) =>
  [status.retrying && t('Will be retried'), status.message || status.reason].filter(Boolean).join(' · ');

/** @param {Run[]} runs @param {boolean} namesJob */
export function runTable(runs, namesJob) {
  const headings = [t('Result'), namesJob && t('Job'), t('Due'), t('Origin'), t('Duration'), t('Pod'), t('Message')];
  const rows = runs.map((run) => {
    const job = { namespace: run.metadata.namespace, name: run.spec.job };
    return h(
      'tr',
      { 'data-key': run.metadata.name },
      h('td', {}, resultLink(run)),
      namesJob && h('td', {}, h('div', { class: 'line' }, nameLink(job, jobLink(job)))),
      h('td', {}, h('a', { href: linkOf(run), tabindex: -1 }, clockTime(run.spec.scheduledTime))),
      h('td', {}, line(particulars(run))),
      h('td', {}, timeTaken(run)),
      h('td', {}, line(run.status.pod ?? run.status.address, 'muted')),
      h('td', {}, line(messageOf(run), 'muted')),
    );
  });
  return table(namesJob ? 'runs' : 'job-runs', headings, rows);
}

/**
 * @param {View} view
 * @param {{namespace: string | null, job?: string, size: number, result?: string, onFilter?: (result: string) => void}} options
 */
export function runList(view, { namespace, job, size, result = '', onFilter }) {
  /** The token of each page after the first, up to the one shown. @type {string[]} */
  let trail = [];
  /** @param {string[]} tokens */
  const turnTo = (tokens) => {
    trail = tokens;
    refresh();
  };
  const { element, refresh } = view.live(3000, async () => {
    const shown = trail;
    const fields = {
      ...(job && { 'spec.job': job }),
      ...(result && (result === 'failed' ? { 'status.failed': 'true' } : { 'status.phase': result })),
    };
    const { items, metadata } = await listRuns(namespace, fields, size, shown.at(-1));
    const token = metadata?.continue;
    const [previous, next] = [
      shown.length > 0 && (() => turnTo(shown.slice(0, -1))),
      !!token && (() => turnTo([...shown, token])),
    ];
    return [
      items.length ? runTable(items, !job) : empty(result ? t('No runs match.') : t('No runs yet.')),
      (previous || next) && pager(t('Page {0}', shown.length + 1), previous, next),
    ];
  });

  /** @type {[string, string][]} */
  const results = [
    ['', t('All results')],
    ['failed', t('All failures')],
  ];
  for (const phase of PHASES.keys()) results.push([phase, term(phase)]);
  const filter = select(results, result, { 'aria-label': t('Result') });
  filter.onchange = () => {
    result = filter.value;
    onFilter?.(result);
    turnTo([]);
  };
  return { filter, element };
}
