// A job's state and schedule in a few words.

/** @import {Phrase} from './i18n.js' */
/** @import {Job, Schedule} from './types.js' */
/** @import {Tone} from './widgets.js' */
import { dateTime } from './format.js';
import { t } from './i18n.js';
import { badge, condition } from './widgets.js';

/** @param {Job} job */
export const isFailing = (job) => condition(job, 'Failing')?.status === 'True';

/** @param {Job} job */
export const isLate = (job) => condition(job, 'Late')?.status === 'True';

/** @param {Job} job */
export const isNotReady = (job) => condition(job, 'Ready')?.status === 'False';

/** @param {Job} job */
const isScheduled = (job) =>
  Boolean(job.spec.schedule && condition(job, 'Ready')) &&
  !job.spec.suspend &&
  condition(job, 'Stalled')?.status !== 'True' &&
  !['ScheduleEnded', 'CalendarEnds'].includes(condition(job, 'Ready')?.reason ?? '');

/**
 * A job can be in several. Its badge shows the first.
 * @type {{id: string, label: Phrase, tone: Tone, holds: (job: Job) => boolean}[]}
 */
export const STATES = [
  { id: 'not-ready', label: 'Not ready', tone: 'warn', holds: isNotReady },
  { id: 'failing', label: 'Failing', tone: 'bad', holds: isFailing },
  { id: 'late', label: 'Late', tone: 'warn', holds: isLate },
  { id: 'running', label: 'Running', tone: 'info', holds: (job) => Boolean(job.status?.active) },
  { id: 'suspended', label: 'Suspended', tone: 'idle', holds: (job) => Boolean(job.spec.suspend) },
  { id: 'scheduled', label: 'Scheduled', tone: 'good', holds: isScheduled },
  { id: 'on-request', label: 'On request', tone: 'idle', holds: (job) => !job.spec.schedule },
];

/** @param {Job} job */
export function stateBadge(job) {
  const state = STATES.find(({ holds }) => holds(job));
  if (state) return badge(state.tone, t(state.label), problemOf(job));
  return badge('idle', condition(job, 'Ready') ? t('Ended') : t('Pending'));
}

/** @param {Job} job */
export function problemOf(job) {
  const holding = ['Failing', 'Late'].map((type) => condition(job, type)).find((found) => found?.status === 'True');
  const cause = isNotReady(job) ? condition(job, 'Ready') : holding;
  return cause?.message || cause?.reason;
}

/** @param {Schedule | undefined} schedule */
export function scheduleText(schedule) {
  if (schedule?.fixedRate) return t('Every {0}', schedule.fixedRate);
  if (schedule?.fixedDelay) return t('{0} after each run', schedule.fixedDelay);
  if (schedule?.at) return t('Once, at {0}', dateTime(schedule.at));
  return schedule?.cron ?? '';
}

/** @param {Job} job */
export const taskText = ({ spec }) => spec.handler ?? t('{0} script', spec.script?.language ?? '');
