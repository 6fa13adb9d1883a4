import { showDelays, showTraffic } from './charts.js';
import { showRequests, watchRequests } from './live.js';
import { byId, count, duration, get, valueOf } from './page.js';
import { showRig } from './rig.js';
import { reasons } from './story.js';
import { showUpstreams } from './upstreams.js';

/**
 * @typedef {{version: string, uptime_ms: number, proxy: string[], active_requests: number, rig: boolean,
 *            listeners: {name: string}[],
 *            totals: Record<string, number>, reasons: Record<string, string>,
 *            seconds: import('./charts.js').Second[], delays: import('./charts.js').Bucket[]}} Status
 */

/** @param {string} id @param {number} value @param {string} note */
function showFigure(id, value, note) {
  byId(id).textContent = count(value);
  byId(`${id}-note`).textContent = note;
}

/** @param {Status} status */
function showTotals({ totals, active_requests: active }) {
  const failed = totals.failed + totals.rejected;
  const share = (/** @type {number} */ part) => `${+((100 * part) / (totals.requests || 1)).toFixed(1)}%`;
  showFigure('requests', totals.requests, `${count(active)} under way`);
  showFigure('rescued', totals.recovered, `${share(totals.recovered)}, with ${count(totals.retries)} retries in all`);
  const gaveUp = totals.gave_up_waiting ? `; ${count(totals.gave_up_waiting)} more gave up waiting` : '';
  showFigure('failed', failed, `${share(failed)}, ${count(totals.rejected)} of them turned away${gaveUp}`);
}

/** @param {Status} status @param {boolean} isEmpty */
function showWelcome(status, isEmpty) {
  const commands = `export http_proxy=http://${status.proxy[0]}\ncurl http://example.com/`;
  byId('welcome').hidden = !isEmpty;
  if (byId('welcome-commands').textContent !== commands) byId('welcome-commands').textContent = commands;
  document.querySelectorAll('.with-traffic').forEach((section) => section.toggleAttribute('hidden', isEmpty));
}

/** @param {string} tone @param {string} text */
function showLink(tone, text) {
  byId('link').className = `pill ${tone}`;
  if (byId('link').textContent !== text) byId('link').textContent = text;
}

async function refresh() {
  /** @type {[Status, import('./upstreams.js').Upstream[]]} */
  const [status, upstreams] = await Promise.all([get('status'), get('upstreams?limit=50')]);
  Object.assign(reasons, status.reasons);
  byId('about').textContent = `${status.version} · proxy on ${status.proxy.join(', ')} · up ${duration(status.uptime_ms - (status.uptime_ms % 1000))}`;
  showLink('ok', 'live');
  showTotals(status);
  showWelcome(status, !status.totals.requests && !upstreams.length);
  showUpstreams(upstreams);
  showTraffic(status.seconds);
  showDelays(status.delays);
  showRequests();
  await showRig(status.rig, status.listeners.map((listener) => listener.name));
}

function tryRefresh() {
  return refresh().catch(() => showLink('failed', byId('login').hidden ? 'no answer from the daemon' : 'needs the right token'));
}

async function keepRefreshing() {
  if (!document.hidden) await tryRefresh();
  setTimeout(keepRefreshing, 1000);
}

byId('login').onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem('token', valueOf('token').replace(/[^!-~]/g, ''));
  tryRefresh();
};
document.addEventListener('changed', tryRefresh);
keepRefreshing();
watchRequests();
