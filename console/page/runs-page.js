// The runs of all jobs, newest first.

/** @import {View} from './view.js' */
import { context } from './api.js';
import { h } from './dom.js';
import { t } from './i18n.js';
import { remember } from './links.js';
import { runList } from './run-list.js';
import { pageHeader } from './widgets.js';

/** @param {View} view @param {URLSearchParams} query */
export function runsPage(view, query) {
  const { filter, element } = runList(view, {
    namespace: context.namespace,
    size: 50,
    result: query.get('result') ?? '',
    onFilter: (result) => remember({ result }),
  });
  return [
    pageHeader(t('Runs'), t('Every attempt, and every due time that had none.'), filter),
    h('div', { class: 'card' }, element),
  ];
}
