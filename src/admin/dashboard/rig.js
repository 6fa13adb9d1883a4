// The test rig: its networks, faults and recording, and the audit's findings.
import { act, get, send } from './api.js';
import { byId, counted, joined, make, showOptions, showRows, showText, size, valueOf } from './page.js';

/**
 * @typedef {{rig: boolean, listeners: {name: string}[], seed?: number, shards?: string[], replay?: ?string,
 *            retries_are_off?: boolean, recording?: ?{entries: number, bytes: number, dropped: number}}} RigStatus
 * @typedef {{name: string, action: ?string, sequence: ?string, match: string, side: string, rate: string,
 *            hits: number, active: boolean} & Record<string, unknown>} Fault
 * @typedef {{profile: string, side: string, listener: ?string, shard: ?string, match: ?string, phase: string,
 *            next_in_ms: ?number}} Network
 * @typedef {{rule: string, method: string, url: string, listener: ?string, shard?: string, evidence: string,
 *            fix: string}} Finding
 */

const NARROWING_KEYS = ['methods', 'endpoint', 'call', 'when_header', 'when_query', 'when_body', 'operation', 'listener', 'shard', 'after', 'first', 'for'];

/** The networks that the menu was last set from. */
let menuShows = '';

/** @param {Node} title @param {() => void} remove @returns {HTMLElement} */
function createRule(title, remove) {
  const button = make('button', '', 'Remove');
  button.onclick = remove;
  return make('div', 'rule', title, make('span', 'terms'), button);
}

/** @param {Fault[]} faults */
function showFaults(faults) {
  showRows(byId('faults'), faults, ({ name, shard }) => `${name} ${shard}`, ({ name, shard }) => createRule(make('span', 'mono', name),
    () => act('fault-problem', send(shard ? `faults?shard=${shard}` : 'faults', { method: 'DELETE', data: { name } }))), (row, fault) => {
    showText(row.children[1], joined(fault.action ?? fault.sequence, fault.match, `${fault.side} side`,
      ...NARROWING_KEYS.map((key) => (fault[key] ? `${key} ${fault[key]}` : '')), fault.rate !== '100%' && fault.rate,
      counted(fault.hits, 'hit'), !fault.active && 'spent'));
  });
}

/** @param {Network} network @returns {HTMLElement} */
function createNetwork({ profile, side, listener, shard, match }) {
  return createRule(make('span', 'pill injected', profile), () => act('rig-problem',
    send('network', { method: 'PUT', data: { profile: 'none', side, listener, shard, match } })));
}

/** @param {Network} network @returns {string} */
function keyOf({ profile, side, listener, shard, match }) {
  return JSON.stringify([profile, side, listener, shard, match]);
}

/** @param {{active: Network[], profiles: string[]}} networks */
function showNetworks({ active, profiles }) {
  showOptions('profile', [...new Set(['none', ...profiles])]);
  showRows(byId('networks'), active, keyOf, createNetwork, (row, { profile, side, listener, shard, match, phase, next_in_ms: next }) => {
    showText(row.children[1], joined(`${side} side`, listener, shard && `shard ${shard}`, match,
      phase !== profile && `now ${phase}`, next && `changes in ${Math.ceil(next / 1000)} s`));
  });
  if (menuShows === active.map(keyOf).join()) return;
  menuShows = active.map(keyOf).join();
  /** @type {HTMLSelectElement} */ (byId('profile')).value = active[0]?.profile ?? 'none';
  if (active.length) /** @type {HTMLSelectElement} */ (byId('rig-side')).value = active[0].side;
}

/** @param {Finding} finding @returns {string} */
function subjectOf({ method, url, listener, shard }) {
  return joined(`${method} ${url}`, listener, shard && `shard ${shard}`);
}

/** @param {{findings: Finding[], retries: number}} audit */
function showAudit({ findings, retries }) {
  showRows(byId('findings'), findings, (finding) => `${finding.rule} ${subjectOf(finding)}`,
    (finding) => make('div', 'finding', make('p', '', make('span', 'pill failed', finding.rule), ' ',
      make('span', 'mono', subjectOf(finding))), make('p'), make('p', 'quiet', finding.fix)),
    (row, { evidence }) => showText(row.children[1], evidence));
  showText(byId('audit-note'), `${counted(findings.length, 'finding')} in ${counted(retries, 'retry', 'retries')} by the app`);
}

/** @param {RigStatus} status */
export async function showRig({ rig, listeners, seed, shards = [], replay, recording, retries_are_off: retriesAreOff }) {
  byId('rig').hidden = byId('audit').hidden = !rig;
  if (!rig) return;
  const [faults, networks, audit] = await Promise.all([get('faults'), get('network'), get('audit')]);
  showText(byId('rig-note'), joined(`· seed ${seed}`, shards.length && counted(shards.length, 'shard'),
    replay && `replaying ${replay}`, retriesAreOff && 'retries are off until a reset'));
  byId('recording').hidden = !recording;
  if (recording) {
    showText(byId('recording-note'), joined(`Recorded ${counted(recording.entries, 'request')}`, size(recording.bytes),
      recording.dropped && `${counted(recording.dropped, 'request')} did not fit`));
  }
  showOptions('rig-listener', ['', ...listeners.map(({ name }) => name)], (name) => name || 'Every listener');
  showNetworks(networks);
  showFaults(faults);
  showAudit(audit);
}

/** @returns {{side: string, listener: string, shard: string}} */
function coverage() {
  return { side: valueOf('rig-side'), listener: valueOf('rig-listener'), shard: valueOf('rig-shard').trim() };
}

/** @returns {object} */
function typedFault() {
  const action = valueOf('fault-action');
  const fields = {
    ...Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (byId('fault-form')))),
    [action.includes(',') ? 'sequence' : 'action']: action,
    match: valueOf('fault-match').replace(/^\s*all\s*$/i, ''),
    header: valueOf('fault-headers').split('\n').filter((line) => line.trim()),
    [valueOf('fault-limit')]: valueOf('fault-amount'),
    ...coverage(),
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => String(value).trim()));
}

async function downloadRecording() {
  const href = URL.createObjectURL(await (await send('har', { patienceMs: 120_000 })).blob());
  Object.assign(document.createElement('a'), { href, download: 'retryd.har' }).click();
  URL.revokeObjectURL(href);
}

byId('reset').onclick = () => act('rig-problem', send('reset', { method: 'POST' }));
byId('download').onclick = () => act('rig-problem', downloadRecording());
byId('network-form').onsubmit = (event) => {
  event.preventDefault();
  const profile = valueOf('profile');
  const bothSides = profile === 'none' ? { side: null } : {};
  act('rig-problem', send('network', { method: 'PUT', data: { profile, ...coverage(), ...bothSides } }));
};
byId('fault-form').onsubmit = (event) => {
  event.preventDefault();
  act('fault-problem', send('faults', { method: 'POST', data: typedFault() }));
};
