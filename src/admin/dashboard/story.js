// What became of a request: its line in the list, and the waterfall of its attempts.
import { counted, duration, joined, make } from './page.js';

/**
 * @typedef {{kind: string, status?: number, error?: string, injected?: string, start_ms: number,
 *            grpc_status?: number, duration_ms: number, delay_ms: number, delay_cause?: string}} Attempt
 * @typedef {{id: number, time: string, method: ?string, url: ?string, route: ?string, status: ?number,
 *            outcome: string, reason: ?string, detail: ?string, request_id: ?string, injected: ?string,
 *            gave_up_waiting?: boolean, traceparent: ?string, duration_ms: number, attempt_count: number,
 *            protocol: ?string, grpc_status?: number, shard?: string, listener: ?string, stale?: boolean, advice?: string,
 *            last_wait?: string, attempts: Attempt[], entry?: import('./messages.js').Entry}} Access
 */

/**
 * Each Retryd-Reason in words, as the daemon gives them.
 * @type {Record<string, string>}
 */
export const reasons = {};

/** @type {Record<string, string>} */
const WAITS = {
  backoff: 'backoff', retry_after: 'wait that the server asked for', breaker: 'queued behind the breaker',
  connect: 'wait to connect again', pace: 'queued for the rate limit',
};

/** @param {{status?: ?number, grpc_status?: number}} answer @returns {boolean} */
export function isError({ status, grpc_status: grpcStatus }) {
  return (status ?? 0) >= 400 || !!grpcStatus;
}

/** @param {Access} record @returns {boolean} Whether retryd has passed on an error that it saw no cause to retry. */
function hasErrorAnswer(record) {
  return ['ok', 'recovered'].includes(record.outcome) && isError(record);
}

/** @param {Access} record @returns {string} */
export function statusOf(record) {
  return record.grpc_status === undefined ? String(record.status ?? '–') : `gRPC ${record.grpc_status}`;
}

/** @param {Attempt} attempt @returns {string} */
function toneOf(attempt) {
  if (attempt.error === 'cancelled') return 'cancelled';
  return attempt.error || isError(attempt) ? 'failed' : 'ok';
}

/** @param {Access} record @returns {string} */
function verdict(record) {
  const detail = record.detail ? ` ${record.detail[0].toUpperCase()}${record.detail.slice(1)}.` : '';
  const further = record.attempt_count > 1 ? ' further' : '';
  if (record.stale) return 'The upstream failed, so the app got the last good answer.';
  if (record.reason) return `Not retried${further}, because ${reasons[record.reason] ?? record.reason}.${detail}`;
  if (hasErrorAnswer(record)) return `The app got ${statusOf(record)}, an error that retryd does not retry.`;
  if (record.outcome === 'recovered') return `Rescued: the app got ${record.status} after ${counted(record.attempt_count, 'attempt')}.`;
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

/** @param {Access} record @param {Attempt} attempt @param {number} index @returns {HTMLElement[]} */
function stepsOf(record, attempt, index) {
  const result = [attempt.status, attempt.grpc_status && `gRPC ${attempt.grpc_status}`, attempt.error?.replaceAll('_', ' '),
    attempt.injected && '(injected)'];
  const kind = attempt.kind === 'first' ? 'attempt' : attempt.kind;
  const tried = step(record, `${index + 1}. ${kind}: ${result.filter(Boolean).join(' ')}`, toneOf(attempt),
    attempt.start_ms, attempt.duration_ms);
  if (!attempt.delay_ms) return [tried];
  const label = WAITS[attempt.delay_cause ?? ''] ?? 'wait';
  return [step(record, label, 'waiting', attempt.start_ms - attempt.delay_ms, attempt.delay_ms), tried];
}

/** @param {Access} record @returns {HTMLElement} */
export function waterfall(record) {
  const steps = record.attempts.flatMap((attempt, index) => stepsOf(record, attempt, index));
  const end = Math.max(0, ...record.attempts.map((attempt) => attempt.start_ms + attempt.duration_ms));
  if (record.last_wait) {
    steps.push(step(record, `${WAITS[record.last_wait]}, cut short`, 'waiting', end, Math.max(0, record.duration_ms - end)));
  }
  const facts = joined(`#${record.id}`, new Date(record.time).toLocaleString('en-GB'), record.protocol, record.route && `route ${record.route}`,
    record.shard && `shard ${record.shard}`, record.injected && `injected by ${record.injected}`,
    record.request_id && `X-Request-Id ${record.request_id}`, record.traceparent && `traceparent ${record.traceparent}`);
  const advice = record.advice ? [make('p', 'advice', record.advice)] : [];
  return make('div', 'story', make('p', '', verdict(record)), ...advice, ...steps, make('p', 'quiet mono', facts));
}

/** @param {Access} record @returns {HTMLElement} */
export function outcomePill(record) {
  const { outcome } = record;
  if (record.gave_up_waiting) return make('span', 'pill failed', 'gave up');
  if (record.stale) return make('span', 'pill injected', 'stale');
  if (hasErrorAnswer(record)) return make('span', 'pill failed', 'error');
  return make('span', `pill ${outcome === 'ok' ? 'neutral' : outcome}`, outcome === 'recovered' ? 'rescued' : outcome);
}

/** @param {string} url @returns {HTMLElement} Where there is little room, the host gives way to the path. */
function showUrl(url) {
  const [origin = '', host = ''] = url.match(/^https?:\/\/([^/]*)/) ?? [];
  return make('span', 'mono url', ...(host ? [make('span', 'quiet', host)] : []), make('span', '', url.slice(origin.length)));
}

/** @param {Access} record @returns {HTMLElement} */
export function createRequestRow(record) {
  const dots = record.attempts.slice(-8).map((attempt) => make('i', toneOf(attempt)));
  const row = make('a', '', make('span', 'quiet', new Date(record.time).toLocaleTimeString('en-GB')),
    make('span', 'mono method', record.method ?? '–'), showUrl(record.url ?? 'not understood'),
    make('span', 'dots wide', ...dots), make('span', 'mono number', statusOf(record)), outcomePill(record),
    make('span', 'number quiet', duration(record.duration_ms)));
  return Object.assign(row, { href: `#/requests/${record.id}`, title: joined(record.url, record.shard) });
}
