// The test rig: its faults, its networks and its recording.
import { LONG_PATIENCE_MS, act, get, send } from './api.js';
import { openFaultForm } from './fault-form.js';
import { button, byId, counted, dialog, filledIn, joined, make, showText, size, valueOf } from './page.js';
import { showOptions, showSteadyRows } from './rows.js';

/**
 * @typedef {{name: string, listen: string[], upstream: ?string}} Listener
 * @typedef {{rig: boolean, listeners: Listener[], seed?: number, shards?: string[], replay?: ?string,
 *            retries_are_off?: boolean, recording?: ?{entries: number, bytes: number, dropped: number}}} RigStatus
 * @typedef {{name: string, action: ?string, sequence: ?string, match: string, side: string, rate: string, shard: ?string,
 *            hits: number, active: boolean, hidden_by: ?string} & Record<string, unknown>} Fault
 * @typedef {{profile: string, side: string, listener: ?string, shard: ?string, match: ?string, phase: string,
 *            next_in_ms: ?number}} Network
 */

const NARROWING_KEYS = ['methods', 'endpoint', 'call', 'when_header', 'when_query', 'when_body', 'operation', 'listener', 'shard', 'after', 'first', 'for'];

/** @param {Node} title @param {() => Promise<unknown>} remove @returns {HTMLElement} */
function createRule(title, remove) {
  return make('div', 'rule', make('div', '', make('p', '', title, ' ', make('span', 'terms')), make('p', 'hidden-by')),
    button('Remove', ({ detail }) => detail < 2 && act(remove())));
}

/** @param {HTMLElement} row @param {string} part @param {string} text */
function showPart(row, part, text) {
  showText(/** @type {Element} */ (row.querySelector(part)), text);
}

/** @param {Fault} fault @returns {HTMLElement} */
function createFault({ name, shard }) {
  return createRule(make('b', 'mono', name), () => send(shard ? `faults?shard=${shard}` : 'faults', { method: 'DELETE', data: { name } }));
}

/** @param {HTMLElement} row @param {Fault} fault */
function updateFault(row, fault) {
  showPart(row, '.terms', joined(fault.action ?? fault.sequence, fault.match, `${fault.side} side`,
    ...NARROWING_KEYS.map((key) => (fault[key] ? `${key} ${fault[key]}` : '')), fault.rate !== '100%' && fault.rate,
    counted(fault.hits, 'hit'), !fault.active && 'spent'));
  showPart(row, '.hidden-by', fault.hidden_by ? `It never strikes, since ${fault.hidden_by} takes its requests first.` : '');
}

/** @param {Network} network @returns {HTMLElement} */
function createNetwork({ profile, side, listener, shard, match }) {
  return createRule(make('span', 'pill injected', profile),
    () => send('network', { method: 'PUT', data: { profile: 'none', side, listener, shard, match } }));
}

/** @param {HTMLElement} row @param {Network} network */
function updateNetwork(row, { profile, side, listener, shard, match, phase, next_in_ms: next }) {
  showPart(row, '.terms', joined(`${side} side`, listener, shard && `shard ${shard}`, match,
    phase !== profile && `now ${phase}`, next && `changes in ${Math.ceil(next / 1000)} s`));
}

/**
 * The menus of the forms, which any view may open.
 * @param {RigStatus} status
 */
export function showChoices({ listeners, shards = [] }) {
  document.querySelectorAll('.listeners').forEach((menu) => showOptions(menu, listeners.map(({ name }) => name), 'Every listener'));
  showOptions(byId('shards'), shards);
  showOptions(byId('reset-shard'), shards, 'Everything');
}

/** @param {RigStatus} status */
export async function showRig({ seed, shards = [], replay, recording, retries_are_off: retriesAreOff }) {
  /** @type {[Fault[], {active: Network[], profiles: string[]}]} */
  const [faults, { active, profiles }] = await Promise.all([get('faults'), get('network')]);
  showText(byId('rig-note'), joined(`Seed ${seed}`, shards.length && counted(shards.length, 'shard'),
    recording ? `recorded ${counted(recording.entries, 'request')}, ${size(recording.bytes)}` : 'not recording, since rig.record is off',
    recording?.dropped && `${counted(recording.dropped, 'request')} did not fit`,
    replay && `replaying ${replay}`, retriesAreOff && 'retries are off until a reset'));
  byId('download').toggleAttribute('disabled', !recording);
  showOptions(byId('profile'), ['none', ...profiles]);
  showSteadyRows(byId('faults'), faults, ({ name, shard }) => `${name} ${shard}`, createFault, updateFault);
  showSteadyRows(byId('networks'), active,
    ({ profile, side, listener, shard, match }) => JSON.stringify([profile, side, listener, shard, match]), createNetwork, updateNetwork);
}

async function downloadRecording() {
  const href = URL.createObjectURL(await (await send('har', { patienceMs: LONG_PATIENCE_MS })).blob());
  Object.assign(document.createElement('a'), { href, download: 'retryd.har' }).click();
  URL.revokeObjectURL(href);
}

byId('download').onclick = () => act(downloadRecording());
byId('new-fault').onclick = () => act(openFaultForm('A new fault', { name: 'fault', action: 'status 503' }));
byId('network-form').onsubmit = (event) => {
  event.preventDefault();
  const { side, ...others } = filledIn('network-form');
  act(send('network', { method: 'PUT', data: others.profile === 'none' ? others : { side, ...others } }));
};
byId('reset-form').onsubmit = (event) => {
  event.preventDefault();
  const shard = valueOf('reset-shard');
  showText(byId('reset-question'), shard ? `Reset the shard ${shard}?` : 'Reset everything, in every shard?');
  byId('reset').onclick = () => {
    dialog('reset-dialog').close();
    act(send(shard ? `reset?shard=${shard}` : 'reset', { method: 'POST' }), shard ? `The shard ${shard} is reset.` : 'Everything is reset.');
  };
  dialog('reset-dialog').showModal();
};
