// A recorded request and its response: query, headers and bodies. None of it ever becomes markup.
import { count, make, size } from './page.js';

/**
 * @typedef {{name: string, value: string}} Pair
 * @typedef {{mimeType: string, text?: string, encoding?: string, _encoding?: string}} Content
 * @typedef {{headers: Pair[], comment?: string, _error?: string, _isBodyRedacted?: boolean}} Message
 * @typedef {{request: Message & {method: string, url: string, postData?: Content},
 *            response: Message & {status: number, statusText: string, content: Content, _isFromRetryd?: boolean, _trailers?: Pair[]}}} Entry
 */

const SHOWN_CHARACTERS = 100_000;
const SHOWN_BYTES = 256;
const SHOWN_PARTS = 100;
const DEEPEST_INDENT = 32;
const REDACTED = 'REDACTED';

/** @param {Message} message @param {string} name In lower case. @returns {string} */
export function headerOf({ headers }, name) {
  return headers.find((header) => header.name.toLowerCase() === name)?.value ?? '';
}

/** @param {Content} content @returns {boolean} */
export function isBase64(content) {
  return !!(content.encoding ?? content._encoding);
}

/** @param {string} text @returns {any} What the JSON stands for, or undefined if it is none. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Indents JSON, and leaves other text alone. It works on the text, since parsing would round large numbers.
 * @param {string} text @returns {string}
 */
export function laidOut(text) {
  if (typeof parsed(text) !== 'object') return text;
  let depth = 0;
  const newLine = (/** @type {number} */ change) => `\n${'  '.repeat(Math.min(depth += change, DEEPEST_INDENT))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g, (token) => {
    if (token === '{' || token === '[') return token + newLine(+1);
    if (token === '}' || token === ']') return newLine(-1) + token;
    if (token === ',') return token + newLine(0);
    if (token === ':') return ': ';
    return token[0] === '"' ? token : token.replace(/\s/g, '');
  });
}

/** @param {string} text @returns {(Node | string)[]} The text, with what was redacted in it marked. */
export function marked(text) {
  const mark = () => Object.assign(make('mark', '', REDACTED), { title: 'retryd has taken a secret out here' });
  return text.split(REDACTED).flatMap((part, index) => (index ? [mark(), part] : [part]));
}

/** @param {string} text @returns {HTMLElement} */
export function note(text) {
  return make('p', 'quiet', text);
}

/** @param {string} title @param {Pair[]} pairs @returns {HTMLElement[]} */
function showPairs(title, pairs) {
  const rows = pairs.flatMap(({ name, value }) => [make('dt', '', name), make('dd', '', ...marked(value))]);
  return rows.length ? [make('h4', '', title), make('dl', '', ...rows)] : [];
}

/** @param {string} whole @returns {HTMLElement[]} */
function showText(whole) {
  const text = laidOut(whole);
  const cut = note(`Cut after ${count(SHOWN_CHARACTERS)} of ${count(text.length)} characters. The HAR file has all of it.`);
  return [...(text.length > SHOWN_CHARACTERS ? [cut] : []), make('pre', '', ...marked(text.slice(0, SHOWN_CHARACTERS)))];
}

/** @param {string} bytes One character for each. @returns {HTMLElement[]} */
function showBinary(bytes) {
  const lines = (bytes.slice(0, SHOWN_BYTES).match(/.{1,16}/gs) ?? []).map((line) => {
    const digits = Array.from(line, (byte) => byte.charCodeAt(0).toString(16).padStart(2, '0'));
    return `${digits.join(' ').padEnd(48)} ${line.replace(/[^ -~]/g, '.')}`;
  });
  const cut = bytes.length > SHOWN_BYTES ? ` Cut after ${SHOWN_BYTES} bytes. The HAR file has all of it.` : '';
  return [note(`${size(bytes.length)} that are not UTF-8 text.${cut}`), make('pre', '', lines.join('\n'))];
}

/**
 * An SVG runs no script and loads nothing as an image. Its data: URL has no origin, so it gains no rights in a tab of
 * its own either.
 * @param {Content} content @returns {HTMLElement[]}
 */
function showPicture(content) {
  const [type] = content.mimeType.toLowerCase().match(/^image\/[\w.+-]+/) ?? [];
  const data = isBase64(content) ? `;base64,${content.text}` : `,${encodeURIComponent(content.text ?? '')}`;
  const picture = Object.assign(document.createElement('img'), { alt: 'The body, as a picture' });
  picture.onerror = () => picture.replaceWith(note('The browser cannot show this picture.'));
  return type ? [Object.assign(picture, { src: `data:${type}${data}` })] : [];
}

/** @param {string} bytes @returns {HTMLElement[]} */
function showBytes(bytes) {
  const text = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  return /[\0\uFFFD]/.test(text) ? showBinary(bytes) : showText(text);
}

/** @param {string} bytes A multipart body that has a file in it. @returns {HTMLElement[]} */
function showParts(bytes) {
  const [boundary] = bytes.match(/^--[^\r\n]+/) ?? [];
  if (!boundary) return showBinary(bytes);
  const parts = `\r\n${bytes}`.split(`\r\n${boundary}`).slice(1, -1);
  const cut = parts.length > SHOWN_PARTS ? [note(`Cut after ${SHOWN_PARTS} of ${count(parts.length)} parts.`)] : [];
  return [...cut, ...parts.slice(0, SHOWN_PARTS).flatMap((part) => {
    const [, head = '', body = ''] = part.match(/^(.*?)\r\n\r\n(.*)$/s) ?? [];
    const mimeType = head.match(/^content-type:\s*(.*)/im)?.[1] ?? '';
    return [...showBytes(head.trim()), ...showPicture({ mimeType, text: btoa(body), encoding: 'base64' }), ...showBytes(body)];
  })];
}

/** @param {Content} content @returns {HTMLElement[]} */
function showContent(content) {
  const { mimeType, text = '' } = content;
  if (!isBase64(content)) return showText(text);
  return /^multipart\//i.test(mimeType) ? showParts(atob(text)) : showBinary(atob(text));
}

/** @param {Message} message @param {Content} [content] @returns {HTMLElement[]} */
function showBody(message, content) {
  const coding = headerOf(message, 'content-encoding');
  const notes = [message._error && `The body is not kept: ${message._error}.`, message.comment,
    content?.text && coding && `Decoded from ${coding}.`, message._isBodyRedacted && 'Secrets in this body are redacted.'];
  const parts = notes.flatMap((text) => (text ? [note(text)] : []));
  if (content?.text) parts.push(...showPicture(content), ...showContent(content));
  return parts.length ? [make('h4', '', 'Body'), ...parts] : [note('It has no body.')];
}

/** @param {Entry} entry @returns {HTMLElement[]} */
export function showMessages({ request, response }) {
  const query = Array.from(new URLSearchParams(request.url.match(/\?.*/)?.[0]), ([name, value]) => ({ name, value }));
  const answer = response.status ? `${response.status} ${response.statusText}` : 'no whole answer';
  return [
    make('section', 'sent', make('h3', '', 'The app sent'), ...showPairs('Query', query),
      ...showPairs('Headers', request.headers), ...showBody(request, request.postData)),
    make('section', 'got', make('h3', '', `The app got ${answer}${response._isFromRetryd ? ', from retryd' : ''}`),
      ...showPairs('Headers', response.headers), ...showBody(response, response.content),
      ...showPairs('Trailers', response._trailers ?? [])),
  ];
}
