// Talking to the daemon. The page asks once a second and holds no stream open, since a browser
// gives all the tabs of one address only six connections.
import { showProblem } from './page.js';

const PATIENCE_MS = 3000;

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
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

/** @param {string} path @returns {Promise<any>} */
export async function get(path) {
  return (await send(path)).json();
}

export function askForRefresh() {
  document.dispatchEvent(new Event('changed'));
}

/**
 * Something that the user has asked for. If it fails, the element `problemId` says why.
 * @param {string} problemId @param {Promise<unknown>} work
 */
export async function act(problemId, work) {
  try {
    await work;
    showProblem(problemId, '');
  } catch (error) {
    const isRefusal = error instanceof Refusal;
    showProblem(problemId, isRefusal ? error.message : 'The daemon did not answer.', !isRefusal);
  }
  askForRefresh();
}
