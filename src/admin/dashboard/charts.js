import { byId, count, duration, make } from './page.js';

/**
 * @typedef {{requests: number, retries: number, failed: number}} Second
 * @typedef {{up_to_ms: ?number, count: number}} Bucket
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
    column.title = `${requests} requests, ${failed} failed, ${retries} retries`;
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
    bar('', 'width', bucket.count / most), make('span', 'number', count(bucket.count))));
  byId('delays').replaceChildren(...(rows.length ? rows : [make('p', 'quiet', 'No retry has been needed.')]));
}
