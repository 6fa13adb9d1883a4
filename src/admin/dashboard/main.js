// The page's views, their addresses, and the refresh that keeps the open one up to date.
import { showAdvice } from './advice.js';
import { Refusal, askForRefresh, get } from './api.js';
import { showAudit } from './audit.js';
import { showBounds, showDelays, showTraffic } from './charts.js';
import { showInspector } from './inspector.js';
import { markOpenRequest, showRequests } from './live.js';
import { byId, count, counted, duration, joined, showNote, showText, valueOf } from './page.js';
import { showChoices, showRig } from './rig.js';
import { reasons } from './story.js';
import { showUpstreams } from './upstreams.js';

/**
 * @typedef {{version: string, uptime_ms: number, proxy: string[], active_requests: number,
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
  const failed = totals.failed + totals.rejected + totals.error_answers;
  const share = (/** @type {number} */ part) => `${+((100 * part) / (totals.requests || 1)).toFixed(1)}%`;
  showFigure('requests', totals.requests, `${count(active)} under way`);
  showFigure('rescued', totals.recovered, `${share(totals.recovered)}, with ${counted(totals.retries, 'retry', 'retries')} in all`);
  showFigure('failed', failed, joined(share(failed), totals.rejected && `${count(totals.rejected)} turned away`,
    totals.gave_up_waiting && `${count(totals.gave_up_waiting)} more gave up waiting`));
}

/** @type {Record<string, (status: Status) => Promise<unknown>>} */
const VIEWS = {
  traffic: async (status) => {
    showTotals(status);
    showAdvice(status.causes, status.suggestions);
    showText(byId('welcome-commands'), `export http_proxy=http://${status.proxy[0]}\ncurl http://example.com/`);
    await showInspector(address().id, status);
    markOpenRequest();
    await showRequests(status);
  },
  upstreams: (status) => {
    showTraffic(status.seconds);
    showDelays(status.delays);
    showBounds(status.bounds);
    return showUpstreams();
  },
  // The fault form counts the listed requests, so the list is kept up to date here too.
  rig: (status) => Promise.all([showRig(status), showRequests(status)]),
  audit: showAudit,
};

let rigIsOn = true;

/** @returns {{view: string, id: string}} A request is shown in the traffic view. */
function address() {
  const [, id = ''] = location.hash.match(/^#\/requests\/(\d+)$/) ?? [];
  return { view: Object.keys(VIEWS).find((name) => location.hash === `#/${name}`) ?? 'traffic', id };
}

/** @returns {boolean} Whether there is anything to draw in it. */
function showView() {
  const { view } = address();
  const lacksRig = !rigIsOn && byId(`${view}-view`).classList.contains('needs-rig');
  Object.keys(VIEWS).forEach((name) => Object.assign(byId(`${name}-view`), { hidden: name !== view || lacksRig }));
  document.querySelectorAll('nav a').forEach((link) => Object.assign(link, { ariaCurrent: link.getAttribute('href') === `#/${view}` ? 'page' : null }));
  byId('rig-is-off').hidden = !lacksRig;
  return !lacksRig;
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
  if (!needsToken) showNote('token-problem', '');
  else if (sessionStorage.getItem('token') !== null) showNote('token-problem', 'That is not the token.');
}

async function draw() {
  /** @type {Status} */
  const status = await get('status');
  Object.assign(reasons, status.reasons);
  rigIsOn = status.rig;
  showLogin(false);
  showText(byId('about'), joined(status.version, `proxy on ${status.proxy.join(', ')}`,
    `up ${duration(status.uptime_ms - (status.uptime_ms % 1000))}`));
  showChoices(status);
  if (showView()) await VIEWS[address().view](status);
}

async function refresh() {
  try {
    await draw();
    showLink('ok', 'live');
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
window.addEventListener('hashchange', () => {
  showView();
  askForRefresh();
});
document.addEventListener('visibilitychange', askForRefresh);
keepRefreshing();
