// Navigation, what the console is connected to, and the switches for language and theme.

/** @import {Phrase} from './i18n.js' */
/** @import {Icon} from './icons.js' */
import { context } from './api.js';
import { h } from './dom.js';
import { localZone } from './format.js';
import { language, switchLanguage, t } from './i18n.js';
import { icon } from './icons.js';
import { button, facts } from './widgets.js';

/** @type {[section: string, Icon, Phrase][]} */
const SECTIONS = [
  ['', 'overview', 'Overview'],
  ['jobs', 'jobs', 'Jobs'],
  ['workflows', 'workflows', 'Workflows'],
  ['runs', 'runs', 'Runs'],
  ['executors', 'executors', 'Executors'],
];

const systemTheme = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem('xxl-theme') ?? '';
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const next = (localStorage.getItem('xxl-theme') ?? systemTheme()) === 'dark' ? 'light' : 'dark';
  if (next === systemTheme()) localStorage.removeItem('xxl-theme');
  else localStorage.setItem('xxl-theme', next);
  applyTheme();
}

/** @param {string} current @param {() => void} redraw */
export function sidebar(current, redraw) {
  const links = SECTIONS.map(([section, symbol, name]) =>
    h('a', { href: `#/${section}`, 'aria-current': section === current && 'page' }, icon(symbol), t(name)),
  );
  const translate = () => {
    switchLanguage();
    redraw();
  };
  const connection = facts([
    [t('Cluster'), context.cluster.replace(/^https:\/\/|\/$/g, '')],
    [t('Namespace'), context.namespace ?? t('All namespaces')],
    [t('Times shown in'), localZone],
    [t('Version'), context.version],
  ]);
  return [
    h('div', { class: 'brand' }, h('img', { src: 'logo.svg', alt: '', width: 26, height: 26 }), 'XXL Operator'),
    h('nav', { 'aria-label': t('Sections') }, links),
    context.cluster && connection,
    h(
      'div',
      { class: 'row switches', 'data-key': 'switches' },
      button('language', language === 'en' ? '中文' : 'English', translate, { look: 'quiet' }),
      button('theme', t('Light or dark'), switchTheme, { look: 'quiet square' }),
    ),
  ];
}
