// The charts of traffic and of delays, and the meters of what is in use.
import { byId, count, counted, duration, make, size } from './page.js';

/**
 * @typedef {{requests: number, retries: number, failed: number}} Second
 * @typedef {{up_to_ms: ?number, count: number}} Bucket
 * @typedef {{used: number, limit: number}} Usage
 */

/** @param {string} tone @param {'width' | 'height'} side @param {number} share @returns {HTMLElement} */
function bar(tone, side, share) {
  const node = make('i', tone);
  node.style[side] = `${100 * share}%`;
  return node;
}

/** @param {Second[]} seconds */
export function showTraffic(seconds) {
  const peak = Math.max(1, ...seconds.map((second) => second.requests + second.retries));
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / magnitude) * magnitude;
  const chart = byId('traffic');
  chart.dataset.top = count(top);
  chart.setAttribute('aria-label', `Requests and retries over two minutes; at most ${peak} in a second`);
  chart.replaceChildren(...seconds.map(({ requests, retries, failed }) => {
    const column = make('div', '', bar('plain', 'height', (requests - failed) / top),
      bar('failed', 'height', failed / top), bar('waiting', 'height', retries / top));
    column.title = `${counted(requests, 'request')}, ${count(failed)} failed, ${counted(retries, 'retry', 'retries')}`;
    return column;
  }));
}

/** @param {Bucket[]} buckets */
export function showDelays(buckets) {
  const used = buckets.map((bucket) => bucket.count > 0);
  const shown = buckets.slice(used.indexOf(true), used.lastIndexOf(true) + 1);
  const most = Math.max(...shown.map((bucket) => bucket.count));
  const rows = shown.map((bucket) => make('div', 'bucket',
    make('span', 'quiet number', bucket.up_to_ms === null ? 'longer' : `≤ ${duration(bucket.up_to_ms)}`),
    bar('waiting', 'width', bucket.count / most), make('span', 'number', count(bucket.count))));
  byId('delays').replaceChildren(...(rows.length ? rows : [make('p', 'quiet', 'No retry has been needed.')]));
}

/** @param {Record<string, Usage>} bounds */
export function showBounds(bounds) {
  byId('bounds').replaceChildren(...Object.entries(bounds).filter(([, { limit }]) => limit).map(([name, { used, limit }]) => {
    const format = ['memory', 'spool', 'stale'].includes(name) ? size : count;
    return make('div', '', `${name} `, make('span', 'quiet', `${format(used)} of ${format(limit)}`),
      make('div', 'meter', bar(used < 0.8 * limit ? 'plain' : 'failed', 'width', Math.min(1, used / limit))));
  }));
}
