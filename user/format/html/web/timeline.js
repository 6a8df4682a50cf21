// Charts that share one span of time, which the mouse and the keyboard zoom and move. dygraphs draws them, from one point for every two
// pixels, so that they stay quick however many marks there are.
"use strict";
/* global element, button, labelled, statusLine, themeColor, onRedraw, showTip, hideTip */
/* exported Timeline */

/**
 * @typedef {import("dygraphs").default} Graph
 * @typedef {import("dygraphs").dygraphs.Options} GraphOptions
 * @typedef {import("dygraphs").dygraphs.Point & {canvasx: number, canvasy: number}} GraphPoint
 * @typedef {object} Marks What a chart is of, such as GCs or samples.
 * @property {ArrayLike<number>} times In order.
 * @property {(index: number) => string} text
 * @property {(index: number) => number} [weight] Of those under the pointer the heaviest come first. Without it the nearest is taken.
 * @property {(index: number) => boolean} [has] Whether the keyboard stops at it.
 * @property {(index: number) => void} [choose]
 * @property {number} [chosen]
 * @typedef {{name: string, color: string, style: "bars" | "line" | "area", value: (index: number) => number}} Series A negative value is left out.
 * @typedef {{title: string, marks: Marks, series: () => Series[], height?: number, controls?: HTMLElement[]}} Chart
 */

/** @type {typeof import("dygraphs").default} */
const LibraryGraph = Reflect.get(window, "Dygraph");
const SHORTEST_SPAN = 4;
const AXIS_WIDTH = 44;
const REACH_PIXELS = 5;
const MARKS_IN_A_TIP = 4;

/** @type {(times: ArrayLike<number>, time: number) => number} */
function firstFrom(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The longer bars are drawn first, so that a shorter one at the same time shows.
 * @param {{seriesIndex: number, allSeriesPoints: GraphPoint[][], dygraph: Graph, drawingContext: CanvasRenderingContext2D}} plot
 */
function plotBars({ seriesIndex, allSeriesPoints, dygraph, drawingContext: pen }) {
  if (seriesIndex) return;
  const base = dygraph.toDomYCoord(0);
  const bars = allSeriesPoints.flatMap((points, series) => points.filter(({ yval }) => yval !== null).map((point) => ({ point, series })));
  const width = bars.length < 50 ? 4 : 2;
  for (const { point, series } of bars.sort((a, b) => Number(b.point.yval) - Number(a.point.yval))) {
    const height = Math.max(2, base - point.canvasy);
    pen.fillStyle = dygraph.getColors()[series];
    pen.fillRect(point.canvasx - width / 2, base - height, width, height);
  }
}

class Timeline {
  /**
   * @param {Clock} clock
   * @param {number} first
   * @param {number} last
   */
  constructor(clock, first, last) {
    this.clock = clock;
    this.from = this.first = first;
    this.to = this.last = Math.max(last, first + SHORTEST_SPAN);
    /** @type {(() => void)[]} */
    this.views = [];
    /** @type {((span: number[] | null) => void)[]} */
    this.bands = [];
    this.label = statusLine("range");
    this.clearFilter = () => {};
    clock.views.push(() => this.redraw());
    onRedraw(() => this.redraw());
  }

  redraw() {
    this.showSpan(null);
    this.views.forEach((view) => view());
  }

  /** A span that runs past an end is moved back within the trace. */
  zoom(from = this.first, to = this.last) {
    const length = Math.min(Math.max(to - from, SHORTEST_SPAN), this.last - this.first);
    this.from = Math.max(this.first, Math.min(from, this.last - length));
    this.to = this.from + length;
    this.redraw();
  }

  reset() {
    this.clearFilter();
    this.zoom();
  }

  /** @type {(factor: number, around?: number) => void} */
  scale(factor, around = NaN) {
    const middle = around >= this.from && around <= this.to ? around : (this.from + this.to) / 2;
    this.zoom(middle - ((this.to - this.from) * factor) / 2, middle + ((this.to - this.from) * factor) / 2);
  }

  /** @param {number} share Of the span, later if positive. */
  move(share) {
    this.zoom(this.from + (this.to - this.from) * share, this.to + (this.to - this.from) * share);
  }

  /** @param {number} time */
  reveal(time) {
    if (time < this.from || time > this.to) this.zoom(time - (this.to - this.from) / 2, time + (this.to - this.from) / 2);
    else this.redraw();
  }

  /** @param {number[] | null} span That is being dragged over, or null for the one that is shown. */
  showSpan(span) {
    const [from, to] = span ?? [this.from, this.to];
    this.label.textContent = `${span ? "Zoom to" : "Showing"} ${this.clock.text(from)} to ${this.clock.text(to)}`;
    this.bands.forEach((band) => band(span));
  }

  /** @param {(from: number, to: number) => void} [arrived] Told of the span that the reader has gone to. */
  toolbar(arrived) {
    const time = Object.assign(element("input", "time"), { size: 12, placeholder: this.clock.text(this.last / 2).slice(0, 8) });
    const form = element("form", "", labelled("Go to", time), " ", element("button", "", "Go"));
    form.addEventListener("submit", (event) => {
      const span = this.clock.parse(time.value, this.first);
      event.preventDefault();
      if (!span) {
        this.label.textContent = "Give a time such as 14:03 or 14:03:05, or seconds from the start.";
      } else if (span[1] <= this.first || span[0] > this.last) {
        this.label.textContent = `The trace runs only from ${this.clock.fullText(this.first)} to ${this.clock.fullText(this.last)}.`;
      } else {
        this.clearFilter();
        this.zoom(Math.max(span[0], this.first), Math.min(span[1], this.last));
        arrived?.(span[0], span[1]);
      }
    });
    const buttons = element("span", "buttons", button("Zoom in", () => this.scale(0.5)), button("Zoom out", () => this.scale(2)),
      button("Earlier", () => this.move(-0.5)), button("Later", () => this.move(0.5)), button("Reset", () => this.reset()));
    return element("div", "", element("div", "toolbar", form, buttons, this.label),
      element("p", "note", "Drag across a chart to zoom. On a chart, the arrow keys step, + and - zoom, Shift and an arrow move, and 0 resets."));
  }

  /**
   * For each two pixels, the time and the highest value of each series. Lines also get the marks just beyond each edge.
   * @type {(marks: Marks, series: Series[], pixels: number) => (number | null)[][]}
   */
  rows({ times }, series, pixels) {
    const beyond = series.some(({ style }) => style === "bars") ? 0 : 1;
    const end = Math.min(times.length, firstFrom(times, this.to + 1e-6) + beyond);
    /** @type {(number | null)[][]} */
    const rows = [];
    let column = NaN;
    for (let index = Math.max(0, firstFrom(times, this.from) - beyond); index < end; index++) {
      const here = Math.floor((((times[index] - this.from) / (this.to - this.from)) * pixels) / 2);
      if (here !== column) rows.push([times[index], ...series.map(() => null)]);
      column = here;
      const row = rows[rows.length - 1];
      for (let i = 0; i < series.length; i++) {
        const value = series[i].value(index);
        if (value >= 0 && value >= (row[i + 1] ?? 0)) row[i + 1] = value;
      }
    }
    // The last sample holds until the end, since growth would have brought another. A single one has the whole width.
    if (series[0]?.style === "area" && rows.length) {
      if (times.length === 1) rows[0][0] = this.first;
      if (end === times.length) rows.push([Math.max(this.last, times[end - 1]) + 1, ...rows[rows.length - 1].slice(1)]);
    }
    return rows.length ? rows : [[this.from, ...series.map(() => null)]];
  }

  /** @type {(chart: Chart, series: Series[], pixels: number) => GraphOptions} */
  options({ marks }, series, pixels) {
    const rows = this.rows(marks, series, pixels);
    const top = rows.reduce((most, row) => Math.max(most, ...row.slice(1).map(Number)), 0);
    return {
      file: /** @type {number[][]} */ (series.length ? rows : [[this.from, null]]),
      labels: ["time", ...(series.length ? series.map(({ name }) => name) : ["none"])],
      colors: series.length ? series.map(({ color }) => themeColor(color)) : [themeColor("line")],
      series: Object.fromEntries(series.map(({ name, style }) => [name, { fillGraph: style === "area", strokeWidth: style === "area" ? 0 : 2 }])),
      ...(series[0]?.style === "bars" ? { plotter: plotBars } : { drawPoints: series[0]?.style === "line" && rows.length < 50, pointSize: 2 }),
      dateWindow: [this.from, this.to],
      valueRange: [0, top * 1.08 || 1],
      gridLineColor: themeColor("line"),
      axisLineColor: themeColor("faint"),
    };
  }

  /** @type {(marks: Marks, from: number, to: number) => number[]} */
  marksBetween({ times, weight }, from, to) {
    const start = firstFrom(times, from);
    if (weight) return Array.from({ length: firstFrom(times, to) - start }, (_, i) => start + i).sort((a, b) => weight(b) - weight(a));
    const distance = (/** @type {number} */ index) => Math.abs((times[index] ?? Infinity) - (from + to) / 2);
    const after = firstFrom(times, (from + to) / 2);
    return times.length ? [distance(after - 1) <= distance(after) ? after - 1 : after] : [];
  }

  /** @type {(marks: Marks, index: number) => void} */
  choose(marks, index) {
    marks.chosen = index;
    marks.choose?.(index);
    this.reveal(marks.times[index]);
  }

  /** @type {(marks: Marks, index: number, direction: number) => void} Chooses the first from there on that the keyboard stops at. */
  chooseFrom(marks, index, direction) {
    let at = index;
    while (at >= 0 && at < marks.times.length && marks.has && !marks.has(at)) at += direction;
    if (at >= 0 && at < marks.times.length) this.choose(marks, at);
  }

  /** @type {(marks: Marks, event: KeyboardEvent) => (() => void) | undefined} */
  actionOfKey(marks, { key, shiftKey }) {
    const chosen = marks.chosen ?? -1;
    const time = marks.times[chosen];
    const isInView = time >= this.from && time <= this.to;
    const direction = key === "ArrowLeft" ? -1 : 1;
    const step = () => (shiftKey ? this.move(direction / 4) : this.chooseFrom(marks,
      isInView ? chosen + direction : direction > 0 ? firstFrom(marks.times, this.from) : firstFrom(marks.times, this.to) - 1, direction));
    return new Map([
      ["ArrowLeft", step], ["ArrowRight", step],
      ["Home", () => this.chooseFrom(marks, 0, 1)], ["End", () => this.chooseFrom(marks, marks.times.length - 1, -1)],
      ["+", () => this.scale(0.5, time)], ["=", () => this.scale(0.5, time)], ["-", () => this.scale(2, time)],
      ["0", () => this.reset()], ["Escape", () => this.reset()],
    ]).get(key);
  }

  /** @type {(frame: HTMLElement, marks: Marks, graph: () => Graph) => void} */
  listen(frame, marks, graph) {
    const said = frame.appendChild(statusLine("unseen"));
    const timeAt = (/** @type {number} */ x) => Math.max(this.from, Math.min(this.to, graph().toDataXCoord(x - frame.getBoundingClientRect().x)));
    const under = (/** @type {number} */ x) => this.marksBetween(marks, timeAt(x - REACH_PIXELS), timeAt(x + REACH_PIXELS) + 1e-6);
    /** @type {number | null} */
    let pressedAt = null;
    const dragged = (/** @type {number} */ x) =>
      (pressedAt !== null && Math.abs(x - pressedAt) > REACH_PIXELS ? [timeAt(Math.min(x, pressedAt)), timeAt(Math.max(x, pressedAt))] : null);
    frame.addEventListener("pointerdown", (event) => {
      pressedAt = event.button ? null : event.clientX;
      frame.setPointerCapture(event.pointerId);
    });
    frame.addEventListener("pointermove", ({ clientX, clientY }) => {
      const span = dragged(clientX);
      const found = span ? [] : under(clientX);
      const more = found.length > MARKS_IN_A_TIP ? [`and ${found.length - MARKS_IN_A_TIP} more`] : [];
      if (pressedAt !== null) this.showSpan(span);
      showTip(clientX, clientY, span ? String(this.label.textContent) : [...found.slice(0, MARKS_IN_A_TIP).map(marks.text), ...more].join("\n"));
    });
    frame.addEventListener("pointerup", ({ clientX }) => {
      const span = dragged(clientX);
      const found = span || pressedAt === null ? [] : under(clientX);
      pressedAt = null;
      if (span) hideTip();
      if (span) this.zoom(span[0], span[1]);
      else if (found.length) this.choose(marks, found[(found.indexOf(marks.chosen ?? -1) + 1) % found.length]);
    });
    frame.addEventListener("pointercancel", () => this.showSpan((pressedAt = null)));
    frame.addEventListener("pointerleave", hideTip);
    frame.addEventListener("blur", hideTip);
    frame.addEventListener("keydown", (event) => {
      const action = event.ctrlKey || event.altKey || event.metaKey ? undefined : this.actionOfKey(marks, event);
      if (!action) return;
      event.preventDefault();
      action();
      const time = marks.times[marks.chosen ?? -1];
      const box = frame.getBoundingClientRect();
      said.textContent = time >= this.from && time <= this.to && event.key !== "Escape" ? marks.text(marks.chosen ?? 0) : "";
      showTip(box.x + graph().toDomXCoord(time), box.y, said.textContent);
    });
  }

  /** @param {Chart} chart */
  add(chart) {
    const [plot, band, cursor, legend] = [element("div", "plot"), element("div", "band"), element("div", "cursor"), element("p", "legends")];
    const frame = element("div", "chart", plot, band, cursor);
    /** @type {Graph | undefined} */
    let graph;
    /** @type {(node: HTMLElement, span: number[] | null) => void} */
    const place = (node, span) => {
      node.hidden = !span || !graph || !(span[0] >= this.from && span[1] <= this.to);
      if (!span || !graph || node.hidden) return;
      node.style.left = `${graph.toDomXCoord(span[0])}px`;
      node.style.width = `${graph.toDomXCoord(span[1]) - graph.toDomXCoord(span[0])}px`;
    };
    frame.tabIndex = 0;
    frame.setAttribute("role", "application");
    frame.setAttribute("aria-label", chart.title);
    plot.setAttribute("aria-hidden", "true");
    this.bands.push((span) => place(band, span));
    this.views.push(() => {
      const series = chart.series();
      const size = { width: frame.clientWidth, height: chart.height ?? 150 };
      const options = this.options(chart, series, size.width);
      const ticker = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ pixels) => this.clock.ticks(from, to, pixels / 110);
      graph ??= new LibraryGraph(plot, options.file ?? "", {
        ...options, ...size, interactionModel: {}, legend: "never", highlightCircleSize: 0, fillAlpha: 1, connectSeparatedPoints: true,
        xRangePad: 4, yRangePad: 0, rightGap: 4, axisLabelFontSize: 12, digitsAfterDecimal: 4,
        axes: { x: { ticker, axisLabelWidth: 90 }, y: { axisLabelWidth: AXIS_WIDTH, pixelsPerLabel: 28, maxNumberWidth: 9 } },
      });
      if (plot.clientWidth !== size.width) graph.resize(size.width, size.height);
      graph.updateOptions(options);
      place(cursor, [0, 0].map(() => chart.marks.times[chart.marks.chosen ?? -1]));
      legend.replaceChildren(...series.map(({ name, color }) => {
        const entry = element("span", "legend", name);
        entry.style.setProperty("--swatch", `var(--${color})`);
        return entry;
      }));
    });
    this.listen(frame, chart.marks, () => /** @type {Graph} */ (graph));
    return element("div", "", element("div", "toolbar", element("h3", "", chart.title), ...(chart.controls ?? []), legend), frame);
  }
}
