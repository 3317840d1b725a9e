// Trigger, suspend, resume and kill.

/** @import {Job, Ref} from './types.js' */
/** @import {View} from './view.js' */
import { createTrigger, getTrigger, kill, patchJob } from './api.js';
import { ask } from './dialog.js';
import { h } from './dom.js';
import { t } from './i18n.js';
import { freshJob, noteJob } from './job-store.js';
import { runLink } from './links.js';
import { toast } from './notices.js';
import { pause } from './view.js';
import { button } from './widgets.js';

/** @typedef {{look?: string, denial?: string}} Options */

/** Adds a link to the toast once the trigger has a run. @param {Ref} trigger @param {HTMLElement} message */
async function offerRun(trigger, message) {
  while (message.isConnected) {
    await pause(300);
    const run = (await getTrigger(trigger)).status?.runs?.find(({ id }) => id);
    if (!run) continue;
    const href = runLink({ namespace: trigger.namespace, name: String(run.id) });
    return message.append(h('a', { href }, t('View the run')));
  }
}

/** @param {View} view @param {Ref} job */
async function askToTrigger(view, job) {
  const params = h('textarea', { class: 'mono', rows: 4, spellcheck: 'false' });
  const { spec } = await freshJob(job);
  params.value = spec.params ?? '';
  params.placeholder = spec.paramsTemplate ?? '';
  const pod = h('input', { placeholder: t('Chosen by the job’s route'), spellcheck: 'false' });
  const inherited = params.value;
  ask({
    title: t('Trigger {0}', job.name),
    verb: t('Trigger'),
    content: [
      h('p', { class: 'muted' }, t('Runs the job once, now. What you change here applies to this run only.')),
      h('label', { class: 'field' }, h('span', {}, t('Params')), params),
      h('label', { class: 'field' }, h('span', {}, t('Pod')), pod),
    ],
    action: async () => {
      const overrides = { params: params.value === inherited ? undefined : params.value, pod: pod.value.trim() || undefined };
      const { metadata } = await createTrigger(job, overrides);
      // The link is a convenience: a role that may only create triggers goes without.
      offerRun(metadata, toast(t('Triggered {0}', job.name))).catch(() => {});
      view.changed();
    },
  });
}

/** @param {View} view @param {Job} job @param {Options} options */
export const triggerButton = (view, job, options) =>
  button('trigger', t('Trigger'), () => askToTrigger(view, job.metadata), options);

/** @param {View} view @param {Job} job @param {Options} options */
export function suspendButton(view, { metadata, spec }, options) {
  const toggle = async () => {
    noteJob(await patchJob(metadata, { suspend: !spec.suspend }));
    toast(t(spec.suspend ? 'Resumed {0}' : 'Suspended {0}', metadata.name));
    view.changed();
  };
  return spec.suspend ? button('resume', t('Resume'), toggle, options) : button('suspend', t('Suspend'), toggle, options);
}

/** How the history API names all that a job has open. @param {Ref} job */
export const openRunsOf = ({ namespace, name }) => ({ namespace, name: `job.${name}` });

/** @param {View} view @param {Ref} target @param {{title: string, text: string, denial?: string}} words */
export function killButton(view, target, { title, text, denial }) {
  const action = async () => {
    await kill(target);
    toast(t('The kill was requested'));
    view.changed();
  };
  const confirm = () => ask({ title, verb: t('Kill'), isDangerous: true, content: h('p', { class: 'muted' }, text), action });
  return button('kill', t('Kill'), confirm, { look: 'danger', denial });
}
