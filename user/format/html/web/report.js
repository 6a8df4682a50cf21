// The page of a report, or of an account of memory: the diagnosis, one timeline, and the tables.
"use strict";
/* global element, button, labelled, dropDown, statusLine, card, pageData, pageMain, sectionsView, Clock, Timeline, Collections, gcTable */

/**
 * @typedef {{title: string, evidence: string, is_of_memory: boolean, details: string[][]}} Finding
 * @typedef {{names: string[], rows: number[][]}} Memory A row has a sample's time, the limit or 0, and the bytes of each name.
 * @typedef {{header: string, totals: string, losses: string, complete: boolean, period: Period, findings: Finding[], sections: Section[],
 *            columns: Column[], only_memory: boolean, memory: Memory, gcs: number, least_pause: string | null}} ReportHead
 * @typedef {{head: ReportHead} & Rows} ProcessData
 */

/** @type {(series: Series[], count: number) => Series[]} Those that have a value above 0 at any mark. */
function withValues(series, count) {
  return series.filter(({ value }) => {
    for (let index = 0; index < count; index++) if (value(index) > 0) return true;
    return false;
  });
}

/** @type {(memory: Memory, clock: Clock) => Chart} */
function memoryChart({ names, rows }, clock) {
  /** @type {(part: number, index: number) => number} */
  const megabytes = (part, index) => rows[index][2 + part] / 1e6;
  // A part that would be thinner than a line is in the tip and the tables.
  const most = Math.max(...rows.map((row) => row.slice(2).reduce((sum, bytes) => sum + bytes))) / 1e6;
  /** @type {Series[]} */
  const parts = names.flatMap((name, part) => (rows.some((_, index) => megabytes(part, index) > most / 400)
    ? [{ name, color: name, style: "area", value: (index) => names.slice(0, part + 1).reduce((sum, _, below) => sum + megabytes(below, index), 0) }]
    : []));
  const limit = withValues([{ name: "limit", color: "limit", style: "line", value: (index) => rows[index][1] / 1e6 || -1 }], rows.length);
  const text = (/** @type {number} */ index) => `${clock.text(rows[index][0])}: ${
    names.flatMap((name, part) => (megabytes(part, index) >= 0.05 ? [`${name} ${megabytes(part, index).toFixed(1)} MB`] : [])).join(", ")}`;
  return { title: "Memory (MB)", marks: { times: rows.map(([time]) => time), text }, series: () => [...parts, ...limit], height: 240 };
}

/** @type {(gcs: Collections, marks: Marks, timeline: Timeline) => Chart} */
function pauseChart(gcs, marks, timeline) {
  /** @type {(names: string[], title: string) => Series[]} */
  const split = (names, title) => {
    const kind = gcs.reader(title);
    /** @type {(number: number) => Series["value"]} */
    const pauseOf = (number) => (index) => (gcs.wanted[index] && kind(index) === number ? Math.max(gcs.pause(index), 1e-4) : -1);
    return withValues(names.map((name, number) => ({ name, color: name, style: "bars", value: pauseOf(number) })), gcs.count);
  };
  const causes = gcs.columns[gcs.column("Cause")]?.words;
  /** @type {Series[]} */
  const others = [{ name: "not in the filter", color: "others", style: "bars", value: (index) => (gcs.wanted[index] ? -1 : gcs.pause(index)) }];
  let byCause = Boolean(causes);
  const choice = dropDown(["cause", "generation"], (index) => {
    byCause = !index;
    timeline.redraw();
  });
  const series = () => [
    ...(causes && byCause ? split(causes, "Cause") : split(["gen0", "gen1", "gen2"], "Gen")),
    ...(gcs.isFiltered ? withValues(others, gcs.count) : []),
  ];
  return { title: "Pauses (ms)", marks, series, height: 180, controls: causes ? [labelled("by", choice)] : [] };
}

/** @type {(title: string, gcs: Collections, marks: Marks, lines: string[][]) => Chart} Each line is its name and its column. */
function lineChart(title, gcs, marks, lines) {
  /** @type {Series[]} */
  const all = lines.map(([name, column]) => ({ name, color: name.replace(" ", "-"), style: "line", value: gcs.reader(column) }));
  const series = withValues(all, gcs.count);
  return { title, marks, series: () => series, height: title.startsWith("Heap") ? 150 : 100 };
}

/** The GCs in view and in the filter, counted by the length of their pauses. */
function distribution(/** @type {Collections} */ gcs, /** @type {Timeline} */ timeline) {
  const limits = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, Infinity];
  const table = element("table", "distribution");
  const headings = element("tr", "", element("th", "", "Pause"), Object.assign(element("th", "", "GCs"), { colSpan: 2 }));
  timeline.views.push(() => {
    const counts = limits.map(() => 0);
    for (let index = 0; index < gcs.count; index++) {
      let bin = 0;
      while (gcs.pause(index) >= limits[bin]) bin++;
      if (gcs.wanted[index] && gcs.times[index] >= timeline.from && gcs.times[index] <= timeline.to) counts[bin]++;
    }
    table.replaceChildren(headings, ...counts.flatMap((count, bin) => {
      const bar = element("span", "bar");
      bar.style.width = `${Math.max(1, (150 * count) / Math.max(...counts))}px`;
      const span = bin === limits.length - 1 ? `from ${limits[bin - 1]} ms` : `${limits[bin - 1] ?? 0} to ${limits[bin]} ms`;
      return count ? [element("tr", "", element("td", "", span), element("td", "number", String(count)), element("td", "", bar))] : [];
    }));
  });
  return element("div", "", element("h2", "", "GCs by pause"), table);
}

/** What the page has of a process's GCs, and the ways from the diagnosis to them. */
class GcViews {
  /**
   * @param {Collections} gcs
   * @param {Timeline} timeline
   * @param {Finding[]} findings
   */
  constructor(gcs, timeline, findings) {
    this.gcs = gcs;
    this.timeline = timeline;
    this.longest = gcs.longestBetween(-Infinity, Infinity);
    /** @type {Marks} */
    this.marks = { times: gcs.times, text: (index) => gcs.line(index), weight: gcs.pause, has: (index) => Boolean(gcs.wanted[index]) };
    this.marks.chosen = this.longest;
    this.counts = findings.map((_, finding) => gcs.times.reduce((sum, _time, index) => sum + Number(gcs.isOf(index, finding)), 0));
    this.choices = [-1, ...findings.keys()].filter((finding) => finding < 0 || this.counts[finding]);
    this.finding = dropDown(this.choices.map((finding) => findings[finding]?.title ?? "any"), () => this.applyFilter());
    this.words = Object.assign(element("input", "filter"), { type: "search", size: 28, placeholder: "gen2 >10ms cpu-quota 14:03" });
    this.words.addEventListener("input", () => this.applyFilter());
    this.pauses = timeline.add(pauseChart(gcs, this.marks, timeline));
    this.chosen = statusLine("chosen-gc");
    timeline.views.push(() => this.describeChosen());
    timeline.clearFilter = () => this.filterBy(-1);
  }

  applyFilter() {
    this.gcs.filter(this.words.value, this.choices[this.finding.selectedIndex]);
    this.timeline.redraw();
  }

  describeChosen() {
    const { gcs } = this;
    const index = this.marks.chosen ?? this.longest;
    if (index < 0) return this.chosen.replaceChildren("No GC paused the program at that time.");
    const headline = `GC ${gcs.cell(index, "GC")} paused for ${gcs.cell(index, "Pause")} ms at ${gcs.clock.fullText(gcs.times[index])}.`;
    const what = `It was a ${gcs.cell(index, "Kind")} GC of gen${gcs.cell(index, "Gen")}, for the reason ${gcs.cell(index, "Reason")}.`;
    if (this.chosen.firstChild?.textContent !== headline) this.chosen.replaceChildren(element("b", "", headline), ` ${gcs.why(index)}. ${what}`);
  }

  /** @type {(from: number, to: number) => void} */
  chooseLongest(from, to) {
    const index = this.gcs.longestBetween(from, to);
    this.marks.chosen = index;
    if (index >= 0) this.timeline.choose(this.marks, index);
    else this.timeline.redraw();
  }

  /** @param {number} finding Or -1 for all GCs. */
  filterBy(finding) {
    this.words.value = "";
    this.finding.selectedIndex = this.choices.indexOf(finding);
    this.gcs.filter("", finding);
  }

  /** @param {number} finding */
  show(finding) {
    this.filterBy(finding);
    this.timeline.zoom();
    this.chooseLongest(-Infinity, Infinity);
    focusChart(this.pauses);
  }

  longestCard() {
    const { gcs, longest } = this;
    const node = card(`The longest pause took ${gcs.cell(longest, "Pause")} ms`, "", [], button("Show this GC", () => this.show(-1)));
    const describe = () =>
      (node.children[1].textContent = `GC ${gcs.cell(longest, "GC")}, at ${gcs.clock.fullText(gcs.times[longest])}. ${gcs.why(longest)}.`);
    gcs.clock.views.push(describe);
    describe();
    return node;
  }
}

/** @param {HTMLElement} view */
function focusChart(view) {
  view.closest(".timeline")?.scrollIntoView();
  /** @type {HTMLElement} */ (view.querySelector(".chart")).focus();
}

/** @param {ProcessData} data */
function showProcess(data) {
  const { head } = data;
  const clock = new Clock(head.period);
  const gcs = new Collections(head.columns, data, clock);
  const timeline = new Timeline(clock, Math.min(0, head.memory.rows[0]?.[0] ?? 0), head.period.length);
  const views = gcs.count ? new GcViews(gcs, timeline, head.findings) : null;
  const memory = head.memory.rows.length ? timeline.add(memoryChart(head.memory, clock)) : null;
  const details = views && !head.only_memory ? views : null;
  const cards = head.findings.map(({ title, evidence, is_of_memory: isOfMemory, details: facts }, finding) => {
    const count = details?.counts[finding];
    const toMemory = isOfMemory && memory ? button("Show the memory", () => focusChart(memory)) : undefined;
    return card(title, evidence, facts, count ? button(count > 1 ? `Show its ${count} GCs` : "Show its GC", () => details.show(finding)) : toMemory);
  });
  const heap = [["committed", "Commit"], ["before GC", "Peak"], ["after GC", "After"], ["gen2", "Gen2"]];
  const leftOut = `The charts and the table leave out the ${head.gcs - gcs.count} of ${head.gcs} GCs that paused for less than ${head.least_pause}.`;
  const [title, ...lacks] = head.header.trim().split("\n");
  const sections = sectionsView(head.sections);
  if (details) sections.prepend(distribution(gcs, timeline));
  pageMain.append(element("section", "",
    element("h1", "", title),
    clock.view(),
    ...lacks.map((lack) => element("p", "alarm", lack)),
    ...(head.complete ? [] : [element("pre", "alarm", head.losses.trimEnd())]),
    ...(head.least_pause ? [element("p", "alarm left-out", `${leftOut} The findings and the totals have them all.`)] : []),
    element("h2", "", "Diagnosis"),
    element("div", "cards", ...cards, ...(details ? [details.longestCard()] : [])),
    ...(views || memory ? [element("div", "timeline",
      element("h2", "", "Timeline"),
      timeline.toolbar((from, to) => views?.chooseLongest(from, to)),
      ...(details ? [details.pauses, details.chosen] : []),
      ...(memory ? [memory] : []),
      ...(views && !details ? [views.pauses, views.chosen] : []),
      ...(details ? [
        timeline.add(lineChart("Heap (MB)", gcs, details.marks, heap)),
        timeline.add(lineChart("Handles and sync blocks", gcs, details.marks, [["handles", "Handles"], ["sync blocks", "Sync blocks"]])),
        gcTable(gcs, timeline, details.marks, [labelled("Filter", details.words), labelled("Finding", details.finding)]),
      ] : []))] : []),
    ...(head.only_memory ? [] : [element("h2", "", "Summary"), element("pre", "", (head.totals + head.losses).trim())]),
    sections));
  return timeline;
}

// Only once all is in place do the charts have their final width.
/** @type {ProcessData[]} */ (pageData()).map(showProcess).forEach((timeline) => timeline.redraw());
