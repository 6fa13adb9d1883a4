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

/**
 * @param {string} id @param {string} message Empty hides it.
 * @param {boolean} [passes] Whether it is over once the daemon answers again.
 */
export function showProblem(id, message, passes = false) {
  showNote(id, message);
  byId(id).classList.toggle('passing', passes);
  if (message) byId(id).scrollIntoView({ block: 'nearest' });
}

/** @param {string} id @param {string[]} values @param {(value: string) => string} [labelOf] */
export function showOptions(id, values, labelOf = (value) => value) {
  showRows(byId(id), values, (value) => value, (value) => new Option(labelOf(value), value));
}

/**
 * Shows one row for each item. Rows that stay are updated in place, so they keep the focus.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} create
 * @param {(row: HTMLElement, item: Item) => void} [update]
 */
export function showRows(parent, items, keyOf, create, update = () => {}) {
  const keys = new Set(items.map(keyOf));
  const children = /** @type {HTMLElement[]} */ (Array.from(parent.children));
  const rows = new Map(children.map((row) => [row.dataset.key ?? '', row]));
  rows.forEach((row, key) => keys.has(key) || row.remove());
  items.forEach((item, index) => {
    const row = rows.get(keyOf(item)) ?? create(item);
    row.dataset.key = keyOf(item);
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
    update(row, item);
  });
}
