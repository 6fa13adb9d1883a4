import { byId, change, count, make, showRows } from './page.js';

/**
 * @typedef {{upstream: string, scope: ?string, state: string, mode: string, probe_in_ms: ?number,
 *            requests: number, recovered: number, failed: number, waiting: number}} Upstream
 */

const MODES = { open: 'Open', closed: 'Close', auto: 'Auto' };

/** @param {Upstream} item @returns {HTMLElement} */
function createRow(item) {
  const buttons = Object.entries(MODES).map(([mode, label]) => {
    const button = make('button', '', label);
    button.dataset.mode = mode;
    button.title = `${label}: ${item.upstream}`;
    button.onclick = () => change(`upstreams/${encodeURIComponent(item.upstream)}/breaker`, 'PUT', { mode });
    return button;
  });
  return make('tr', '', make('td', 'mono', item.upstream, make('span', 'quiet', item.scope ? ` ${item.scope}` : '')),
    make('td'), ...[1, 2, 3, 4].map(() => make('td', 'number wide')), make('td', 'actions', ...buttons));
}

/** @param {HTMLElement} row @param {Upstream} item */
function updateRow(row, item) {
  const countdown = item.probe_in_ms === null ? '' : ` probe in ${Math.ceil(item.probe_in_ms / 1000)} s`;
  row.children[1].replaceChildren(make('span', `pill ${item.state}`, item.state.replace('_', '-')),
    make('span', 'quiet', item.mode === 'auto' ? countdown : ' forced'));
  [item.requests, item.recovered, item.failed, item.waiting].forEach((value, index) => {
    row.children[2 + index].textContent = count(value);
  });
  row.querySelectorAll('button').forEach((button) => {
    button.setAttribute('aria-pressed', String(button.dataset.mode === item.mode));
  });
}

/** @param {Upstream} item @returns {string} */
function keyOf(item) {
  return `${item.upstream} ${item.scope ?? ''}`;
}

/** @param {Upstream[]} upstreams */
export function showUpstreams(upstreams) {
  // By name, so that no row moves under the pointer.
  upstreams.sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
  showRows(byId('upstreams'), upstreams, keyOf, createRow, updateRow);
}
