// Starts the console, and shows the page that the address names.

/** @import {Content} from './dom.js' */
import { loadContext } from './api.js';
import { h, patch } from './dom.js';
import { executorsPage } from './executors-page.js';
import { formPage } from './form-page.js';
import { language, t } from './i18n.js';
import { jobPage } from './job-page.js';
import { jobsPage } from './jobs-page.js';
import { findKey, takeKeyFromAddress } from './key.js';
import { currentAddress } from './links.js';
import { errorNotice, notice } from './notices.js';
import { overviewPage } from './overview-page.js';
import { passPage } from './pass-page.js';
import { runPage } from './run-page.js';
import { runsPage } from './runs-page.js';
import { applyTheme, sidebar } from './sidebar.js';
import { View } from './view.js';
import { workflowPage, workflowsPage } from './workflows-page.js';

const SECTION_OF = new Map([
  ['new', 'jobs'],
  ['passes', 'workflows'],
]);
const [aside, main] = ['sidebar', 'page'].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
let view = new View();
/** Why no page can be shown. @type {unknown} */
let failure;

/** @param {string[]} parts @param {URLSearchParams} query @returns {Content} */
function pageAt([section, namespace, name, action], query) {
  const ref = name ? { namespace, name } : undefined;
  if (!section) return overviewPage(view);
  if (section === 'new') return formPage(view);
  if (section === 'jobs' && ref && action) return formPage(view, ref, action === 'edit');
  if (section === 'jobs') return ref ? jobPage(view, ref) : jobsPage(view, query);
  if (section === 'runs') return ref ? runPage(view, ref) : runsPage(view, query);
  if (section === 'workflows') return ref ? workflowPage(view, ref) : workflowsPage(view);
  if (section === 'passes' && ref) return passPage(view, ref, query);
  if (section === 'executors') return executorsPage(view, ref);
  return notice('warn', t('Not found'), t('The console has no page at this address.'));
}

function draw() {
  view.close();
  view = new View();
  const { parts, query } = currentAddress();
  document.documentElement.lang = language;
  patch(aside, sidebar(SECTION_OF.get(parts[0]) ?? parts[0] ?? '', draw));
  main.replaceChildren(h('div', { class: 'stack' }, failure ? errorNotice(failure) : pageAt(parts, query)));
  document.title = [parts[2] ?? main.querySelector('h1')?.textContent, 'XXL Operator'].filter(Boolean).join(' · ');
}

applyTheme();
await findKey();
await loadContext().catch((error) => (failure = error));
draw();

addEventListener('hashchange', () => {
  // A new key means another launch, perhaps for another cluster.
  if (takeKeyFromAddress() || failure) return location.reload();
  document.querySelector('dialog')?.close();
  draw();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});

addEventListener('keydown', (event) => {
  const search = main.querySelector('input[type=search]');
  const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key !== '/' || isTyping || !(search instanceof HTMLInputElement)) return;
  event.preventDefault();
  search.select();
});
