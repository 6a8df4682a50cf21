// The page of two traces side by side: what differs, both on one timeline from their starts, and the tables.
"use strict";
/* global element, card, pageData, pageMain, sectionsView, Clock, Timeline */

/**
 * @typedef {object} Trace
 * @property {{period: Period}} head
 * @property {number[][]} pauses Each is its time, its length in microseconds, and its GC's number.
 * @property {number[][]} samples Each is its time and the resident bytes.
 */

const SIDES = ["before", "after"];
const [tables, ...traces] = /** @type {[Section[], ...Trace[]]} */ (pageData());

function diagnosis() {
  const rows = tables.flatMap((section) => section.rows);
  const withVerdict = (/** @type {string} */ verdict) => rows.filter((row) => row[row.length - 1] === verdict)
    .map(([name, before, after, change]) => [name, `from ${before} to ${after}${change === verdict ? "" : ` (${change})`}`]);
  const findings = (tables.find(({ title }) => title === "Findings")?.rows ?? []).filter(([, before, after]) => before !== after);
  const groups = Object.entries({
    Worse: withVerdict("WORSE"),
    Better: withVerdict("BETTER"),
    "Findings that came or went": findings.map(([name, before]) => [name, before === "yes" ? "gone" : "new"]),
    "Changed settings": withVerdict("CHANGED"),
  }).filter(([, facts]) => facts.length);
  if (!groups.length) return [card("No difference", "Nothing differs by more than runs do, or there is too little to judge by.", [])];
  return groups.map(([title, facts]) => card(title, "", facts));
}

/** @type {(title: string, of: (trace: Trace) => number[][], divisor: number, describe: (point: number[]) => string) => Chart[]} */
function chartOf(title, of, divisor, describe) {
  const points = traces.flatMap((trace, side) => of(trace).map((point) => ({ side, point }))).sort((a, b) => a.point[0] - b.point[0]);
  const style = title.startsWith("Pauses") ? "bars" : "line";
  /** @type {Series[]} */
  const all = SIDES.map((name, side) =>
    ({ name, color: name, style, value: (index) => (points[index].side === side ? points[index].point[1] / divisor : -1) }));
  const series = all.filter((_, side) => of(traces[side]).length);
  const text = (/** @type {number} */ index) =>
    `${SIDES[points[index].side]}, at ${clock.text(points[index].point[0])}: ${describe(points[index].point)}`;
  const weight = style === "bars" ? (/** @type {number} */ index) => points[index].point[1] : undefined;
  return points.length ? [{ title, series: () => series, marks: { times: points.map(({ point }) => point[0]), text, weight } }] : [];
}

const clock = new Clock(traces[0].head.period, "elapsed");
const timeline = new Timeline(clock, 0, Math.max(...traces.map(({ head }) => head.period.length)));
pageMain.append(
  element("h1", "", document.title),
  element("p", "period", traces.map(({ head }, side) => `The trace ${SIDES[side]} began at ${new Clock(head.period).moment(0)}.`).join(" ")),
  element("h2", "", "Diagnosis"),
  element("div", "cards", ...diagnosis()),
  element("div", "timeline", element("h2", "", "Timeline"), timeline.toolbar(), ...[
    ...chartOf("Pauses (ms)", (trace) => trace.pauses, 1000, ([, length, number]) => `GC ${number}, ${(length / 1000).toFixed(3)} ms`),
    ...chartOf("Resident memory (MB)", (trace) => trace.samples, 1e6, ([, bytes]) => `${(bytes / 1e6).toFixed(1)} MB`),
  ].map((chart) => timeline.add(chart))),
  sectionsView(tables));
for (const row of document.querySelectorAll("tr")) {
  row.classList.toggle("significant", ["WORSE", "BETTER", "CHANGED"].includes(row.lastChild?.textContent ?? ""));
}
timeline.redraw();
