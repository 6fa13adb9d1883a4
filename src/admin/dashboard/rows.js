// Lists that are kept up to date. One with the class `steady` moves nothing under a pointer or a finger.

/** @type {?Element} The steady list that the mouse is over, or that was touched last. */
let pointedAt = null;
/** @type {?EventTarget} */
let lastClicked = null;

/** @param {Element} list @returns {boolean} */
export function isPointedAt(list) {
  return pointedAt === list;
}

/**
 * Shows one row for each item. Rows that stay are updated in place, so they keep the focus.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} create
 * @param {(row: HTMLElement, item: Item) => void} [update]
 */
export function showRows(parent, items, keyOf, create, update = () => {}) {
  const keys = new Set(items.map(keyOf));
  const rows = rowsOf(parent);
  rows.forEach((row, key) => keys.has(key) || row.remove());
  items.forEach((item, index) => {
    const row = rows.get(keyOf(item)) ?? create(item);
    row.dataset.key = keyOf(item);
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
    update(row, item);
  });
}

/**
 * As showRows(). While a list is pointed at, a row that has gone leaves its place empty, and a new one goes last.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} create
 * @param {(row: HTMLElement, item: Item) => void} update
 */
export function showSteadyRows(parent, items, keyOf, create, update) {
  const isHeld = !!pointedAt && parent.closest('.view') === pointedAt.closest('.view');
  const byKey = new Map(items.map((item) => [keyOf(item), item]));
  const rows = rowsOf(parent);
  const heights = [...rows.values()].map((row) => (isHeld ? `${row.getBoundingClientRect().height}px` : ''));
  [...rows].forEach(([key, row], index) => {
    row.style[row.tagName === 'TR' ? 'height' : 'minHeight'] = heights[index];
    row.classList.toggle('gone', !byKey.has(key));
    row.querySelectorAll('button').forEach((control) => Object.assign(control, { disabled: !byKey.has(key) }));
  });
  const mayGrow = !isHeld || pointedAt === parent || pointedAt?.compareDocumentPosition(parent) === Node.DOCUMENT_POSITION_FOLLOWING;
  const keys = new Set([...(isHeld ? rows.keys() : []), ...(mayGrow ? byKey.keys() : [])]);
  showRows(parent, [...keys], String, (key) => create(/** @type {Item} */ (byKey.get(key))),
    (row, key) => byKey.has(key) && update(row, /** @type {Item} */ (byKey.get(key))));
}

/** @param {Element} menu @param {string[]} values @param {string} [none] The label of an empty first value. */
export function showOptions(menu, values, none) {
  const chosen = /** @type {HTMLSelectElement} */ (menu).value;
  const all = new Set([...(none ? [''] : []), ...values, ...(chosen ? [chosen] : [])]);
  showRows(menu, [...all], String, (value) => new Option(value || none, value));
}

/** @param {Element} parent @returns {Map<string, HTMLElement>} */
function rowsOf(parent) {
  return new Map(/** @type {HTMLElement[]} */ (Array.from(parent.children)).map((row) => [row.dataset.key ?? '', row]));
}

document.addEventListener('pointerover', ({ target }) => {
  pointedAt = /** @type {Element} */ (target).closest('.steady');
});
document.documentElement.addEventListener('pointerleave', ({ pointerType }) => {
  if (pointerType === 'mouse') pointedAt = null;
});

// The first click of a double click may open or close something. The second must not hit what has appeared.
document.addEventListener('click', (event) => {
  const control = /** @type {Element} */ (event.target).closest('a, button, summary');
  if (event.detail > 1 && control && control !== lastClicked) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastClicked = control;
  }
}, { capture: true });
