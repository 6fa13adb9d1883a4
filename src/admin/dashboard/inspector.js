// One request in full. What has been fetched stays until another request is opened, whatever the daemon forgets.
import { LONG_PATIENCE_MS, Refusal, act, get } from './api.js';
import { curlCommand } from './curl.js';
import { draftFault, draftStub, whyStubIsEmpty } from './drafts.js';
import { openFaultForm } from './fault-form.js';
import { marked, note, showMessages } from './messages.js';
import { button, byId, make, notify } from './page.js';
import { outcomePill, statusOf, waterfall } from './story.js';

/**
 * @typedef {import('./story.js').Access} Access
 * @typedef {import('./main.js').Status} Status
 */

let shownId = '';

/** @param {Access} record @param {Status} status @returns {HTMLElement[]} */
function explainNoEntry(record, { rig, recording }) {
  if (!recording) {
    return [note('Headers, bodies and query values are kept only while retryd records. To turn that on, start it like this:'),
      make('pre', '', 'retryd --set rig.enabled=on --set rig.record=on'), ...(rig ? [] : [note('Faults and stubs need the rig too.')])];
  }
  if (record.method === 'CONNECT') return [note('This is a tunnel. retryd sees the requests in it only if tls.intercept covers its host.')];
  if (record.outcome === 'rejected' && !record.attempt_count) return [note('It was turned away before it could be recorded.')];
  return [note(recording.dropped ? 'It is not in the recording, which is full. A reset empties that.'
    : "It came before the recording began, or you may not read that. With no admin.token_file, only the daemon's own user may.")];
}

/** @param {Access} record @param {Status} status @param {HTMLElement} place */
async function offerCurl(record, status, place) {
  const command = curlCommand(record, `http://${status.proxy[0].replace(/^(0\.0\.0\.0|\[::\])/, location.hostname)}`);
  const text = make('pre', 'curl', ...marked(command));
  const isWhole = record.entry && !record.entry.request.comment;
  place.replaceChildren(text, ...(isWhole ? [] : [note('It lacks what was not recorded.')]),
    ...(command.includes('REDACTED') ? [note('Put the real values where secrets were redacted.')] : []));
  try {
    await navigator.clipboard.writeText(command);
    notify('The command is on the clipboard.');
  } catch {
    getSelection()?.selectAllChildren(text);
    notify('The command is selected, for you to copy.');
  }
}

/** @param {Access} record @param {Status} status @returns {HTMLElement[]} */
function createActions(record, status) {
  const place = make('div');
  const isTunnel = record.method === 'CONNECT';
  const fail = button('Make it fail…', () => act(openFaultForm('A fault for this request', draftFault(record))));
  const stub = button('Stub it…', () => act(openFaultForm(`A stub for this request. ${whyStubIsEmpty(record)}`, draftStub(record))));
  const curl = button('Copy as curl', () => offerCurl(record, status, place));
  fail.disabled = !status.rig || !record.url;
  stub.disabled = fail.disabled || isTunnel;
  curl.disabled = !record.url || isTunnel;
  return [make('div', 'controls', fail, stub, curl, make('span', 'mono', statusOf(record)), outcomePill(record)), place];
}

/** @param {string} id Empty closes the inspector. @param {Status} status */
export async function showInspector(id, status) {
  if (id === shownId) return;
  /** @type {Access | Refusal | ''} */
  const record = id && await get(`requests/${id}`, LONG_PATIENCE_MS).catch((error) => {
    if (error instanceof Refusal && error.status !== 401) return error;
    throw error;
  });
  const hadFocus = byId('inspector').contains(document.activeElement);
  const row = byId('live').querySelector(`[href="#/requests/${shownId}"]`) ?? byId('search');
  shownId = id;
  byId('inspector').hidden = !id;
  byId('traffic-view').classList.toggle('is-inspecting', !!id);
  if (record instanceof Refusal) {
    byId('inspected').replaceChildren(`Request ${id}`);
    byId('inspection').replaceChildren(note(`It cannot be shown: ${record.message}.`));
  } else if (record) {
    byId('inspected').replaceChildren(...marked(`${record.method ?? ''} ${record.entry?.request.url ?? record.url ?? 'not understood'}`));
    byId('inspection').replaceChildren(...createActions(record, status), waterfall(record),
      ...(record.entry ? showMessages(record.entry) : explainNoEntry(record, status)));
  }
  byId('inspector').scrollTop = 0;
  if (id && getComputedStyle(byId('list')).visibility === 'hidden') byId('inspector').focus();
  if (!id && hadFocus) /** @type {HTMLElement} */ (row).focus({ preventScroll: true });
}

byId('traffic-view').onkeydown = ({ key, target }) => {
  if (key === 'Escape' && shownId && target !== byId('search')) location.hash = '#/traffic';
};
