// A request as a curl command for a POSIX shell.
import { headerOf, isBase64 } from './messages.js';

/** curl writes these itself, or they no longer hold for a body that was decoded. */
const LEFT_OUT = /^(content-length|content-encoding|transfer-encoding|accept-encoding|connection|keep-alive|expect|proxy-.*|retryd-shard)$/i;
/** Linux takes no argument of 128 KiB. */
const LONGEST_ARGUMENT = 30_000;
/** A terminal would act on these as they are pasted. */
const CONTROL = /[^\P{Cc}\n]/u;

/** @param {string} text @returns {string} */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {import('./messages.js').Content} [content] @returns {{before: string, flags: string[]}} */
function bodyOf(content) {
  const text = content?.text;
  if (!text) return { before: '', flags: [] };
  if (!isBase64(content) && !CONTROL.test(text) && text.length <= LONGEST_ARGUMENT) return { before: '', flags: [`--data-raw ${quoted(text)}`] };
  const encoded = isBase64(content) ? text : btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(''));
  return { before: `printf %s ${quoted(encoded)} | base64 -d | `, flags: ['--data-binary @-'] };
}

/** @param {import('./messages.js').Entry['request']} request @returns {string[]} */
function headersOf(request) {
  const isImplied = (/** @type {import('./messages.js').Pair} */ { name, value }) => LEFT_OUT.test(name)
    || (name.toLowerCase() === 'host' && value === request.url.split('/')[2]);
  const lines = request.headers.filter((header) => !isImplied(header))
    .map(({ name, value }) => (value ? `${name}: ${value.replace(/\p{Cc}/gu, ' ')}` : `${name};`));
  if (request.postData && !headerOf(request, 'content-type')) lines.push('Content-Type:');
  return [...lines.map((line) => `-H ${quoted(line)}`), ...(headerOf(request, 'accept-encoding') ? ['--compressed'] : [])];
}

/**
 * The command goes through retryd and keeps the shard, so it meets the same faults.
 * @param {import('./story.js').Access} record @param {string} proxy @returns {string}
 */
export function curlCommand({ method, url, shard, entry }, proxy) {
  const request = entry?.request ?? { method: method ?? '', url: url ?? '', headers: [] };
  const { before, flags } = bodyOf(request.postData);
  const isUsual = request.method === (flags.length ? 'POST' : 'GET');
  const verb = request.method === 'HEAD' ? '--head ' : `-X ${quoted(request.method)} `;
  const trust = request.url.startsWith('https:') ? ' --cacert "$(retryd ca path)"' : '';
  return [
    `${before}curl ${isUsual ? '' : verb}${quoted(request.url.replace(/\p{Cc}/gu, encodeURIComponent))}`,
    `--globoff --path-as-is --proxy ${quoted(proxy)} --noproxy ''${trust}`,
    ...(shard ? [`-H ${quoted(`Retryd-Shard: ${shard}`)}`] : []), ...headersOf(request), ...flags,
  ].join(' \\\n  ');
}
