// What has failed most, and the settings that would help.
import { byId, counted, make, showRows, showText } from './page.js';

/**
 * @typedef {{count: number, text: string, advice: ?string}} Cause
 * @typedef {{count: number, example: string, ini: string, may_repeat_write: boolean}} Suggestion
 */

/** @param {Suggestion} suggestion @returns {HTMLElement} */
function createSuggestion({ ini, may_repeat_write: isRisky }) {
  const warning = isRisky ? [make('p', 'warning', 'This could repeat a write that the server has acted on.')] : [];
  return make('div', 'finding', make('p'), ...warning, make('pre', '', ini));
}

/** @param {Cause[]} causes @param {Suggestion[]} suggestions */
export function showAdvice(causes, suggestions) {
  byId('advice').hidden = !causes.length;
  showRows(byId('causes'), causes, (cause) => String(causes.indexOf(cause)),
    () => make('div', 'finding', make('p', 'mono quiet'), make('p')), (row, { text, advice }) => {
      showText(row.children[0], text);
      showText(row.children[1], advice ?? '');
    });
  showRows(byId('suggestions'), suggestions, ({ ini }) => ini, createSuggestion, (row, { count, example }) => {
    showText(row.children[0], `After ${counted(count, 'request')} such as ${example}, you could add this to the configuration:`);
  });
}
