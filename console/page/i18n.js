// English text is its own key, so the type checker finds every phrase that zh.js lacks.

import { phrases, terms } from './zh.js';

/** @typedef {keyof typeof phrases} Phrase */

export let language = (localStorage.getItem('xxl-language') ?? navigator.language).startsWith('zh') ? 'zh-CN' : 'en';

export function switchLanguage() {
  language = language === 'en' ? 'zh-CN' : 'en';
  localStorage.setItem('xxl-language', language);
}

/** @param {Phrase} phrase @param {(string | number)[]} values For {0}, {1} and so on. */
export function t(phrase, ...values) {
  const pattern = language === 'en' ? phrase : phrases[phrase];
  return pattern.replace(/\{(\d)\}/g, (_, index) => values[index].toLocaleString(language));
}

/** A phase, strategy or other value of the API. Those are open sets, so an unknown one is shown as it is. @param {string} value */
export const term = (value) => (language !== 'en' && Object.hasOwn(terms, value) ? terms[value] : value);
