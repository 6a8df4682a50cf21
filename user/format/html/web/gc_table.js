// The table of GCs. It has only the rows in view, so that the page stays quick however many GCs there are.
"use strict";
/* global element, button, statusLine */
/* exported gcTable */

const ROW_HEIGHT = 26;
const ROWS_IN_VIEW = 15;
const MAX_SCROLL_HEIGHT = 8e6; // browsers cap an element's height

/**
 * @param {Collections} gcs
 * @param {Timeline} timeline
 * @param {Marks} marks
 * @param {HTMLElement[]} controls
 */
function gcTable(gcs, timeline, marks, controls) {
  const first = [...["GC", "Time", "Gen", "Pause"].map((title) => gcs.column(title)), gcs.causeColumn];
  const next = ["Kind", "Reason", "Why this gen", "Most work", "After", "Promoted"].map((title) => gcs.column(title));
  const all = Object.assign(element("input", ""), { type: "checkbox" });
  const [head, body, status] = [element("tr", ""), element("tbody", ""), statusLine()];
  const extent = element("div", "", element("table", "gcs", element("thead", "", head), body));
  const scroller = element("div", "scroller", extent);
  const classOf = (/** @type {number} */ column) => (gcs.columns[column].words ? "" : "number");
  let columns = first;
  let sorted = Uint32Array.from({ length: gcs.count }, (_, index) => index);
  let shown = sorted;
  let sort = { column: gcs.timeColumn, direction: 1 };
  let top = 0;
  let revealed = marks.chosen;

  const lastTop = () => Math.max(0, shown.length - ROWS_IN_VIEW);
  const scrollRange = () => Math.max(1, scroller.scrollHeight - scroller.clientHeight);

  function drawRows() {
    body.replaceChildren(...Array.from(shown.subarray(top, top + ROWS_IN_VIEW), (index) => {
      const cells = columns.map((column) => element("td", classOf(column), gcs.text(index, column)));
      const row = element("tr", index === marks.chosen ? "chosen" : "", ...cells);
      row.addEventListener("click", () => String(getSelection()) || timeline.choose(marks, index));
      return row;
    }));
  }

  /** @param {number} row */
  function scrollTo(row) {
    top = Math.max(0, Math.min(row, lastTop()));
    scroller.scrollTop = (top / Math.max(1, lastTop())) * scrollRange();
    drawRows();
  }

  function update() {
    const before = shown.length;
    shown = sorted.filter((index) => gcs.wanted[index] && gcs.times[index] >= timeline.from && gcs.times[index] <= timeline.to);
    const place = revealed === marks.chosen && before === shown.length ? -1 : shown.indexOf(marks.chosen ?? -1);
    status.textContent = shown.length === gcs.count ? `${gcs.count} GCs` : `${shown.length} of ${gcs.count} GCs`;
    extent.style.height = `${Math.min(MAX_SCROLL_HEIGHT, (shown.length + 1) * ROW_HEIGHT + (lastTop() ? ROW_HEIGHT : 0))}px`;
    revealed = marks.chosen;
    scrollTo(place < 0 ? (before === shown.length ? top : 0) : Math.max(Math.min(top, place), place - ROWS_IN_VIEW + 1));
  }

  function markSorted() {
    const order = sort.direction > 0 ? "ascending" : "descending";
    [...head.children].forEach((heading, i) => heading.setAttribute("aria-sort", columns[i] === sort.column ? order : "none"));
  }

  /** @param {number} column */
  function sortBy(column) {
    const { words } = gcs.columns[column];
    const ranks = words?.map((word) => [...words].sort().indexOf(word));
    const keys = Float64Array.from(gcs.times, (_, index) => ranks?.[gcs.raw(index, column)] ?? gcs.raw(index, column));
    sort = { column, direction: column === sort.column ? -sort.direction : words ? 1 : -1 };
    sorted = sorted.slice().sort((a, b) => sort.direction * (keys[a] - keys[b]) || a - b);
    top = 0;
    markSorted();
    update();
  }

  function chooseColumns() {
    columns = [...new Set([...first, ...next, ...(all.checked ? gcs.columns.keys() : [])])];
    head.replaceChildren(...columns.map((column) =>
      element("th", classOf(column), button(`${gcs.columns[column].title} ${gcs.columns[column].unit}`.trim(), () => sortBy(column)))));
    markSorted();
    drawRows();
  }

  scroller.tabIndex = 0;
  scroller.setAttribute("role", "group");
  scroller.setAttribute("aria-label", "Each GC. The arrow keys choose one");
  scroller.style.height = `${(Math.min(ROWS_IN_VIEW, gcs.count) + 1) * ROW_HEIGHT + 20}px`;
  scroller.addEventListener("scroll", () => {
    const row = Math.round(Math.min(1, scroller.scrollTop / scrollRange()) * lastTop());
    if (row === top) return;
    top = row;
    drawRows();
  });
  scroller.addEventListener("keydown", (event) => {
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -ROWS_IN_VIEW, PageDown: ROWS_IN_VIEW, Home: -Infinity, End: Infinity };
    const step = new Map(Object.entries(steps)).get(event.key);
    const place = shown.indexOf(marks.chosen ?? -1);
    if (!step || !shown.length) return;
    event.preventDefault();
    const from = place >= top && place < top + ROWS_IN_VIEW ? place : top - Math.sign(step);
    timeline.choose(marks, shown[Math.max(0, Math.min(shown.length - 1, from + step))]);
  });
  all.addEventListener("change", chooseColumns);
  chooseColumns();
  timeline.views.push(update);
  return element("div", "", element("h2", "", "Each GC"),
    element("div", "toolbar", ...controls, element("label", "", all, " All columns"), status), scroller);
}
