// What the pages share. Text from a trace only ever reaches the document as a text node or on a canvas.
"use strict";
/* exported element, button, labelled, dropDown, statusLine, card, pageData, pageMain, themeColor, onRedraw, showTip, hideTip */
/* exported sizeText, sectionsView */

/** @typedef {{title: string, headings: string[], rows: string[][], note: string | null}} Section */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/**
 * @param {string} text
 * @param {() => void} action
 */
function button(text, action) {
  const node = element("button", "", text);
  node.addEventListener("click", action);
  return node;
}

/** @type {(text: string, control: HTMLElement) => HTMLElement} */
function labelled(text, control) {
  return element("label", "", `${text} `, control);
}

/** @type {(choices: string[], choose: (index: number) => void) => HTMLSelectElement} */
function dropDown(choices, choose) {
  const select = element("select", "", ...choices.map((choice) => element("option", "", choice)));
  select.addEventListener("change", () => choose(select.selectedIndex));
  return select;
}

/** A screen reader says what is put into it. */
function statusLine(className = "note status") {
  const line = element("p", className);
  line.setAttribute("role", "status");
  return line;
}

/**
 * One part of the diagnosis. A click anywhere on it does what its button does, unless it has selected text.
 * @param {string} title
 * @param {string} text
 * @param {string[][]} details Pairs of a label and a text.
 * @param {HTMLButtonElement} [action]
 */
function card(title, text, details, action) {
  const facts = details.flatMap(([label, fact]) => [...(label ? [element("dt", "", label)] : []), element("dd", "", fact)]);
  const node = element("div", "card", element("h3", "", title), element("p", "", text), ...(facts.length ? [element("dl", "", ...facts)] : []));
  if (!action) return node;
  node.append(action);
  node.addEventListener("click", (event) => event.target === action || String(getSelection()) || action.click());
  return node;
}

/** @returns {unknown[]} */
function pageData() {
  return Array.from(document.querySelectorAll("script.data"), (node) => JSON.parse(node.textContent ?? ""));
}

const pageMain = document.body.appendChild(element("main", ""));

/** @param {string} name */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {() => void} draw For a canvas, whose size and colours no style sheet changes. */
function onRedraw(draw) {
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

const tip = pageMain.appendChild(element("div", "tip"));
tip.hidden = true;

function hideTip() {
  tip.hidden = true;
}

/**
 * Shows the text beside a point of the window, on whichever side has the room.
 * @type {(x: number, y: number, text: string) => void}
 */
function showTip(x, y, text) {
  const { clientWidth, clientHeight } = document.documentElement;
  tip.textContent = text;
  tip.hidden = !text;
  tip.style.left = tip.style.top = "0";
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(0, Math.min(x + 12, clientWidth - width - 4))}px`;
  tip.style.top = `${Math.max(0, Math.min(y + 16 + height < clientHeight ? y + 16 : y - 8 - height, clientHeight - height))}px`;
}

/** @param {number} bytes */
function sizeText(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, Math.abs(bytes) * 1.0005)) / 3));
  return `${power ? (bytes / 1000 ** power).toPrecision(3) : bytes} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {Section} section */
function sectionView(section) {
  const classes = section.headings.map((_, i) => (section.rows.every((row) => /^([+-]?\d|-$|unknown$)/.test(row[i])) ? "number" : ""));
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => element(cell ? tag : "td", classes[i], cell)));
  const frame = element("div", "wide", element("table", "", line("th", section.headings), ...section.rows.map((row) => line("td", row))));
  // The keyboard needs a stop at a table only if it must be scrolled.
  new ResizeObserver(() => (frame.tabIndex = frame.scrollWidth > frame.clientWidth ? 0 : -1)).observe(frame);
  return element("div", "", element("h2", "", section.title), frame, element("p", "note", section.note ?? ""));
}

/** @param {Section[]} sections */
function sectionsView(sections) {
  return element("div", "sections", ...sections.filter((section) => section.rows.length).map(sectionView));
}
