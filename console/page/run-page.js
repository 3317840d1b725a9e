// One run: what became of it, the other shards and attempts of its trigger, and its log.

/** @import {List, Ref, Run} from './types.js' */
/** @import {View} from './view.js' */
import { whyNotKill } from './access.js';
import { killButton } from './actions.js';
import { getRun, listRuns } from './api.js';
import { h } from './dom.js';
import { dateTime, duration } from './format.js';
import { t, term } from './i18n.js';
import { executorLink, isWorkflow, jobLink, passLink } from './links.js';
import { logCard } from './log.js';
import { errorNotice, notice } from './notices.js';
import { isOpen, linkOf, phaseBadge, timeTaken, toneOf } from './run-state.js';
import { breadcrumbs, card, facts, line, pageHeader, table } from './widgets.js';

const MOST_SIBLINGS = 1000;
const TRUST_MS_PER_RUN = 100;

/** @param {Run} run */
function summary(run) {
  const {
    metadata: { namespace },
    spec,
    status,
  } = run;
  const { startTime, finishTime } = status;
  const pass = spec.workflowRun ? { namespace: spec.workflowNamespace ?? namespace, name: spec.workflowRun } : undefined;
  // Only a first scheduled attempt is meant to start at its due time.
  const lateness =
    startTime &&
    spec.origin === 'Schedule' &&
    spec.attempt === 1 &&
    duration(Date.parse(startTime) - Date.parse(spec.scheduledTime));
  const list = facts([
    [t('Job'), h('a', { href: jobLink({ namespace, name: spec.job }) }, spec.job)],
    [t('Executor'), spec.executor && h('a', { href: executorLink({ namespace, name: spec.executor }) }, spec.executor)],
    [t('Origin'), term(spec.origin)],
    ['XxlTrigger', spec.trigger],
    [t('Pass'), pass && h('a', { href: `${passLink(pass)}?${new URLSearchParams({ step: spec.step ?? '' })}` }, pass.name)],
    [t('Step'), spec.step],
    [t('Due'), dateTime(spec.scheduledTime)],
    [t('Until'), spec.scheduledUntil && `${dateTime(spec.scheduledUntil)} · ${t('{0} due times', spec.count ?? 1)}`],
    [t('Started'), startTime && dateTime(startTime)],
    [t('Lateness'), lateness],
    [t('Finished'), finishTime && dateTime(finishTime)],
    [t('Duration'), timeTaken(run)],
    [t('Shard'), spec.shards > 1 && `${spec.shard}/${spec.shards}`],
    [t('Attempt'), spec.attempt > 0 && spec.attempt],
    [t('Pod'), status.pod],
    [t('Address'), status.address],
    [t('Message'), toneOf(status.phase) === 'good' && status.message],
  ]);
  return h(
    'div',
    { class: 'wide' },
    list,
    spec.params && h('div', { class: 'excerpt' }, h('h3', {}, t('Params')), h('pre', { tabindex: 0 }, spec.params)),
  );
}

/** @param {Run} run */
function cause({ status: { phase, reason, message, retrying } }) {
  const tone = toneOf(phase);
  if (tone === 'good' || !(reason || message)) return undefined;
  const title = [reason || term(phase), retrying && t('Will be retried')].filter(Boolean).join(' · ');
  return notice(tone === 'idle' ? 'info' : tone, title, message);
}

/** Gives the runs of one due time. There can be a thousand, so once all are over they are seldom read again. */
function siblingReader() {
  /** @type {List<Run>} */
  let list;
  let trustedUntil = 0;
  return async (/** @type {Run} */ { metadata, spec }) => {
    if (Date.now() < trustedUntil) return list;
    list = await listRuns(metadata.namespace, { 'spec.job': spec.job, 'spec.scheduledTime': spec.scheduledTime }, MOST_SIBLINGS);
    if (!list.items.some(isOpen)) trustedUntil = Date.now() + list.items.length * TRUST_MS_PER_RUN;
    return list;
  };
}

/** @param {Run['spec']} spec */
const senderOf = ({ origin, trigger, workflowRun, step }) => [origin, trigger, workflowRun, step].join();

/** A row for each shard, with its attempts side by side. @param {Run} run @param {List<Run>} list */
function shardTable({ metadata, spec }, list) {
  // Another trigger can have the same due time.
  const siblings = list.items.filter((other) => senderOf(other.spec) === senderOf(spec));
  const shards = Map.groupBy(
    siblings.sort((a, b) => a.spec.shard - b.spec.shard || a.spec.attempt - b.spec.attempt),
    (other) => other.spec.shard,
  );
  /** @param {Run} other */
  const attempt = (other) => {
    const attributes = { class: `badge ${toneOf(other.status.phase)}`, href: linkOf(other), title: other.status.message };
    const text = `${Math.max(1, other.spec.attempt)} · ${term(other.status.phase)}`;
    return h('a', { ...attributes, 'aria-current': other.metadata.name === metadata.name && 'page' }, text);
  };
  const rows = [...shards].map(([shard, attempts]) => {
    const { pod, address } = attempts[attempts.length - 1].status;
    const chips = h('div', { class: 'chips' }, attempts.map(attempt));
    return h('tr', { 'data-key': `shard ${shard}` }, h('td', {}, shard), h('td', {}, chips, line(pod ?? address, 'sub')));
  });
  return [
    h('div', { class: 'limited' }, table('shards', [t('Shard'), t('Attempts')], rows)),
    list.metadata?.continue && h('p', { class: 'footnote' }, t('Only the newest {0} runs are listed.', MOST_SIBLINGS)),
  ];
}

/** @param {View} view @param {Ref} ref */
export function runPage(view, ref) {
  const denial = whyNotKill(ref);
  const siblingsOf = siblingReader();
  const log = h('div', { class: 'slot' });
  const { element } = view.live(2000, async () => {
    const run = await getRun(ref);
    const shards = await siblingsOf(run).then((list) => shardTable(run, list), errorNotice);
    const isPass = isWorkflow(run.spec.job);
    if (!log.firstChild && !isPass && !['Skipped', 'Missed'].includes(run.status.phase)) log.append(logCard(view, ref));
    const words = {
      title: t('Kill run {0}?', ref.name),
      text: t('It is stopped and not retried. The schedule goes on.'),
      denial: await denial,
    };
    const job = { namespace: ref.namespace, name: run.spec.job };
    return [
      breadcrumbs(isPass ? [t('Workflows'), '#/workflows'] : [t('Jobs'), '#/jobs'], [ref.namespace], [job.name, jobLink(job)]),
      pageHeader([t('Run {0}', ref.name), phaseBadge(run.status.phase)], '', isOpen(run) && !isPass && killButton(view, ref, words)),
      h('div', { class: 'slot' }, cause(run)),
      h('div', { class: 'columns' }, card(t('Details'), '', summary(run)), card(t('Shards and attempts'), '', shards)),
    ];
  });
  return [element, log];
}
