// The fault that strikes a request again, and the stub that gives its answer.
import { headerOf, isBase64, laidOut, parsed } from './messages.js';
import { isError } from './story.js';

/**
 * @typedef {import('./story.js').Access} Access
 * @typedef {Record<string, string>} Draft The values of the fault form's fields.
 */

/** Indents would take a longer body past what the API takes. */
const LONGEST_LAID_OUT = 20_000;
/** A stub writes these itself, or they held only for the answer that was recorded. */
const LEFT_OUT = /^(content-length|content-encoding|transfer-encoding|connection|keep-alive|date|access-control-.*|retryd-.*|proxy-status)$/i;

/** @param {Access['entry']} entry @returns {string} The name by which GraphQL, JSON-RPC or AWS tells calls at one URL apart. */
function operationOf(entry) {
  const body = parsed(entry?.request.postData?.text ?? '');
  const name = body?.operationName ?? (body?.jsonrpc && body.method) ?? (entry && headerOf(entry.request, 'x-amz-target'));
  return typeof name === 'string' ? name : '';
}

/** @param {Access} record @param {string} suffix @returns {Draft} */
function aimAt({ method, url, shard, entry }, suffix) {
  const target = entry?.request.url ?? url ?? '';
  const lastWord = target.split('?')[0].match(/[a-z][\w-]*(?=[^a-z]*$)/i)?.[0] ?? 'request';
  return {
    name: `${lastWord.slice(0, 40)}-${suffix}`,
    // The history cuts a long URL, and a pattern cannot hold both kinds of quote.
    match: target.replace(/\.\.\.$|"/g, '*'),
    methods: method === 'CONNECT' ? '' : method ?? '',
    shard: shard ?? '',
    operation: operationOf(entry),
    side: 'client',
    ahead: 'on',
  };
}

/** @param {Access} record @returns {Draft} */
function answerOf({ status, entry }) {
  const headers = entry?.response.headers ?? [];
  const content = entry?.response.content;
  const text = content?.text && !isBase64(content) ? content.text : '';
  const body = text.length > LONGEST_LAID_OUT ? text : laidOut(text);
  const kept = headers.filter(({ name, value }) => !LEFT_OUT.test(name) && !value.includes('REDACTED'));
  return { action: `status ${status && status >= 200 ? status : 200}`, header: kept.map(({ name, value }) => `${name}: ${value}`).join('\n'), body };
}

/**
 * A request that has failed fails in the same way.
 * @param {Access} record @returns {Draft}
 */
export function draftFault(record) {
  const draft = aimAt(record, 'fails');
  if (record.method === 'CONNECT') return { ...draft, action: 'refuse' };
  if (record.grpc_status !== undefined) return { ...draft, action: `grpc ${record.grpc_status || 'unavailable'}` };
  if (isError(record)) return { ...draft, ...answerOf(record) };
  return { ...draft, action: record.outcome === 'failed' ? 'reset' : 'status 503' };
}

/** @param {Access} record @returns {Draft} */
export function draftStub(record) {
  return { ...aimAt(record, 'stub'), ...answerOf(record) };
}

/** @param {Access} record @returns {string} Why a stub cannot start from the recorded body, or nothing. */
export function whyStubIsEmpty({ entry }) {
  if (!entry || entry.response._error) return 'The body of its answer was not recorded.';
  return isBase64(entry.response.content) ? 'Its answer is not text, so name a file for the body.' : '';
}
