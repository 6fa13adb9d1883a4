// The list of the latest requests.
import { LONG_PATIENCE_MS, askForRefresh, get } from './api.js';
import { byId, count, counted, showText, valueOf } from './page.js';
import { isPointedAt, showOptions, showRows } from './rows.js';
import { createRequestRow } from './story.js';

/** @typedef {import('./story.js').Access} Access */

const SHOWN = 100;
export const KEPT = 1000;

const list = byId('live');
/** @type {Access[]} */
let shown = [];
/** @type {?string} The filter that they were found with. */
let shownFor = null;
/** @type {?{records: Access[], filter: ?string, lastId: Promise<number>}} What was shown when the user paused. */
let pause = null;
/** A finger gives no warning before it lands, so for one the list changes only when it is asked to. */
let usesFinger = matchMedia('(hover: none)').matches;
let isAskedToMove = false;
/** @type {import('./rig.js').Listener[]} */
let listeners = [];

/** @returns {Access[]} */
export function listedRequests() {
  return shown;
}

/**
 * Requests are listed by the URL that their server got, also those that were sent to a base URL.
 * @param {string} text @returns {string}
 */
export function asUpstreamUrls(text) {
  return text.replace(/http:\/\/[^/\s]+(:\d+)(?=\/|\s|$)/g, (origin, port) => {
    const base = listeners.find(({ listen, upstream }) => upstream && listen.some((address) => address.endsWith(port)));
    return base?.upstream?.replace(/\/$/, '') ?? origin;
  });
}

/** @returns {string} The conditions of the search, as a query. */
export function currentFilter() {
  const conditions = Object.entries({ shard: valueOf('shard'), q: asUpstreamUrls(valueOf('search').trim()) }).filter(([, value]) => value);
  return String(new URLSearchParams([...conditions, ...new URLSearchParams(valueOf('outcome'))]));
}

/** @returns {boolean} Whether someone points at the list, steps through it or has scrolled into it. */
function isHeld() {
  const isInUse = usesFinger || isPointedAt(list) || list.scrollTop > 0 || !!list.querySelector(':focus-visible');
  return isInUse && shown.length > 0 && !isAskedToMove;
}

/** @param {Access} record @returns {string} */
function keyOf({ id, time }) {
  return `${id} ${time}`;
}

/** @returns {Promise<number>} */
async function findNewestId() {
  /** @type {Access[]} */
  const records = await get(`requests?limit=${SHOWN}`).catch(() => shown);
  return Math.max(0, ...records.map(({ id }) => id));
}

/**
 * A search of a paused list finds nothing newer than the pause.
 * @param {string} filter @returns {Promise<Access[]>}
 */
async function find(filter) {
  const paused = pause;
  if (paused && paused.filter === filter) return paused.records;
  /** @type {Access[]} */
  const records = await get(`requests?limit=${paused ? KEPT : SHOWN}${filter && '&'}${filter}`, LONG_PATIENCE_MS);
  const lastId = paused ? await paused.lastId : Infinity;
  return records.filter(({ id }) => id <= lastId).slice(0, SHOWN);
}

/** @param {number} unseen How many requests wait to be shown. */
function showState(unseen) {
  const idle = usesFinger ? 'Refresh' : 'Pause';
  showText(byId('pause'), (pause && 'Resume') || (usesFinger && unseen ? `Show ${count(unseen)} new` : idle));
  const found = shown.length ? `${shown.length < SHOWN ? '' : 'The latest '}${counted(shown.length, 'request')}.`
    : shownFor && `None of the last ${count(KEPT)} requests matches.`;
  const why = (pause && 'The list is paused.') || (unseen && !usesFinger ? 'The list stands still while you use it.' : '');
  showText(byId('live-note'), `${found} ${why}`.trim());
}

/** The list is one stop for Tab: the request that is open, or else the first. */
export function markOpenRequest() {
  const rows = Array.from(list.querySelectorAll('a'));
  const open = rows.find(({ hash }) => hash === location.hash);
  rows.forEach((row) => {
    row.tabIndex = row === (open ?? rows[0]) ? 0 : -1;
    row.ariaCurrent = row === open ? 'true' : null;
  });
}

/** @param {import('./main.js').Status} status */
export async function showRequests(status) {
  listeners = status.listeners;
  showOptions(byId('shard'), status.shards ?? [], 'All shards');
  const filter = currentFilter();
  const records = pause && filter === shownFor ? shown : await find(filter);
  if (filter !== shownFor || (!pause && !isHeld())) {
    if (filter !== shownFor || isAskedToMove) list.scrollTop = 0;
    [shown, shownFor, isAskedToMove] = [records, filter, false];
    showRows(list, shown, keyOf, createRequestRow);
    markOpenRequest();
  }
  const keys = new Set(shown.map(keyOf));
  showState(records.filter((record) => !keys.has(keyOf(record))).length);
  byId('welcome').hidden = status.totals.requests > 0 || shown.length > 0;
}

byId('outcome').onchange = byId('shard').onchange = byId('search').oninput = askForRefresh;
byId('pause').onclick = () => {
  isAskedToMove = !!pause || usesFinger;
  pause = isAskedToMove ? null : { records: shown, filter: shownFor, lastId: findNewestId() };
  showState(0);
  askForRefresh();
};
byId('live').onkeydown = (event) => {
  const row = /** @type {Element} */ (event.target);
  const { firstElementChild: Home, lastElementChild: End } = list;
  /** @type {Record<string, ?Element>} */
  const neighbours = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling, Home, End };
  if (!(event.key in neighbours)) return;
  event.preventDefault();
  /** @type {?HTMLElement} */ (neighbours[event.key])?.focus();
};
document.addEventListener('pointerover', ({ pointerType }) => {
  usesFinger = pointerType === 'touch';
});
