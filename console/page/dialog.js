/** @import {Content} from './dom.js' */
import { h, patch } from './dom.js';
import { t } from './i18n.js';
import { errorNotice } from './notices.js';

/**
 * Asks before `action` is done. If that fails, the dialog stays open with the reason and what was typed.
 * @param {{title: string, verb: string, isDangerous?: boolean, content: Content, action: () => Promise<unknown>}} options
 */
export function ask({ title, verb, isDangerous = false, content, action }) {
  const problem = h('div', { class: 'slot' });
  const cancel = h('button', { type: 'button', autofocus: isDangerous }, t('Cancel'));
  const confirm = h('button', { class: isDangerous ? 'primary danger' : 'primary' }, verb);
  const form = h(
    'form',
    { class: 'stack' },
    h('h2', {}, title),
    content,
    problem,
    h('div', { class: 'row end' }, cancel, confirm),
  );
  const dialog = h('dialog', { 'aria-label': title }, form);
  cancel.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  onSubmit(form, problem, () => action().then(() => dialog.close()));
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Runs `action` once however often the form is sent meanwhile, and shows its failure in `problem`.
 * @param {HTMLFormElement} form @param {HTMLElement} problem @param {() => Promise<unknown>} action
 */
export function onSubmit(form, problem, action) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = 'true';
    patch(problem);
    try {
      await action();
    } catch (error) {
      patch(problem, errorNotice(error));
      problem.firstElementChild?.scrollIntoView({ block: 'nearest' });
    } finally {
      form.ariaBusy = null;
    }
  };
}
