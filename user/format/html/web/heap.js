// The page of a snapshot: its suspects, its dominator tree, and its types with their paths. heap_page.c has the rows' layout.
"use strict";
/* global element, button, labelled, statusLine, card, pageData, pageMain, sizeText */

/**
 * @typedef {[number, number | null, number, number, number, number]} TreeRow
 * @typedef {[number, number | null, number, number]} StepRow
 * @typedef {[number, number[], [number, number, number][]]} TypeRow
 * @typedef {{totals: string, bytes: number, compares: boolean, suspects: [string, string][][], no_suspect: string, names: string[],
 *            tree: TreeRow[], steps: StepRow[], types: TypeRow[], type_count: number}} Heap
 * @typedef {{label: string, count: number | null, bytes: number, retained: number, children: Branch[]}} Branch
 */

const ROWS_AT_A_TIME = 100;
const heap = /** @type {Heap} */ (pageData()[0]);

/** @param {number} count */
function objectsText(count) {
  return `${count} object${count === 1 ? "" : "s"}`;
}

/**
 * Adds the first rows, and a button that adds more and hands the focus on to them.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} view
 * @param {(more: HTMLElement) => HTMLElement} frame
 */
function addRows(list, items, view, frame) {
  const rows = items.slice(0, ROWS_AT_A_TIME).map(view);
  const rest = items.slice(ROWS_AT_A_TIME);
  list.append(...rows);
  if (rest.length) {
    const more = frame(
      button(`Show more of the other ${rest.length}`, () => {
        more.remove();
        const control = addRows(list, rest, view, frame).querySelector("summary, button");
        if (control instanceof HTMLElement) control.focus();
      }),
    );
    list.append(more);
  }
  return rows[0];
}

/** @returns {Branch} */
function wholeTree() {
  /** @type {Branch} */
  const top = { label: "", count: null, bytes: 0, retained: heap.bytes, children: [] };
  /** @type {Map<number | null, Branch>} */
  const roots = new Map();
  /** @type {Branch[]} */
  const branches = [];
  for (const [before, root, name, count, bytes, retained] of heap.tree) {
    const parent = branches[before - 1] ?? roots.get(root) ?? { label: heap.names[root ?? 0], count: null, bytes: 0, retained: 0, children: [] };
    branches.push({ label: heap.names[name], count, bytes, retained, children: [] });
    parent.children.push(branches[branches.length - 1]);
    if (!before) {
      roots.set(root, parent);
      parent.retained += retained;
    }
  }
  top.children = [...roots.values()].sort((a, b) => b.retained - a.retained);
  return top;
}

/**
 * @param {HTMLElement} list
 * @param {Branch} branch
 */
function addBranches(list, branch) {
  const folded = branch.children.reduce((rest, child) => rest - child.retained, branch.retained - branch.bytes);
  const rest = folded > 0 ? [{ label: "smaller ones, taken together", count: null, bytes: folded, retained: folded, children: [] }] : [];
  addRows(list, [...branch.children, ...rest], branchView, (more) => element("div", "leaf", more));
}

/**
 * @param {Branch} branch
 * @returns {HTMLElement}
 */
function branchView(branch) {
  const share = `${((100 * branch.retained) / heap.bytes).toFixed(1)}%`;
  const count = branch.count === null ? [] : [element("span", "note", ` ${objectsText(branch.count)}, ${sizeText(branch.bytes)}`)];
  const cells = [element("span", "size", sizeText(branch.retained)), element("span", "size note", share), branch.label, ...count];
  if (branch.retained === branch.bytes) return element("div", "leaf", ...cells);
  const details = element("details", "", element("summary", "", ...cells));
  details.addEventListener("toggle", () => addBranches(details, branch), { once: true });
  return details;
}

/** The arrow keys do what they do in a tree. Enter and the space bar work by themselves. */
function treeView() {
  const tree = element("div", "tree");
  addBranches(tree, wholeTree());
  tree.addEventListener("keydown", (event) => {
    const from = event.target;
    if (!(from instanceof HTMLElement && from.parentElement instanceof HTMLDetailsElement && event.key.startsWith("Arrow"))) return;
    const details = from.parentElement;
    const shown = [...tree.querySelectorAll("summary")].filter((node) => !node.parentElement?.parentElement?.closest("details:not([open])"));
    event.preventDefault();
    if (event.key === "ArrowRight" && !details.open) details.open = true;
    else if (event.key === "ArrowLeft" && details.open) details.open = false;
    else if (event.key === "ArrowLeft") details.parentElement?.closest("details")?.querySelector("summary")?.focus();
    else shown[shown.indexOf(from) + (event.key === "ArrowUp" ? -1 : 1)]?.focus();
  });
  return tree;
}

/** @param {[number, number, number]} path */
function pathView([end, count, bytes]) {
  const steps = [];
  for (let row = end; row; row = heap.steps[row - 1][0]) steps.unshift(heap.steps[row - 1]);
  const items = steps.map(([before, field, name, repeated]) => {
    const chain = repeated ? ` (a chain of ${repeated === 1 ? "them" : `the last ${repeated} steps`})` : "";
    return element("li", "", ...(before && field !== null ? [element("b", "", heap.names[field]), ": "] : []), heap.names[name] + chain);
  });
  return element("div", "", `${objectsText(count)}, ${sizeText(bytes)}, from ${heap.names[steps[0][1] ?? 0]}`, element("ol", "", ...items));
}

/** @type {{title: string, index: number, text: (value: number) => string}[]} */
const typeColumns = [
  ...(heap.compares
    ? [
        { title: "Retained grew", index: 5, text: (/** @type {number} */ value) => (value > 0 ? "+" : "") + sizeText(value) },
        { title: "Size grew", index: 4, text: (/** @type {number} */ value) => (value > 0 ? "+" : "") + sizeText(value) },
        { title: "Count grew", index: 3, text: (/** @type {number} */ value) => (value > 0 ? "+" : "") + value },
      ]
    : []),
  { title: "Retained", index: 2, text: sizeText },
  { title: "Size", index: 1, text: sizeText },
  { title: "Count", index: 0, text: String },
];

/** @param {TypeRow} type */
function typeView([name, figures, paths]) {
  const details = element("details", "", element("summary", "", heap.names[name]));
  const none = element("p", "note", "Its paths did not fit the page. gctrace heap --why shows them.");
  details.addEventListener("toggle", () => details.append(...(paths.length ? paths.map(pathView) : [none])), { once: true });
  const cells = typeColumns.map(({ index, text }) => element("td", "number", text(figures[index] ?? 0)));
  return element("tr", "", ...cells, element("td", "name", details));
}

function typesView() {
  const search = element("input", "");
  const status = statusLine();
  const body = element("tbody", "");
  let order = { column: 0, sign: -1 };
  const headings = [...typeColumns.map(({ title }) => title), "Type"].map((title, column) => {
    const sort = () => {
      order = { column, sign: column === order.column ? -order.sign : column < typeColumns.length ? -1 : 1 };
      fill();
    };
    return element("th", column < typeColumns.length ? "number" : "", button(title, sort));
  });
  /** @type {(a: TypeRow, b: TypeRow) => number} */
  const compare = (a, b) => {
    const index = typeColumns[order.column]?.index;
    return order.sign * (index === undefined ? heap.names[a[0]].localeCompare(heap.names[b[0]]) : a[1][index] - b[1][index]);
  };
  /** @param {HTMLElement} more */
  const frame = (more) => element("tr", "", Object.assign(element("td", "", more), { colSpan: headings.length }));
  function fill() {
    const words = search.value.toLowerCase().split(/\s+/);
    const types = heap.types.filter(([name]) => words.every((word) => heap.names[name].toLowerCase().includes(word))).sort(compare);
    const left = heap.type_count - heap.types.length;
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", i !== order.column ? "none" : order.sign > 0 ? "ascending" : "descending"));
    status.textContent = `${types.length} of ${heap.types.length} types${left ? `; ${left} smaller ones are left out` : ""}. Open one for its paths.`;
    body.replaceChildren();
    addRows(body, types, typeView, frame);
  }
  search.type = "search";
  search.addEventListener("input", fill);
  fill();
  const table = element("table", "", element("thead", "", element("tr", "", ...headings)), body);
  return [labelled("Search", search), status, element("div", "types wide", table)];
}

const [title, ...totals] = heap.totals.trimEnd().split("\n");
pageMain.append(
  element("h1", "", title),
  element("pre", "", totals.join("\n")),
  element("h2", "", "Diagnosis"),
  heap.suspects.length
    ? element("div", "cards suspects", ...heap.suspects.map(([[, headline], ...lines]) => card(headline, "", lines)))
    : element("p", "", heap.no_suspect),
  element("h2", "", "What retains what"),
  element("p", "note", "Each row would be freed with the one above it. Objects of one type are taken together."),
  treeView(),
  element("h2", "", "Types"),
  ...typesView(),
);
