// The table of breakers.
import { act, get, send } from './api.js';
import { button, byId, count, duration, joined, make, showNote, showText } from './page.js';
import { showSteadyRows } from './rows.js';

/**
 * @typedef {{upstream: string, scope: ?string, endpoint: boolean, state: string, mode: string, probe_in_ms: ?number,
 *            p50_ms: ?number, p99_ms: ?number, pace: ?{per_second: number, waiting: number},
 *            requests: number, recovered: number, failed: number, waiting: number}} Upstream
 */

const SHOWN_UPSTREAMS = 50;
const MODES = { open: 'Open', closed: 'Close', auto: 'Auto' };

/** @type {Upstream[]} */
let shown = [];

/** @param {Upstream} item @returns {string} */
function keyOf(item) {
  return `${item.upstream} ${item.scope ?? ''}`;
}

/**
 * Only this row's breaker. With no scope the API forces the host, which also undoes `retryd breaker`.
 * @param {Upstream} item @param {string} mode
 */
function force({ upstream, scope }, mode) {
  const isOnlyOne = !shown.some((other) => other.upstream === upstream && other.scope && !other.endpoint);
  const data = isOnlyOne && mode === 'auto' ? { mode } : { mode, scope };
  act(send(`upstreams/${encodeURIComponent(upstream)}/breaker`, { method: 'PUT', data }));
}

/** @param {Upstream} item @returns {HTMLElement} */
function createRow(item) {
  const buttons = Object.entries(item.endpoint ? {} : MODES).map(([mode, label]) => {
    const control = button(label, () => force(item, mode));
    control.dataset.mode = mode;
    control.title = `${label}: ${keyOf(item)}`;
    return control;
  });
  return make('tr', '', make('td', 'mono', item.upstream, make('span', 'quiet', item.scope ? ` ${item.scope}` : '')),
    make('td', '', make('span'), ' ', make('span', 'quiet')),
    ...[1, 2, 3, 4, 5].map(() => make('td', 'number wide')), make('td', 'actions', ...buttons));
}

/** @param {HTMLElement} row @param {Upstream} item */
function updateRow(row, item) {
  const [pill, note] = row.children[1].children;
  pill.className = `pill ${item.state}`;
  showText(pill, item.state.replace('_', '-'));
  showText(note, joined(item.mode !== 'auto' && 'forced',
    item.mode === 'auto' && item.probe_in_ms !== null && `probe in ${Math.ceil(item.probe_in_ms / 1000)} s`,
    item.pace && `paced to ${item.pace.per_second} a second, ${count(item.pace.waiting)} queued`));
  const hasLatency = item.p50_ms !== null && !item.endpoint;
  showText(row.children[2], hasLatency ? `${duration(item.p50_ms ?? 0)} / ${duration(item.p99_ms ?? 0)}` : '');
  [item.requests, item.recovered, item.failed, item.waiting].forEach((value, index) => {
    showText(row.children[3 + index], count(value));
  });
  row.querySelectorAll('button').forEach((control) => {
    control.setAttribute('aria-pressed', String(control.dataset.mode === item.mode));
  });
}

export async function showUpstreams() {
  /** @type {Upstream[]} */
  const upstreams = await get(`upstreams?limit=${SHOWN_UPSTREAMS}`);
  shown = upstreams.sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
  showSteadyRows(byId('upstreams'), shown, keyOf, createRow, updateRow);
  showNote('upstreams-note', shown.length < SHOWN_UPSTREAMS ? ''
    : `These are the ${SHOWN_UPSTREAMS} that are tripped or were used last; retryd status lists more.`);
}
