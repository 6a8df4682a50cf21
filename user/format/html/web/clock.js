// Times within a trace are milliseconds from its start. This shows and reads them by the clock that the reader has chosen.
"use strict";
/* global element, dropDown, labelled */
/* exported Clock */

/** @typedef {{start: number, length: number, steps: number[][]}} Period See json_period in html.c. */

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, ...[1, 2, 5, 10, 30, 60, 180, 360, 720].map((n) => n * MINUTE)];
const TIME_OF_DAY = /^(?:(\d{4}-\d\d-\d\d)[t\s]+)?(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,3})\d*)?)?\s*([ap]m)?\s*(z|utc|(?:utc)?[+-]\d\d:?\d\d)?$/i;

class Clock {
  /**
   * @param {Period} period
   * @param {"local" | "utc" | "elapsed"} mode
   */
  constructor(period, mode = "local") {
    this.period = period;
    this.mode = mode;
    /** @type {(() => void)[]} */
    this.views = [];
  }

  /** @param {number} time */
  unix(time) {
    return this.period.start + time + this.period.steps.reduce((lead, [from, ahead]) => (from <= time ? ahead : lead), 0);
  }

  /** @param {number} time How far the chosen zone is ahead of UTC then. */
  offset(time) {
    return this.mode === "utc" ? 0 : -new Date(this.unix(time)).getTimezoneOffset() * MINUTE;
  }

  /** @param {number} time As in 2026-12-29T14:03:05.123Z, but in the chosen zone. */
  stamp(time) {
    return new Date(Math.round(this.unix(time)) + this.offset(time)).toISOString();
  }

  /** @param {number} time */
  zone(time) {
    const offset = this.offset(time);
    return offset ? `UTC${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}` : "UTC";
  }

  /** @param {number} time */
  text(time) {
    return this.mode === "elapsed" ? `${(time / 1000).toFixed(3)} s` : this.stamp(time).slice(11, 23);
  }

  /** @param {number} time With the date and the zone, whatever the mode. */
  moment(time) {
    return `${this.stamp(time).slice(0, 23).replace("T", " ")} ${this.zone(time)}`;
  }

  /** @param {number} time */
  fullText(time) {
    return this.mode === "elapsed" ? this.text(time) : this.moment(time);
  }

  /** @type {(from: number, to: number, most: number) => {v: number, label: string}[]} */
  ticks(from, to, most) {
    const rough = (to - from) / Math.max(1, most);
    const step = TICK_STEPS.find((each) => each >= rough) ?? Math.ceil(rough / DAY) * DAY;
    const shift = this.mode === "elapsed" ? 0 : this.unix(from) - from + this.offset(from);
    const [begin, end] = step >= DAY ? [5, 10] : [11, step >= MINUTE ? 16 : step >= 1000 ? 19 : 23];
    const ticks = [];
    for (let v = Math.ceil((from + shift) / step) * step - shift; v <= to; v += step)
      ticks.push({ v, label: this.mode === "elapsed" ? `${v / 1000} s` : this.stamp(v).slice(begin, end) });
    return ticks;
  }

  /**
   * Reads 14:03, 2:03:05 pm, 2026-12-29 14:03:05.2, 2026-12-29T13:03Z, or seconds from the start such as 12.5 s. Without a date it takes the
   * first such time that ends after `first`.
   * @type {(text: string, first: number) => number[] | null} The span that the text stands for: a whole minute for 14:03.
   */
  parse(text, first) {
    const elapsed = /^(\d+)(?:[.,](\d{1,3})\d*)?\s*s?$/i.exec(text.trim());
    const clock = TIME_OF_DAY.exec(text.trim());
    /** @type {(whole: number, fraction?: string) => number[]} */
    const span = (whole, fraction = "") => [0, 1].map((more) => whole + (Number(fraction) + more) * 10 ** (3 - fraction.length));
    if (elapsed) return span(Number(elapsed[1]) * 1000, elapsed[2]);
    if (!clock || Number(clock[2]) > 23 || Number(clock[3]) > 59) return null;
    const [, date, hours, minutes, seconds, fraction, half, zone] = clock;
    const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
    const [, sign, zoneHours, zoneMinutes] = /([+-])(\d\d):?(\d\d)/.exec(zone ?? "") ?? ["", "+", "0", "0"];
    const offset = Number(`${sign}1`) * (Number(zoneHours) * 60 + Number(zoneMinutes)) * MINUTE;
    const ofDay = (hour * 60 + Number(minutes)) * MINUTE + Number(seconds ?? 0) * 1000;
    /** @type {(day: number) => number[]} The offset and the clock's steps are taken again at the first guess. */
    const onDay = (day) => {
      const near = (/** @type {number} */ guess) => day + ofDay - (zone ? offset : this.offset(guess)) - (this.unix(guess) - guess);
      const start = near(near(first));
      return seconds ? span(start, fraction) : [start, start + MINUTE];
    };
    const firstDay = Date.parse(date ?? this.stamp(first).slice(0, 10));
    if (Number.isNaN(firstDay)) return null;
    return date ? onDay(firstDay) : [-DAY, 0, DAY].map((more) => onDay(firstDay + more)).find(([, end]) => end > first) ?? null;
  }

  /** When the trace was. */
  sentence() {
    const seconds = this.period.length / 1000;
    const length = seconds < 120 ? `${seconds.toPrecision(3)} s` : `${Math.round(seconds / 60)} min`;
    return `Traced for ${length}, from ${this.moment(0)} to ${this.moment(this.period.length - 1)}.`;
  }

  /** That sentence, with the choice of the clock. */
  view() {
    /** @type {Clock["mode"][]} */
    const modes = ["local", "utc", "elapsed"];
    const line = element("span", "period", this.sentence());
    const choice = dropDown([`your zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}`, "UTC", "seconds from the start"], (index) => {
      this.mode = modes[index];
      line.textContent = this.sentence();
      this.views.forEach((view) => view());
    });
    return element("p", "toolbar", line, labelled("Times in", choice));
  }
}
