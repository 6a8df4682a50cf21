// What the pages share. Text from a trace only ever reaches the document as a text node or on a canvas.
"use strict";
/* exported element, pageData, themeColor, prepareCanvas, showTip, sectionView */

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

/** @returns {unknown[]} */
function pageData() {
  return Array.from(document.querySelectorAll("script.data"), (node) => JSON.parse(node.textContent ?? ""));
}

/** @param {string} name */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Clears a canvas, and scales it so that a unit is a CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return pen;
}

const tip = document.body.appendChild(element("div", "tip"));
tip.hidden = true;

/**
 * @param {MouseEvent} event
 * @param {string} text Empty to hide the tip.
 */
function showTip(event, text) {
  tip.textContent = text;
  tip.hidden = !text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

/** @param {Section} section */
function sectionView(section) {
  const classes = section.headings.map((_, i) => (section.rows.every((row) => /^([+-]?\d|-$|unknown$)/.test(row[i])) ? "number" : ""));
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => element(tag, classes[i], cell)));
  const table = element("table", "", line("th", section.headings), ...section.rows.map((row) => line("td", row)));
  return element("div", "", element("h2", "", section.title), table, element("p", "note", section.note ?? ""));
}
