// The test rig: its network, its faults, and the audit's findings.
import { byId, change, count, get, make, showRows, valueOf } from './page.js';

/**
 * @typedef {{name: string, action: string, match: string, side: string, listener: ?string, methods: ?string,
 *            first: ?number, rate: string, for: ?string, hits: number, active: boolean}} Fault
 * @typedef {{profile: string, side: string, listener: ?string, match: ?string, phase: string,
 *            next_in_ms: ?number}} Network
 * @typedef {{rule: string, method: string, url: string, listener: ?string, evidence: string, fix: string}} Finding
 */

/** @param {...(string | null | false | 0)} parts @returns {string} */
function joined(...parts) {
  return parts.filter(Boolean).join(' · ');
}

/** @param {Fault} fault @returns {HTMLElement} */
function createFault(fault) {
  const remove = make('button', '', 'Remove');
  remove.onclick = () => change(`faults/${encodeURIComponent(fault.name)}`, 'DELETE');
  return make('tr', '', make('td', 'mono', fault.name), make('td'), make('td', 'number'), make('td', 'actions', remove));
}

/** @param {HTMLElement} row @param {Fault} fault */
function updateFault(row, fault) {
  row.children[1].textContent = joined(fault.action, fault.match, fault.methods, `${fault.side} side`, fault.listener,
    fault.first && `first ${fault.first}`, fault.rate !== '100%' && fault.rate, fault.for && `for ${fault.for}`);
  row.children[2].textContent = `${count(fault.hits)} hits${fault.active ? '' : ', spent'}`;
}

/** @param {Network} network @returns {HTMLElement} */
function describeNetwork({ profile, side, listener, match, phase, next_in_ms: next }) {
  return make('p', '', make('span', `pill ${phase === 'offline' ? 'failed' : 'injected'}`, profile), ' ',
    joined(`${side} side`, listener, match, phase !== profile && phase, next && `changes in ${Math.ceil(next / 1000)} s`));
}

/** @param {Finding} finding @returns {HTMLElement} */
function createFinding({ rule, method, url, listener }) {
  return make('div', 'finding', make('p', '', make('span', 'pill failed', rule), ' ',
    make('span', 'mono', joined(`${method} ${url}`, listener))), make('p'), make('p', 'quiet'));
}

/** @param {string} id @param {string[]} values @param {(value: string) => string} [labelOf] */
function showOptions(id, values, labelOf = (value) => value) {
  showRows(byId(id), values, (value) => value, (value) => new Option(labelOf(value), value), () => {});
}

/** @param {boolean} enabled @param {string[]} listeners */
export async function showRig(enabled, listeners) {
  byId('rig').hidden = byId('audit').hidden = !enabled;
  if (!enabled) return;
  /** @type {[Fault[], {active: Network[], profiles: string[]}, {findings: Finding[], retries: number}]} */
  const [faults, network, audit] = await Promise.all([get('faults'), get('network'), get('audit')]);
  showOptions('rig-listener', ['', ...listeners], (name) => name || 'Every listener');
  showOptions('profile', network.profiles);
  byId('networks').replaceChildren(...network.active.map(describeNetwork));
  showRows(byId('faults'), faults, (fault) => fault.name, createFault, updateFault);
  showRows(byId('findings'), audit.findings, ({ rule, listener, method, url }) => `${rule} ${listener} ${method} ${url}`,
    createFinding, (row, { evidence, fix }) => {
      [evidence, fix].forEach((text, index) => {
        if (row.children[index + 1].textContent !== text) row.children[index + 1].textContent = text;
      });
    });
  byId('audit-note').textContent = `${count(audit.findings.length)} findings in ${count(audit.retries)} retries by the app`;
}

/** @returns {{side: string, listener: string}} */
function coverage() {
  return { side: valueOf('rig-side'), listener: valueOf('rig-listener') };
}

byId('reset').onclick = () => change('reset', 'POST').then(() => byId('outcome').dispatchEvent(new Event('change')));
byId('network-form').onsubmit = (event) => {
  event.preventDefault();
  change('network', 'PUT', { profile: valueOf('profile'), ...coverage() });
};
byId('fault-form').onsubmit = (event) => {
  event.preventDefault();
  change('faults', 'POST', {
    name: valueOf('fault-name'), action: valueOf('fault-action'), match: valueOf('fault-match') || '*',
    [valueOf('fault-limit')]: valueOf('fault-amount') || null, ...coverage(),
  });
};
