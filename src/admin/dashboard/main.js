import { showAdvice } from './advice.js';
import { Refusal, askForRefresh, get } from './api.js';
import { showBounds, showDelays, showTraffic } from './charts.js';
import { showRequests } from './live.js';
import { byId, count, counted, duration, joined, showProblem, showText, valueOf } from './page.js';
import { showRig } from './rig.js';
import { reasons } from './story.js';
import { SHOWN_UPSTREAMS, showUpstreams } from './upstreams.js';

/**
 * @typedef {{version: string, uptime_ms: number, proxy: string[], active_requests: number, resets: number,
 *            totals: Record<string, number>, reasons: Record<string, string>,
 *            causes: import('./advice.js').Cause[], suggestions: import('./advice.js').Suggestion[],
 *            seconds: import('./charts.js').Second[], delays: import('./charts.js').Bucket[],
 *            bounds: Record<string, import('./charts.js').Usage>} & import('./rig.js').RigStatus} Status
 */

/** @param {string} id @param {number} value @param {string} note */
function showFigure(id, value, note) {
  showText(byId(id), count(value));
  showText(byId(`${id}-note`), note);
}

/** @param {Status} status */
function showTotals({ totals, active_requests: active }) {
  const failed = totals.failed + totals.rejected;
  const share = (/** @type {number} */ part) => `${+((100 * part) / (totals.requests || 1)).toFixed(1)}%`;
  showFigure('requests', totals.requests, `${count(active)} under way`);
  showFigure('rescued', totals.recovered, `${share(totals.recovered)}, with ${counted(totals.retries, 'retry', 'retries')} in all`);
  const gaveUp = totals.gave_up_waiting ? `; ${count(totals.gave_up_waiting)} more gave up waiting` : '';
  showFigure('failed', failed, `${share(failed)}, ${count(totals.rejected)} of them turned away${gaveUp}`);
}

/** @param {Status} status @param {boolean} isEmpty */
function showWelcome(status, isEmpty) {
  byId('welcome').hidden = !isEmpty;
  showText(byId('welcome-commands'), `export http_proxy=http://${status.proxy[0]}\ncurl http://example.com/`);
  document.querySelectorAll('.with-traffic').forEach((section) => section.toggleAttribute('hidden', isEmpty));
}

/** @param {string} tone @param {string} text */
function showLink(tone, text) {
  byId('link').className = `pill ${tone}`;
  showText(byId('link'), text);
  byId('content').classList.toggle('outdated', tone !== 'ok');
}

/** @param {boolean} needsToken */
function showLogin(needsToken) {
  byId('login').hidden = !needsToken;
  byId('content').hidden = needsToken;
  if (!needsToken) showProblem('token-problem', '');
  else if (sessionStorage.getItem('token') !== null) showProblem('token-problem', 'That is not the token.');
}

async function draw() {
  /** @type {[Status, import('./upstreams.js').Upstream[]]} */
  const [status, upstreams] = await Promise.all([get('status'), get(`upstreams?limit=${SHOWN_UPSTREAMS}`)]);
  Object.assign(reasons, status.reasons);
  showText(byId('about'), joined(status.version, `proxy on ${status.proxy.join(', ')}`,
    `up ${duration(status.uptime_ms - (status.uptime_ms % 1000))}`));
  showTotals(status);
  showWelcome(status, !status.totals.requests && !upstreams.length);
  showAdvice(status.causes, status.suggestions);
  showUpstreams(upstreams);
  showTraffic(status.seconds);
  showDelays(status.delays);
  showBounds(status.bounds);
  await Promise.all([showRequests(status.resets, status.shards ?? []), showRig(status)]);
}

async function refresh() {
  try {
    await draw();
    showLogin(false);
    showLink('ok', 'live');
    document.querySelectorAll('.passing').forEach(({ id }) => showProblem(id, ''));
  } catch (error) {
    if (!(error instanceof Refusal)) return showLink('failed', 'no answer from the daemon');
    if (error.status === 401) showLogin(true);
    showLink('failed', error.status === 401 ? 'needs the right token' : error.message);
  }
}

/** One refresh at a time, so that an older answer never replaces a newer. */
async function keepRefreshing() {
  for (;;) {
    const done = new AbortController();
    const change = new Promise((resolve) => document.addEventListener('changed', resolve, { signal: done.signal }));
    if (!document.hidden) await refresh();
    await Promise.race([change, new Promise((resolve) => setTimeout(resolve, 1000))]);
    done.abort();
  }
}

byId('login-form').onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem('token', valueOf('token').replace(/[^!-~]/g, ''));
  askForRefresh();
};
document.addEventListener('visibilitychange', askForRefresh);
keepRefreshing();
