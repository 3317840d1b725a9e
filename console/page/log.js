// A run's log, followed while it grows.

/** @import {Ref} from './types.js' */
/** @import {View} from './view.js' */
import { isError, readLog } from './api.js';
import { h, patch } from './dom.js';
import { t } from './i18n.js';
import { errorNotice, notice } from './notices.js';
import { pause } from './view.js';
import { badge, card, copyButton } from './widgets.js';

/** More than this makes the page sluggish. */
const MOST_CHARACTERS = 1_000_000;

/** @param {View} view @param {Ref} run */
export function logCard(view, run) {
  const output = h('pre', { class: 'log', tabindex: 0, role: 'log', 'aria-live': 'off', 'data-empty': t('Loading…') });
  const [state, problem, remark] = [h('span'), h('div', { class: 'slot' }), h('div', { class: 'slot' })];
  const wrap = h('input', { type: 'checkbox', checked: true });
  wrap.onchange = () => output.classList.toggle('unwrapped', !wrap.checked);
  let size = 0;

  /** @param {string} text */
  function append(text) {
    // Whoever has scrolled up is reading, and is left there.
    const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    // A block for each chunk spares the browser from laying out the earlier ones again.
    const last = output.lastElementChild;
    if (last && !last.textContent?.endsWith('\n')) last.append(text);
    else output.append(h('div', {}, text));
    size += text.length;
    while (size > MOST_CHARACTERS && output.childNodes.length > 1) {
      size -= output.firstChild?.textContent?.length ?? 0;
      output.firstChild?.remove();
      patch(remark, notice('info', t('The log is long, so only its end is shown.')));
    }
    if (isAtEnd) output.scrollTop = output.scrollHeight;
  }

  async function follow() {
    let fromLine = 1;
    while (!view.signal.aborted) {
      try {
        const { text, nextLine, ended, tailOnly } = await readLog(run, fromLine);
        patch(problem);
        if (tailOnly) {
          output.replaceChildren();
          size = 0;
          patch(remark, text && notice('info', t('The pod is gone. This is the stored end of its log.')));
        }
        if (text) append(text);
        output.dataset.empty = ended ? t('The log is empty.') : t('Waiting for output…');
        patch(state, !ended && badge('info', t('Live')));
        if (ended) return;
        fromLine = nextLine;
        if (!text || tailOnly) await pause(1000);
      } catch (error) {
        patch(problem, errorNotice(error));
        patch(state);
        output.dataset.empty = '';
        if (isError(error, 'forbidden')) return;
        await pause(3000);
      }
    }
  }

  follow();
  const tools = [state, h('label', { class: 'row' }, wrap, t('Wrap lines')), copyButton(() => output.textContent ?? '')];
  return card(t('Log'), tools, problem, remark, output);
}
