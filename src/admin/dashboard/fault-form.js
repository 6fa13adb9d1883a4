// The dialog in which a fault or a stub is written. It starts afresh each time that it opens.
import { LONG_PATIENCE_MS, Refusal, askForRefresh, explain, get, send } from './api.js';
import { KEPT, asUpstreamUrls, currentFilter, listedRequests } from './live.js';
import { byId, count, counted, dialog, filledIn, notify, showNote, showText } from './page.js';

/** The daemon cannot try these on a request that is over. */
const UNCOUNTED_KEYS = ['operation', 'endpoint', 'when_header', 'when_query'];
const MAX_REQUEST_BYTES = 1024 * 1024;
const TYPING_PAUSE_MS = 200;

const form = /** @type {HTMLFormElement} */ (byId('fault-form'));
/** @type {import('./rig.js').Fault[]} The faults that were there when the dialog opened. */
let existing = [];
let countTimer = 0;

/** @param {string} name @returns {HTMLInputElement} */
function field(name) {
  return /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
}

/** @param {string} name @returns {boolean} */
function isTaken(name) {
  return existing.some((fault) => fault.name === name.trim() && (fault.shard ?? '') === field('shard').value.trim());
}

/** @param {string} wanted @returns {string} */
function freeName(wanted) {
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}-${number}`;
  return name;
}

/** @returns {Record<string, any>} The fault, as the API takes it. */
function typedFault() {
  const { action = '', match, header, ahead, body, when_body: whenBody, ...others } = filledIn('fault-form');
  return {
    ...Object.fromEntries(Object.entries(others).map(([key, value]) => [key, value.trim()])),
    [action.includes(',') ? 'sequence' : 'action']: action,
    match: /^\s*all\s*$/i.test(match) ? undefined : match,
    header: header?.split('\n').filter((line) => line.trim()),
    ahead: !!ahead,
    body,
    when_body: whenBody,
  };
}

/** @param {Record<string, string>} conditions @returns {Promise<import('./story.js').Access[]>} */
function findRequests(conditions) {
  const query = new URLSearchParams([...new URLSearchParams(currentFilter()), ...Object.entries(conditions).filter(([, value]) => value)]);
  return get(`requests?limit=${KEPT}&${query}`, LONG_PATIENCE_MS);
}

/** @param {Record<string, any>} fault @returns {Promise<string>} */
async function describeMatches(fault) {
  const { match = '', when_body: body = '', methods = '', shard, listener } = fault;
  let isExact = !UNCOUNTED_KEYS.some((key) => fault[key]);
  const found = await findRequests({ match: asUpstreamUrls(match), body }).catch((error) => {
    // Without the recording, there are no query values and no bodies to go by.
    if (!(error instanceof Refusal && [403, 409].includes(error.status))) throw error;
    isExact = false;
    return findRequests({ match: asUpstreamUrls(match).replace(/=[^&\s]*/g, '=*') });
  });
  const ids = new Set(found.map(({ id }) => id));
  const verbs = methods.toUpperCase().match(/[^\s,]+/g);
  const listed = listedRequests();
  const struck = listed.filter((record) => ids.has(record.id) && (!verbs || verbs.includes(record.method))
    && (!shard || record.shard === shard) && (!listener || record.listener === listener));
  return `It would match ${isExact || !struck.length ? '' : 'at most '}${count(struck.length)} of the ${counted(listed.length, 'listed request')}.`;
}

async function showMatches() {
  const fault = typedFault();
  const text = await describeMatches(fault).catch(explain);
  if (JSON.stringify(fault) === JSON.stringify(typedFault())) showText(byId('fault-count'), text);
}

/** Shows what follows from the fields as they are now. */
function follow() {
  const replaces = isTaken(field('name').value);
  const inUse = Array.from(byId('fault-more').querySelectorAll('input, select')).filter((each) => /** @type {HTMLInputElement} */ (each).value);
  byId('fault-answer').toggleAttribute('disabled', !/status|grpc/i.test(field('action').value));
  showText(byId('fault-more-title'), `More conditions${inUse.length ? `: ${inUse.length} in use` : ''}`);
  showText(byId('fault-submit'), replaces ? 'Replace' : 'Add');
  showNote('fault-replaces', replaces ? 'A fault with this name is there already. This one would take its place.' : '');
  clearTimeout(countTimer);
  countTimer = setTimeout(showMatches, TYPING_PAUSE_MS);
}

/** @param {string} title @param {import('./drafts.js').Draft} draft */
export async function openFaultForm(title, draft) {
  existing = await get('faults');
  form.reset();
  Object.entries(draft).forEach(([name, value]) => Object.assign(field(name), name === 'ahead' ? { checked: true } : { value }));
  field('name').value = freeName(draft.name);
  byId('fault-more').toggleAttribute('open', !!draft.operation);
  showText(byId('fault-title'), title);
  showText(byId('fault-count'), '');
  showNote('fault-problem', '');
  follow();
  if (!dialog('fault-dialog').open) dialog('fault-dialog').showModal();
}

/** @returns {Promise<?import('./rig.js').Fault>} Nothing if the name has been taken since the user was last told. */
async function submit() {
  const data = typedFault();
  const meansToReplace = isTaken(data.name);
  if (new Blob([JSON.stringify(data)]).size > MAX_REQUEST_BYTES) throw new Refusal(413, 'The body is over 1 MiB. Name a file for it instead.');
  existing = await get('faults');
  follow();
  return isTaken(data.name) && !meansToReplace ? null : (await send('faults', { method: 'POST', data })).json();
}

form.oninput = follow;
byId('fault-form').onsubmit = async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = 'true';
  const fault = await submit().catch((error) => showNote('fault-problem', explain(error)));
  form.ariaBusy = null;
  if (!fault) return;
  dialog('fault-dialog').close();
  notify(fault.hidden_by ? `${fault.name} never strikes, since ${fault.hidden_by} takes its requests first.`
    : `${fault.name} is in force. The Rig view lists it.`, !!fault.hidden_by);
  askForRefresh();
};
