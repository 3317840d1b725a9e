// Messages: in place of content, and as toasts.

/** @import {Content} from './dom.js' */
import { ApiError } from './api.js';
import { h } from './dom.js';
import { t } from './i18n.js';
import { icon } from './icons.js';

const TOAST_MS = 8000;

/** @param {'bad' | 'warn' | 'info'} tone @param {string} title @param {Content} [detail] */
export function notice(tone, title, detail) {
  const text = h('div', {}, h('strong', {}, title), detail && h('p', {}, detail));
  return h('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'note' }, icon('info'), text);
}

/** @param {unknown} error */
export function errorNotice(error) {
  const message = error instanceof Error ? error.message : String(error);
  switch (error instanceof ApiError && error.kind) {
    case 'key':
      return notice('warn', t('This tab has no valid key'), t('Open the address that “kubectl xxl ui” printed.'));
    case 'offline':
      return notice('bad', t('The console does not answer'), t('Check that “kubectl xxl ui” is still running.'));
    case 'forbidden':
      return notice('warn', t('Your role does not allow this'), message);
    case 'no-history':
      return notice('info', t('Run history is not available'), [
        t('The API runs.xxljob.dev is switched off or does not answer. Scheduling does not depend on it.'),
        ` (${message})`,
      ]);
    case 'not-found':
      return notice('warn', t('Not found'), message);
    default:
      return notice('bad', t('The request failed'), message);
  }
}

export const loading = () => h('p', { class: 'empty' }, t('Loading…'));

/** @param {Content} text */
export const empty = (text) => h('p', { class: 'empty' }, text);

/** Stays while it is pointed at or has focus. @param {Content[]} content */
export function toast(...content) {
  const close = h('button', { class: 'quiet square', 'aria-label': t('Close') }, icon('close'));
  const body = h('div', {}, ...content);
  const element = h('div', { class: 'toast' }, body, close);
  close.onclick = () => element.remove();
  const expire = () => (element.matches(':hover, :focus-within') ? setTimeout(expire, 1000) : element.remove());
  setTimeout(expire, TOAST_MS);
  const toasts = document.getElementById('toasts');
  toasts?.append(element);
  if (toasts && toasts.children.length > 3) toasts.firstChild?.remove();
  return body;
}
