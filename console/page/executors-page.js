// Executors with their pods and handlers.

/** @import {Endpoint, Executor, Ref} from './types.js' */
/** @import {View} from './view.js' */
import { listExecutors } from './api.js';
import { h } from './dom.js';
import { count } from './format.js';
import { t } from './i18n.js';
import { executorLink, idOf, jobsLink } from './links.js';
import { empty, notice } from './notices.js';
import { badge, breadcrumbs, condition, facts, line, nameLink, pageHeader, table } from './widgets.js';

/** A status lists no more endpoints than this. */
const ENDPOINTS_LISTED = 50;

/** @param {Executor} executor */
export const isDown = (executor) => condition(executor, 'Ready')?.status !== 'True';

/** @param {Executor} executor */
export function executorBadge(executor) {
  const ready = condition(executor, 'Ready');
  if (!ready) return badge('idle', t('Pending'));
  if (isDown(executor)) return badge('bad', t('Not ready'), ready.message);
  if (executor.spec.suspend) return badge('idle', t('Suspended'));
  const pause = condition(executor, 'InWindow');
  if (pause?.status === 'True') return badge('idle', t('In a window'), pause.message);
  const isWhole = (executor.status?.endpoints ?? []).every((endpoint) => endpoint.ready);
  return isWhole ? badge('good', t('Ready')) : badge('warn', t('Degraded'), ready.message);
}

/** @param {Executor} executor */
export function endpointCount({ status }) {
  const [ready, listed] = [status?.ready ?? 0, status?.endpoints?.length ?? 0];
  return listed < ENDPOINTS_LISTED ? `${ready} / ${listed}` : count(ready);
}

/** @param {Endpoint} endpoint */
function endpointRow({ pod, address, ready, sidecar, message }) {
  return h(
    'tr',
    { 'data-key': `${pod} ${address}` },
    h('td', {}, line(pod ?? '–'), line(address, 'sub')),
    h('td', {}, ready ? badge('good', t('Ready')) : badge('bad', t('Not ready'))),
    h('td', {}, line(sidecar ? t('Sidecar {0}', sidecar) : ready ? t('Stock executor') : '–')),
    h('td', {}, line(message, 'muted')),
  );
}

/** @param {Executor} executor */
function executorCard(executor) {
  const { metadata, spec, status } = executor;
  const [endpoints, handlers] = [status?.endpoints ?? [], status?.handlers ?? []];
  const ready = condition(executor, 'Ready');
  const ownJobs = { executor: idOf(metadata) };
  const chips = handlers.map((handler) => h('a', { class: 'chip mono', href: jobsLink({ ...ownJobs, q: handler }) }, handler));
  const pods = h(
    'div',
    {},
    ready && isDown(executor) && notice('warn', ready.reason, ready.message),
    endpoints.length > 0 && table('endpoints', [t('Pod'), t('State'), t('Kind'), t('Message')], endpoints.map(endpointRow)),
    endpoints.length >= ENDPOINTS_LISTED &&
      h('p', { class: 'footnote' }, t('Only the first {0} endpoints are listed.', ENDPOINTS_LISTED)),
  );
  const about = facts([
    [t('App name'), spec.appName ?? metadata.name],
    [t('Ready'), endpointCount(executor)],
    [t('Time zone'), spec.timeZone],
    [t('Scripts'), spec.allowScripts ? t('Allowed') : t('Not allowed')],
    [
      t('Handlers'),
      chips.length ? h('div', { class: 'chips' }, chips) : h('span', { class: 'muted' }, t('Only sidecars report theirs')),
    ],
  ]);
  const title = h('h2', { class: 'row' }, nameLink(metadata, executorLink(metadata)), executorBadge(executor));
  return h(
    'section',
    { class: 'card', 'aria-label': metadata.name, 'data-key': idOf(metadata) },
    h('header', {}, title, h('a', { href: jobsLink(ownJobs) }, t('Its jobs'))),
    h('div', { class: 'split' }, about, pods),
  );
}

/** @param {View} view @param {Ref} [only] */
export function executorsPage(view, only) {
  const { element } = view.live(5000, async () => {
    const executors = (await listExecutors()).filter(({ metadata }) => !only || idOf(metadata) === idOf(only));
    if (executors.length) return executors.map(executorCard);
    if (only) return notice('warn', t('Not found'), t('There is no executor {0}.', idOf(only)));
    return h('div', { class: 'card' }, empty(t('No executors yet. Apply an XxlExecutor to add one.')));
  });
  if (only) return [breadcrumbs([t('Executors'), '#/executors'], [only.namespace]), pageHeader(only.name, ''), element];
  return [pageHeader(t('Executors'), t('The applications that run jobs, and the pods behind them.')), element];
}
