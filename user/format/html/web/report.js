// Draws the GC report. The charts draw one mark a pixel and the table only the rows in view, so that the page
// stays quick however many GCs there are.
/* global element, pageData, themeColor, prepareCanvas, showTip, sectionView */

/**
 * @typedef {{title: string, unit: string, decimals: number, words: string[] | null}} Column
 * @typedef {{header: string, totals: string, losses: string, complete: boolean, findings: Finding[],
 *            sections: Section[], columns: Column[], only_memory: boolean, memory: Memory}} Head
 * @typedef {{title: string, evidence: string, details: string[][]}} Finding
 * @typedef {{names: string[], rows: number[][]}} Memory A row has a sample's time in milliseconds, the limit or 0,
 *     and the bytes of each name.
 * @typedef {{head: Head, values: number[]}} ProcessData The values are row by row, as whole numbers in units of
 *     the column's last decimal; -1 is unknown.
 * @typedef {{name: string, color: string, value: (row: number) => number}} Series A negative value is left out.
 */

const MARGIN = { left: 52, right: 8, top: 8, bottom: 20 };
const ROW_HEIGHT = 24;
const ROWS_IN_VIEW = 18;
const MAX_SCROLL_HEIGHT = 8e6; // browsers cap an element's height

/** The GCs of one process, and the span of time that the reader has zoomed into. */
class Collections {
  /** @param {ProcessData} data */
  constructor(data) {
    this.columns = data.head.columns;
    this.values = data.values;
    this.start = this.reader("Start");
    this.all = Array.from({ length: data.values.length / this.columns.length }, (_, row) => row);
    this.all.sort((a, b) => this.start(a) - this.start(b) || this.raw(a, 0) - this.raw(b, 0));
    this.rows = this.all;
    const sampled = data.head.memory.rows.map((row) => row[0] / 1000);
    this.first = Math.min(0, ...sampled);
    this.last = Math.max(0, ...sampled, ...this.all.slice(-1).map(this.start));
    this.from = 0;
    this.to = 1;
    /** @type {(() => void)[]} */
    this.views = [];
  }

  /** @type {(row: number, column: number) => number} */
  raw(row, column) {
    return this.values[row * this.columns.length + column];
  }

  /** @type {(title: string) => (row: number) => number} */
  reader(title) {
    const column = this.columns.findIndex((candidate) => candidate.title === title);
    const scale = 10 ** this.columns[column].decimals;
    return (row) => this.raw(row, column) / scale;
  }

  /** @type {(row: number, column: number) => string} */
  text(row, column) {
    const { words, decimals } = this.columns[column];
    const value = this.raw(row, column);
    return value < 0 ? "" : words ? words[value] : (value / 10 ** decimals).toFixed(decimals);
  }

  zoom(from = this.first, to = this.last + (this.last - this.first) * 0.01 + 0.001) {
    this.from = from;
    this.to = to;
    this.rows = this.all.filter((row) => this.start(row) >= from && this.start(row) <= to);
    this.redraw();
  }

  redraw() {
    this.views.forEach((view) => view());
  }
}

/** @type {(from: number, to: number, most: number) => number[]} */
function roundTicks(from, to, most) {
  const rough = (to - from) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(10)));
}

/**
 * Draws the axes, and returns what is needed to draw between them.
 * @param {HTMLCanvasElement} canvas
 * @param {{from: number, to: number, top: number, label: (x: number) => string, ticks?: number[]}} range
 */
function drawFrame(canvas, { from, to, top, label, ticks }) {
  const pen = prepareCanvas(canvas);
  const width = canvas.clientWidth - MARGIN.left - MARGIN.right;
  const base = canvas.clientHeight - MARGIN.bottom;
  const x = (/** @type {number} */ value) => MARGIN.left + ((value - from) / (to - from)) * width;
  const y = (/** @type {number} */ value) => base - (value / top) * (base - MARGIN.top);
  pen.textAlign = "right";
  for (const tick of roundTicks(0, top, 5)) {
    pen.fillStyle = themeColor("line");
    pen.fillRect(MARGIN.left, Math.round(y(tick)), width, 1);
    pen.fillStyle = themeColor("faint");
    pen.fillText(String(tick), MARGIN.left - 6, y(tick) + 4);
  }
  pen.textAlign = "center";
  for (const tick of ticks ?? roundTicks(from, to, width / 90)) pen.fillText(label(tick), x(tick), base + 15);
  return { pen, x, y, base, width };
}

/** @type {(title: string, series: {name: string, color: string}[], canvas: HTMLCanvasElement) => HTMLElement} */
function chartView(title, series, canvas) {
  const legends = series.map(({ name, color }) => {
    const legend = element("span", "legend", name);
    legend.style.setProperty("--swatch", `var(--${color})`);
    return legend;
  });
  return element("div", "", element("h2", "", title, ...legends), canvas);
}

/** @type {(gcs: Collections, canvas: HTMLCanvasElement, describe: (x: number) => string) => void} */
function makeZoomable(gcs, canvas, describe) {
  /** @type {number | null} */
  let pressedAt = null;
  const timeAt = (/** @type {number} */ x) =>
    gcs.from + ((x - MARGIN.left) / (canvas.clientWidth - MARGIN.left - MARGIN.right)) * (gcs.to - gcs.from);
  canvas.onpointerdown = (event) => {
    pressedAt = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) =>
    showTip(event, pressedAt === null ? describe(event.offsetX) : `${timeAt(pressedAt).toFixed(3)} s to ${timeAt(event.offsetX).toFixed(3)} s`);
  canvas.onpointerleave = (event) => showTip(event, "");
  canvas.onpointerup = (event) => {
    const [left, right] = [pressedAt ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    pressedAt = null;
    if (right - left > 4 && timeAt(right) - timeAt(left) > 0.002) gcs.zoom(timeAt(left), timeAt(right));
  };
  canvas.ondblclick = () => gcs.zoom();
}

/** @type {(gcs: Collections, title: string, series: Series[], asBars: boolean) => HTMLElement} */
function timeChart(gcs, title, series, asBars) {
  const canvas = element("canvas", "chart");
  /** @type {Map<number, number>[]} For each series, the row with the highest value in each column of pixels. */
  let highest = [];
  gcs.views.push(() => {
    const top = series.reduce((most, { value }) => gcs.rows.reduce((m, row) => Math.max(m, value(row)), most), 0.001) * 1.05;
    const { pen, x, y, base } = drawFrame(canvas, { from: gcs.from, to: gcs.to, top, label: (time) => `${time} s` });
    highest = series.map(({ value, color }) => {
      const pixels = new Map();
      for (const row of gcs.rows) {
        const pixel = Math.round(x(gcs.start(row)));
        if (value(row) >= 0 && !(value(pixels.get(pixel)) > value(row))) pixels.set(pixel, row);
      }
      pen.fillStyle = pen.strokeStyle = themeColor(color);
      pen.lineWidth = 1.5;
      pen.beginPath();
      for (const [pixel, row] of pixels) {
        pen.fillRect(pixel - 1, y(value(row)) - 1, 2, asBars ? base - y(value(row)) + 1 : 2);
        if (!asBars) pen.lineTo(pixel, y(value(row)));
      }
      pen.stroke();
      return pixels;
    });
  });
  makeZoomable(gcs, canvas, (x) => {
    const near = [0, 1, -1, 2, -2, 3, -3].flatMap((by) => highest.map((pixels) => pixels.get(Math.round(x) + by)));
    const row = near.find((candidate) => candidate !== undefined);
    if (row === undefined) return "";
    const last = gcs.columns.findIndex((column) => column.title === "Promoted");
    return gcs.columns.flatMap(({ title: name, unit }, i) =>
      (i <= last || name === "Cause" ? [`${name} ${gcs.text(row, i) || "?"} ${unit}`.trim()] : [])).join(", ");
  });
  return chartView(title, series, canvas);
}

/** @type {(gcs: Collections, memory: Memory) => HTMLElement} */
function memoryChart(gcs, { names, rows }) {
  const canvas = element("canvas", "chart memory");
  const generation = gcs.reader("Gen");
  /** @type {(row: number[], count: number) => number} The megabytes of the first parts. */
  const stacked = (row, count) => row.slice(2, 2 + count).reduce((sum, bytes) => sum + bytes, 0) / 1e6;
  const hasLimit = rows.some((row) => row[1]);
  // The last sample holds until the end, since growth would have brought another. A single one has the whole width.
  const [lastTime, ...last] = rows[rows.length - 1];
  const drawn = () => [
    ...(rows.length > 1 ? rows : [[gcs.from * 1000, ...last]]),
    [Math.max(lastTime, gcs.to * 1000), ...last],
  ];
  let timeAt = (/** @type {number} */ x) => x;
  gcs.views.push(() => {
    const top = Math.max(1, ...rows.map((row) => Math.max(stacked(row, names.length), row[1] / 1e6))) * 1.08;
    const { pen, x, y, base, width } = drawFrame(canvas, { from: gcs.from, to: gcs.to, top, label: (time) => `${time} s` });
    timeAt = (pixel) => gcs.from + ((pixel - MARGIN.left) / width) * (gcs.to - gcs.from);
    pen.beginPath();
    pen.rect(MARGIN.left, 0, width, base);
    pen.clip();
    for (let count = names.length; count > 0; count--) {
      pen.fillStyle = themeColor(names[count - 1]);
      pen.beginPath();
      pen.moveTo(x(drawn()[0][0] / 1000), base);
      for (const row of drawn()) pen.lineTo(x(row[0] / 1000), y(stacked(row, count)));
      pen.lineTo(x(drawn()[drawn().length - 1][0] / 1000), base);
      pen.fill();
    }
    pen.fillStyle = themeColor("ink");
    for (const row of gcs.rows) pen.fillRect(Math.round(x(gcs.start(row))), 0, 1, 4 + 4 * generation(row));
    pen.strokeStyle = themeColor("alarm");
    pen.lineWidth = 2;
    pen.beginPath();
    for (const row of drawn()) if (row[1]) pen.lineTo(x(row[0] / 1000), y(row[1] / 1e6));
    pen.stroke();
  });
  makeZoomable(gcs, canvas, (x) => {
    const distance = (/** @type {number[]} */ row) => Math.abs(row[0] / 1000 - timeAt(x));
    const row = rows.reduce((best, other) => (distance(other) < distance(best) ? other : best));
    const parts = names.flatMap((name, i) => (row[2 + i] >= 5e4 ? [`${name} ${(row[2 + i] / 1e6).toFixed(1)} MB`] : []));
    return `${(row[0] / 1000).toFixed(3)} s: ${parts.join(", ")}`;
  });
  const legends = [
    ...names.filter((_, i) => rows.some((row) => row[2 + i])).map((name) => ({ name, color: name })),
    ...(hasLimit ? [{ name: "limit", color: "alarm" }] : []),
    ...(gcs.all.length ? [{ name: "GCs, longer for an older generation", color: "ink" }] : []),
  ];
  return chartView("Memory (MB)", legends, canvas);
}

/** @type {(gcs: Collections, series: Series[]) => HTMLElement} */
function distributionChart(gcs, series) {
  const BINS_PER_DECADE = 8;
  const canvas = element("canvas", "chart");
  const pause = gcs.reader("Pause");
  const binOf = (/** @type {number} */ row) => Math.floor(Math.log10(Math.max(pause(row), 0.001)) * BINS_PER_DECADE);
  gcs.views.push(() => {
    /** @type {Map<number, number[]>} */
    const bins = new Map();
    for (const row of gcs.rows) {
      const counts = bins.get(binOf(row)) ?? series.map(() => 0);
      counts[series.findIndex(({ value }) => value(row) >= 0)]++;
      bins.set(binOf(row), counts);
    }
    const from = Math.floor(Math.min(0, ...bins.keys()) / BINS_PER_DECADE);
    const to = Math.floor(Math.max(0, ...bins.keys()) / BINS_PER_DECADE) + 1;
    const top = Math.max(5, ...Array.from(bins.values(), (counts) => counts.reduce((a, b) => a + b))) * 1.05;
    const ticks = Array.from({ length: to - from }, (_, i) => from + i);
    const { pen, x, y, width } = drawFrame(canvas, { from, to, top, ticks, label: (power) => `${Number(`1e${power}`)} ms` });
    for (const [bin, counts] of bins) {
      let below = 0;
      counts.forEach((count, i) => {
        pen.fillStyle = themeColor(series[i].color);
        pen.fillRect(x(bin / BINS_PER_DECADE), y(below + count), width / (to - from) / BINS_PER_DECADE - 1, y(below) - y(below + count));
        below += count;
      });
    }
  });
  return chartView("GCs by pause", [], canvas);
}

/** @param {Collections} gcs */
function gcTable(gcs) {
  const classOf = (/** @type {Column} */ column) => (column.words ? "" : "number");
  const headings = gcs.columns.map((column) => element("th", classOf(column), `${column.title} ${column.unit}`.trim()));
  const body = element("tbody", "");
  const extent = element("div", "", element("table", "gcs", element("thead", "", element("tr", "", ...headings)), body));
  const scroller = element("div", "scroller", extent);
  const title = element("h2", "");
  let order = gcs.rows;
  let sortColumn = 0;
  let direction = 1;

  function drawRows() {
    const progress = scroller.scrollTop / Math.max(1, scroller.scrollHeight - scroller.clientHeight);
    const first = Math.round(Math.min(1, progress) * Math.max(0, order.length - ROWS_IN_VIEW));
    const cells = (/** @type {number} */ row) => gcs.columns.map((column, i) => element("td", classOf(column), gcs.text(row, i)));
    body.replaceChildren(...order.slice(first, first + ROWS_IN_VIEW).map((row) => element("tr", "", ...cells(row))));
  }

  function sortRows() {
    const words = gcs.columns[sortColumn].words;
    const ranks = words?.map((word) => [...words].sort().indexOf(word));
    const key = (/** @type {number} */ row) => ranks?.[gcs.raw(row, sortColumn)] ?? gcs.raw(row, sortColumn);
    order = [...gcs.rows].sort((a, b) => direction * (key(a) - key(b)));
    headings.forEach((heading, i) => heading.setAttribute("aria-sort", i !== sortColumn ? "none" : direction > 0 ? "ascending" : "descending"));
    title.textContent = order.length === gcs.all.length ? `Each GC (${order.length})` : `Each GC (${order.length} of ${gcs.all.length})`;
    extent.style.height = `${Math.min(MAX_SCROLL_HEIGHT, (order.length + 1) * ROW_HEIGHT)}px`;
    scroller.scrollTop = 0;
    drawRows();
  }

  headings.forEach((heading, i) => {
    heading.tabIndex = 0;
    heading.onclick = () => {
      direction = i === sortColumn ? -direction : -1;
      sortColumn = i;
      sortRows();
    };
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  });
  scroller.onscroll = drawRows;
  gcs.views.push(sortRows);
  return element("div", "", title, scroller);
}

/** @type {(gcs: Collections, causes: string[]) => Series[]} */
function causeSeries(gcs, causes) {
  const [pause, cause] = [gcs.reader("Pause"), gcs.reader("Cause")];
  const colors = ["series0", "series2", "series1", "series4", "series5", "series6", "series3"];
  return causes.map((name, i) => ({ name, color: colors[i], value: (row) => (cause(row) === i ? pause(row) : -1) }));
}

/** @param {Collections} gcs */
function charts(gcs) {
  const [pause, generation] = [gcs.reader("Pause"), gcs.reader("Gen")];
  /** @type {Series[]} */
  const pauses = [0, 1, 2].map((gen) => ({ name: `gen${gen}`, color: `series${gen}`, value: (row) => (generation(row) === gen ? pause(row) : -1) }));
  const sizes = [
    { name: "committed", color: "series3", value: gcs.reader("Commit") },
    { name: "peak", color: "series1", value: gcs.reader("Peak") },
    { name: "after GC", color: "series0", value: gcs.reader("After") },
    { name: "gen2", color: "series2", value: gcs.reader("Gen2") },
  ];
  const counts = [
    { name: "handles", color: "series0", value: gcs.reader("Handles") },
    { name: "sync blocks", color: "series1", value: gcs.reader("Sync blocks") },
  ];
  const causes = gcs.columns.find((column) => column.title === "Cause")?.words;
  const byCause = causes ? [timeChart(gcs, "Pauses by cause (ms)", causeSeries(gcs, causes), true)] : [];
  return [
    element("div", "pair", timeChart(gcs, "Pauses (ms)", pauses, true), distributionChart(gcs, pauses)),
    ...byCause,
    element("div", "pair", timeChart(gcs, "Heap (MB)", sizes, false), timeChart(gcs, "In use", counts, false)),
    element("p", "note", "Drag across a chart to zoom the charts and the table; double-click to zoom out."),
    gcTable(gcs),
  ];
}

/** @param {ProcessData} data */
function showProcess(data) {
  const { header, totals, losses, complete, findings, sections, memory, only_memory: onlyMemory } = data.head;
  const gcs = new Collections(data);
  const cards = findings.map(({ title, evidence, details }) =>
    element("div", "", element("strong", "", title), element("p", "", evidence),
      ...details.map(([label, text]) => element("p", "note", `${label}: ${text}`))));
  document.body.append(element("section", "",
    element("h1", "", header),
    element("div", "cards", ...cards),
    ...(onlyMemory && complete ? [] : [element("pre", complete ? "" : "alarm", (totals + losses).trim())]),
    ...(memory.rows.length ? [memoryChart(gcs, memory)] : []),
    ...(gcs.all.length && !onlyMemory ? charts(gcs) : []),
    element("div", "sections", ...sections.filter((section) => section.rows.length).map(sectionView))));
  gcs.zoom();
  addEventListener("resize", () => gcs.redraw());
}

/** @type {ProcessData[]} */ (pageData()).forEach(showProcess);
