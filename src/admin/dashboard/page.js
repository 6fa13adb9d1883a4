// Building the page. Text only ever goes in as text.

/**
 * @param {string} tag
 * @param {string} [classes]
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function make(tag, classes = '', ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  node.append(...children);
  return node;
}

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id @returns {string} */
export function valueOf(id) {
  return /** @type {HTMLInputElement} */ (byId(id)).value;
}

/** @param {number} value @returns {string} */
export function count(value) {
  return value.toLocaleString('en');
}

/** @param {number} value @param {string} one @param {string} [many] @returns {string} */
export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** @param {number} ms @returns {string} */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${+(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ''}`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** @param {number} bytes @returns {string} */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** @param {...(string | null | undefined | false | 0)} parts @returns {string} */
export function joined(...parts) {
  return parts.filter(Boolean).join(' · ');
}

/**
 * Text that stays the same is left alone, so that it can be selected and copied.
 * @param {Element} node @param {string} text
 */
export function showText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {string} id @param {string} text Empty hides the element. */
export function showNote(id, text) {
  showText(byId(id), text);
  byId(id).hidden = !text;
}

/** @param {string} label @param {(event: MouseEvent) => unknown} onClick @returns {HTMLButtonElement} */
export function button(label, onClick) {
  return Object.assign(document.createElement('button'), { textContent: label, onclick: onClick });
}

/** @param {string} id @returns {HTMLDialogElement} */
export function dialog(id) {
  return /** @type {HTMLDialogElement} */ (byId(id));
}

/** @param {string} id @returns {Record<string, string>} The form's fields that are not empty. */
export function filledIn(id) {
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (byId(id)))];
  return Object.fromEntries(fields.map(([name, value]) => [name, String(value)]).filter(([, value]) => value.trim()));
}

const NOTICE_MS = 6000;
let noticeTimer = 0;

/**
 * Says something at the foot of the window, where it moves nothing.
 * @param {string} text @param {boolean} [isProblem]
 */
export function notify(text, isProblem = false) {
  showNote('notice', text);
  byId('notice').className = isProblem ? 'problem' : '';
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => showNote('notice', ''), NOTICE_MS);
}

document.querySelectorAll('dialog').forEach((each) => each.querySelector('.cancel')?.addEventListener('click', () => each.close()));
