// The list of requests, fed by the event stream.
import { byId, get, send, showRows, valueOf } from './page.js';
import { createRequestRow } from './story.js';

const SHOWN = 100;

/**
 * Newest first.
 * @type {import('./story.js').Access[]}
 */
let records = [];
let watching = new AbortController();

/**
 * The list stands still while someone reads or steps through it.
 * @returns {boolean}
 */
function isHeld() {
  return byId('pause').getAttribute('aria-pressed') === 'true' || !!byId('live').querySelector('[open], :focus-visible');
}

/** @param {boolean} [always] */
export function showRequests(always = false) {
  byId('pause').textContent = isHeld() ? 'Paused' : 'Pause';
  if (always || !isHeld()) showRows(byId('live'), records, ({ id, time }) => `${id} ${time}`, createRequestRow, () => {});
}

/** @param {import('./story.js').Access[]} newer */
function add(newer) {
  const ids = new Set(newer.map((record) => record.id));
  records = [...newer, ...records.filter((record) => !ids.has(record.id))].slice(0, SHOWN);
}

/**
 * EventSource cannot send a header, so the stream is read by hand.
 * @param {AbortSignal} signal
 */
async function follow(signal) {
  const filter = valueOf('outcome') && `outcome=${valueOf('outcome')}`;
  const { body } = await send(`events?${filter}`);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  records = await get(`requests?limit=${SHOWN}${filter && `&${filter}`}`);
  showRequests(true);
  let rest = '';
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (rest + part.value).split('\n\n');
    rest = events.pop() ?? '';
    add(events.filter((event) => event.startsWith('data: ')).map((event) => JSON.parse(event.slice(6))).reverse());
    showRequests();
  }
}

/** Starts over, and keeps reconnecting. */
export async function watchRequests() {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  while (!signal.aborted) {
    await follow(signal).catch(() => {}); // the header already says when the daemon is away
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

byId('outcome').onchange = watchRequests;
byId('pause').onclick = () => {
  const resumes = isHeld();
  byId('pause').setAttribute('aria-pressed', String(!resumes));
  if (resumes) byId('live').querySelectorAll('[open]').forEach((row) => row.removeAttribute('open'));
  showRequests();
};
