// The list of the latest requests.
import { askForRefresh, get } from './api.js';
import { byId, showOptions, showRows, showText, valueOf } from './page.js';
import { createRequestRow } from './story.js';

const SHOWN = 100;

/** The filter and the count of resets that the rows belong to. */
let shownFor = '';
let isPaused = false;
/** What a finger has touched counts as hovered for good. */
let isTouched = false;

/**
 * The list stands still while someone points at it, reads it, steps through it or has scrolled into it.
 * @returns {boolean}
 */
function isHeld() {
  const list = byId('live');
  const isPointedAt = list.matches(':hover') && !isTouched;
  return isPaused || isPointedAt || !!list.querySelector('[open], :focus-visible') || list.getBoundingClientRect().top < 0;
}

function showHold() {
  showText(byId('pause'), isHeld() ? 'Paused' : 'Pause');
  byId('pause').setAttribute('aria-pressed', String(isHeld()));
}

/** @param {number} resets @param {string[]} shards */
export async function showRequests(resets, shards) {
  showOptions('shard', ['', ...shards], (name) => name || 'All shards');
  byId('shard').hidden = !shards.length;
  const filter = Object.entries({ outcome: valueOf('outcome'), shard: valueOf('shard'), q: valueOf('search').trim() });
  const query = new URLSearchParams([['limit', String(SHOWN)], ...filter.filter(([, value]) => value)]);
  /** @type {import('./story.js').Access[]} */
  const records = await get(`requests?${query}`);
  if (!isHeld() || shownFor !== `${query} ${resets}`) {
    showRows(byId('live'), records, ({ id, time }) => `${id} ${time}`, createRequestRow);
    byId('live-empty').hidden = records.length > 0;
  }
  shownFor = `${query} ${resets}`;
  showHold();
}

byId('outcome').onchange = byId('shard').onchange = byId('search').oninput = askForRefresh;
byId('live').onpointerover = (event) => {
  isTouched = event.pointerType === 'touch';
};
byId('pause').onclick = () => {
  isPaused = !isHeld();
  if (!isPaused) byId('live').querySelectorAll('[open]').forEach((row) => row.removeAttribute('open'));
  showHold();
  askForRefresh();
};
