// What has failed most, and the settings that would help.
import { byId, counted, make, showText } from './page.js';
import { showRows } from './rows.js';

/**
 * @typedef {{count: number, text: string, advice: ?string}} Cause
 * @typedef {{count: number, example: string, ini: string}} Suggestion
 */

/** @param {Cause[]} causes @param {Suggestion[]} suggestions */
export function showAdvice(causes, suggestions) {
  byId('no-advice').hidden = causes.length > 0;
  showRows(byId('causes'), causes, (cause) => String(causes.indexOf(cause)),
    () => make('div', 'finding', make('p', 'mono quiet'), make('p')), (row, { text, advice }) => {
      showText(row.children[0], text);
      showText(row.children[1], advice ?? '');
    });
  showRows(byId('suggestions'), suggestions, ({ ini }) => ini,
    ({ ini }) => make('div', 'finding', make('p'), make('pre', '', ini)), (row, { count, example }) => {
      showText(row.children[0], `After ${counted(count, 'request')} such as ${example}, you could add this to the configuration:`);
    });
}
