// What the audit has found in the app's own retries.
import { get } from './api.js';
import { byId, count, counted, joined, make, showText } from './page.js';
import { showSteadyRows } from './rows.js';

/**
 * @typedef {{rule: string, method: string, url: string, listener: ?string, shard?: string, evidence: string,
 *            fix: string, count: number}} Finding
 */

/** @param {Finding} finding @returns {string} */
function subjectOf({ method, url, listener, shard }) {
  return joined(`${method} ${url}`, listener, shard && `shard ${shard}`);
}

/** @param {Finding} finding @returns {HTMLElement} */
function createFinding(finding) {
  const title = make('p', '', make('span', 'pill failed', finding.rule), ' ', make('span', 'mono', subjectOf(finding)));
  return make('div', 'finding', title, make('p'), make('p', 'quiet', finding.fix));
}

export async function showAudit() {
  /** @type {{findings: Finding[], unlisted: number, retries: number}} */
  const { findings, unlisted, retries } = await get('audit');
  const total = findings.reduce((sum, finding) => sum + finding.count, unlisted);
  // Calls that differ only by their operation have the same subject, so their order tells them apart.
  const keys = new Map(findings.map((finding, index) => [finding, `${index} ${finding.rule} ${subjectOf(finding)}`]));
  showSteadyRows(byId('findings'), findings.sort((a, b) => a.rule.localeCompare(b.rule)), (finding) => keys.get(finding) ?? '',
    createFinding, (row, { count: times, evidence }) => showText(row.children[1],
      times > 1 ? `Seen ${count(times)} times in calls of this kind, as when ${evidence}.` : `Seen once: ${evidence}.`));
  showText(byId('audit-note'), joined(`${counted(total, 'finding')} in ${counted(retries, 'retry', 'retries')} by the app`,
    unlisted && `${count(unlisted)} of them did not fit in the list`));
}
