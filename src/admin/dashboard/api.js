// Talking to the daemon. The page asks once a second and holds no stream open, since a browser
// gives all the tabs of one address only six connections.
import { notify } from './page.js';

const PATIENCE_MS = 3000;
/** For calls that read the recording, which may be large. */
export const LONG_PATIENCE_MS = 120_000;

/** The daemon has answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {{method?: string, data?: object, patienceMs?: number}} options
 * @returns {Promise<Response>}
 */
export async function send(path, { method = 'GET', data = {}, patienceMs = PATIENCE_MS } = {}) {
  const token = sessionStorage.getItem('token');
  const patience = new AbortController();
  setTimeout(() => patience.abort(), patienceMs);
  const response = await fetch(`api/v1/${path}`, {
    method,
    headers: { 'Content-Type': 'application/json', ...(token ? { Authorization: `Bearer ${token}` } : {}) },
    body: method === 'GET' ? null : JSON.stringify(data),
    signal: patience.signal,
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The daemon says: ${response.statusText}.` }));
  throw new Refusal(response.status, error);
}

/** @param {string} path @param {number} [patienceMs] @returns {Promise<any>} */
export async function get(path, patienceMs) {
  return (await send(path, { patienceMs })).json();
}

export function askForRefresh() {
  document.dispatchEvent(new Event('changed'));
}

/** @param {unknown} error @returns {string} */
export function explain(error) {
  return error instanceof Refusal ? error.message : 'The daemon did not answer.';
}

/**
 * Something that the user has asked for. If it fails, a notice says why.
 * @param {Promise<unknown>} work @param {string} [done] The notice if it succeeds.
 */
export async function act(work, done = '') {
  await work.then(() => notify(done), (error) => notify(explain(error), true));
  askForRefresh();
}
