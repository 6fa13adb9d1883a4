// One request: its line in the list, and the waterfall that opens beneath it.
import { duration, make } from './page.js';

/**
 * @typedef {{kind: string, status?: number, error?: string, injected?: string, start_ms: number,
 *            duration_ms: number, delay_ms: number}} Attempt
 * @typedef {{id: number, time: string, method: ?string, url: ?string, route: ?string, status: ?number,
 *            outcome: string, reason: ?string, detail: ?string, request_id: ?string, injected: ?string,
 *            gave_up_waiting?: boolean, traceparent: ?string, duration_ms: number, attempt_count: number,
 *            attempts: Attempt[]}} Access
 */

/**
 * Each Retryd-Reason in words, as the daemon gives them.
 * @type {Record<string, string>}
 */
export const reasons = {};

/** @param {Access} record @param {Attempt} attempt @returns {string} */
function toneOf(record, attempt) {
  if (attempt.error === 'cancelled') return 'cancelled';
  const delivered = attempt === record.attempts.at(-1) && !record.reason;
  return attempt.error || ((attempt.status ?? 0) >= 400 && !delivered) ? 'failed' : 'ok';
}

/** @param {Access} record @returns {string} */
function verdict(record) {
  const detail = record.detail ? ` ${record.detail[0].toUpperCase()}${record.detail.slice(1)}.` : '';
  const further = record.attempt_count > 1 ? ' further' : '';
  if (record.reason) return `Not retried${further}, because ${reasons[record.reason] ?? record.reason}.${detail}`;
  if (record.outcome === 'recovered') return `Rescued: the app got ${record.status} after ${record.attempt_count} attempts.`;
  if (record.outcome === 'ok') return 'Answered on the first attempt.';
  if (record.gave_up_waiting) return 'The app gave up waiting: it left while retryd waited to retry.';
  return `${record.outcome === 'cancelled' ? 'Cancelled.' : 'Ended by retryd.'}${detail}`;
}

/**
 * @param {Access} record @param {string} label @param {string} tone @param {number} start @param {number} ms
 * @returns {HTMLElement}
 */
function step(record, label, tone, start, ms) {
  const whole = Math.max(record.duration_ms, 1);
  const bar = make('i', tone);
  bar.style.left = `${(100 * Math.max(start, 0)) / whole}%`;
  bar.style.width = `${(100 * ms) / whole}%`;
  return make('div', 'step', make('span', tone === 'waiting' ? 'quiet' : '', label), make('div', 'track', bar),
    make('span', 'number quiet', duration(ms)));
}

/** @param {Access} record @returns {HTMLElement} */
function waterfall(record) {
  const steps = record.attempts.flatMap((attempt, index) => {
    const result = [attempt.status, attempt.error?.replaceAll('_', ' '), attempt.injected && '(injected)'];
    const kind = attempt.kind === 'first' ? 'attempt' : attempt.kind;
    const tried = step(record, `${index + 1}. ${kind}: ${result.filter(Boolean).join(' ')}`, toneOf(record, attempt),
      attempt.start_ms, attempt.duration_ms);
    if (!attempt.delay_ms) return [tried];
    return [step(record, 'wait', 'waiting', attempt.start_ms - attempt.delay_ms, attempt.delay_ms), tried];
  });
  const facts = [`#${record.id}`, record.url, record.route && `route ${record.route}`,
    record.injected && `injected by ${record.injected}`, record.request_id && `X-Request-Id ${record.request_id}`,
    record.traceparent && `traceparent ${record.traceparent}`];
  return make('div', 'story', make('p', '', verdict(record)), ...steps,
    make('p', 'quiet mono', facts.filter(Boolean).join(' · ')));
}

/** @param {Access} record @returns {HTMLElement} */
function outcomePill({ outcome, gave_up_waiting: gaveUp }) {
  if (gaveUp) return make('span', 'pill failed', 'gave up waiting');
  return make('span', `pill ${outcome === 'ok' ? 'neutral' : outcome}`, outcome === 'recovered' ? 'rescued' : outcome);
}

/** @param {Access} record @returns {HTMLElement} */
export function createRequestRow(record) {
  const dots = record.attempts.slice(-8).map((attempt) => make('i', toneOf(record, attempt)));
  const row = make('details', '', make('summary', '',
    make('span', 'quiet wide', new Date(record.time).toLocaleTimeString('en-GB')),
    make('span', 'mono url', record.method ?? '–'), make('span', 'mono url', record.url ?? 'not understood'),
    make('span', 'dots', ...dots), make('span', 'mono number', String(record.status ?? '–')),
    outcomePill(record),
    make('span', 'number quiet wide', duration(record.duration_ms))));
  row.addEventListener('toggle', () => row.append(waterfall(record)), { once: true });
  return row;
}
