// Creates, duplicates or edits a job, with its next times and its YAML beside the form.

/** @import {Executor, Job, Ref} from './types.js' */
/** @import {View} from './view.js' */
import { context, createJob, listExecutors, nextTimes, patchJob, toYaml } from './api.js';
import { onSubmit } from './dialog.js';
import { h, patch } from './dom.js';
import { t } from './i18n.js';
import { draftOf, jobFields, specOf } from './job-fields.js';
import { freshJob, noteJob } from './job-store.js';
import { jobLink } from './links.js';
import { managerOf, manifestOf, mergePatch } from './manifest.js';
import { empty, errorNotice, loading, notice, toast } from './notices.js';
import { breadcrumbs, card, copyButton, pageHeader, timeList } from './widgets.js';

const TYPING_MS = 200;

/** @param {Job} job @param {string} kind */
async function preview({ metadata, spec }, kind) {
  if (!kind) return empty(t('It runs only on request or as a child.'));
  if (kind === 'fixedDelay') return empty(t('Each time depends on when the run before it ends.'));
  if (!(kind in (spec.schedule ?? {}))) return empty(t('Fill in the schedule to see its times.'));
  try {
    return timeList(await nextTimes(metadata, { ...spec, executor: spec.executor ?? '' }));
  } catch (error) {
    return notice('warn', t('No times can be worked out'), error instanceof Error && error.message);
  }
}

/** @param {Executor[]} executors @param {Job} job */
function suggestions(executors, { metadata, spec }) {
  const near = executors.filter((executor) => executor.metadata.namespace === metadata.namespace);
  const lists = {
    namespaces: [...new Set(executors.map((executor) => executor.metadata.namespace))],
    executors: near.map((executor) => executor.metadata.name),
    handlers: near.find((executor) => executor.metadata.name === spec.executor)?.status?.handlers ?? [],
  };
  return Object.entries(lists).map(([id, values]) =>
    h(
      'datalist',
      { id },
      values.map((value) => h('option', { value })),
    ),
  );
}

/** @param {View} view @param {Job} start @param {boolean} isEdit @param {Executor[]} executors */
function jobForm(view, start, isEdit, executors) {
  const draft = draftOf(start.metadata, start.spec);
  const manifest = () => manifestOf({ ...start.metadata, ...draft.metadata }, specOf(draft));
  const { cards, showRelevant } = jobFields(draft, { name: isEdit, namespace: isEdit || Boolean(context.namespace) });
  const [lists, problem] = [h('div', { hidden: true }), h('div', { class: 'slot' })];

  const times = view.live(10_000, () => preview(manifest(), draft.schedule));
  let yaml = '';
  const text = view.live(60_000, async () => h('pre', { class: 'code', tabindex: 0 }, (yaml = await toYaml(manifest()))));
  let timer = 0;
  const adapt = () => {
    showRelevant();
    patch(lists, suggestions(executors, manifest()));
  };
  const oninput = () => {
    adapt();
    text.refresh();
    // Half a cron expression is an error that nobody wants to see flash by.
    clearTimeout(timer);
    timer = setTimeout(times.refresh, TYPING_MS);
  };
  adapt();

  const manager = managerOf(start.metadata);
  const cancel = h('a', { class: 'button', href: isEdit ? jobLink(start.metadata) : '#/jobs' }, t('Cancel'));
  const side = h(
    'div',
    { class: 'stack sticky' },
    card(t('Next five times'), '', times.element),
    card(
      t('Manifest'),
      copyButton(() => yaml),
      text.element,
    ),
    manager && notice('info', t('{0} manages this job, and may undo changes made here.', manager)),
    problem,
    h('div', { class: 'row end' }, cancel, h('button', { class: 'primary' }, t('Apply to the cluster'))),
  );
  const form = h('form', { class: 'columns', oninput }, h('div', { class: 'stack' }, cards), side, lists);
  onSubmit(form, problem, async () => {
    const job = manifest();
    const before = manifestOf(start.metadata, start.spec);
    noteJob(await (isEdit ? patchJob(job.metadata, mergePatch(before.spec, job.spec)) : createJob(job)));
    toast(t('Applied {0}', job.metadata.name));
    if (!view.signal.aborted) location.hash = jobLink(job.metadata);
  });
  return form;
}

/** @param {Ref | undefined} source @param {boolean} isEdit @param {Executor[]} executors @returns {Promise<Job>} */
async function startingPoint(source, isEdit, executors) {
  if (source) {
    const job = await freshJob(source);
    // A copy must not share the original's id, nor the labels by which a tool owns it.
    return isEdit ? job : { metadata: { ...source, name: `${source.name}-copy` }, spec: { ...job.spec, jobId: undefined } };
  }
  const namespace = context.namespace ?? executors[0]?.metadata.namespace ?? 'default';
  const executor = executors.length === 1 ? executors[0].metadata.name : '';
  return { metadata: { name: '', namespace }, spec: { executor, schedule: { cron: '0 0 2 * * ?' } } };
}

/** @param {View} view @param {Ref} [source] */
export function formPage(view, source, isEdit = false) {
  const body = h('div', { class: 'slot' }, loading());
  const open = async () => {
    // They only supply suggestions, so a role that cannot list them can still use the form.
    const executors = await listExecutors().catch(() => []);
    return jobForm(view, await startingPoint(source, isEdit, executors), isEdit, executors);
  };
  open()
    .catch(errorNotice)
    .then((content) => body.replaceChildren(content));
  return [
    source
      ? breadcrumbs([t('Jobs'), '#/jobs'], [source.namespace], [source.name, jobLink(source)])
      : breadcrumbs([t('Jobs'), '#/jobs']),
    pageHeader(
      source && isEdit ? t('Edit {0}', source.name) : t('New job'),
      t('Copy the manifest into Git, or apply it from here.'),
    ),
    body,
  ];
}
