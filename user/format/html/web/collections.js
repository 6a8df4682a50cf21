// The GCs of one process, in order of time, and which of them the reader has asked for.
"use strict";
/* exported Collections */

/**
 * @typedef {{title: string, unit: string, decimals: number, words: string[] | null}} Column
 * @typedef {object} Rows
 * @property {number[]} values Row by row, as whole numbers in units of the column's last decimal; -1 is unknown. Time is in milliseconds from the
 *     start. After the columns each row has a bit for each finding that is about it.
 * @property {Record<number, string>} words The evidence for the cause of some rows' pauses.
 */

const PAUSE_UNITS = new Map([["ns", 1e-6], ["us", 1e-3], ["\u00b5s", 1e-3], ["ms", 1], ["s", 1e3]]);

class Collections {
  /**
   * @param {Column[]} columns
   * @param {Rows} rows
   * @param {Clock} clock
   */
  constructor(columns, { values, words }, clock) {
    const stride = columns.length + 1;
    this.columns = columns;
    this.clock = clock;
    this.timeColumn = this.column("Time");
    const order = Uint32Array.from({ length: values.length / stride }, (_, row) => row);
    const key = (/** @type {number} */ row) => values[row * stride + this.timeColumn];
    order.sort((a, b) => key(a) - key(b) || values[a * stride] - values[b * stride]);
    /** @type {(index: number, column: number) => number} */
    this.raw = (index, column) => values[order[index] * stride + column];
    /** @type {(index: number) => string | undefined} */
    this.evidence = (index) => words[order[index]];
    this.count = order.length;
    this.times = Float64Array.from(order, (_, index) => this.raw(index, this.timeColumn));
    this.pause = this.reader("Pause");
    this.wanted = new Uint8Array(this.count).fill(1);
    this.isFiltered = false;
    /** The column that says best why a pause was long. Only gctrace's own captures have causes. */
    this.causeColumn = this.column("Cause") < 0 ? this.column("Most work") : this.column("Cause");
  }

  /** @param {string} title */
  column(title) {
    return this.columns.findIndex((candidate) => candidate.title === title);
  }

  /** @type {(title: string) => (index: number) => number} */
  reader(title) {
    const column = this.column(title);
    const scale = 10 ** this.columns[column].decimals;
    return (index) => this.raw(index, column) / scale;
  }

  /** @type {(index: number, column: number) => string} */
  text(index, column) {
    const { words, decimals } = this.columns[column];
    const value = this.raw(index, column);
    return value < 0 ? "" : column === this.timeColumn ? this.clock.text(value) : words ? words[value] : (value / 10 ** decimals).toFixed(decimals);
  }

  /** @type {(index: number, title: string) => string} */
  cell(index, title) {
    return this.text(index, this.column(title));
  }

  /** @param {number} index */
  line(index) {
    const kind = `gen${this.cell(index, "Gen")} ${this.cell(index, "Kind")}, ${this.text(index, this.causeColumn)}`;
    return `GC ${this.cell(index, "GC")} at ${this.cell(index, "Time")}: ${this.cell(index, "Pause")} ms, ${kind}`;
  }

  /** @param {number} index */
  why(index) {
    const work = `the largest phase of its work was ${this.cell(index, "Most work")}, and it promoted ${this.cell(index, "Promoted")} MB`;
    return this.column("Cause") < 0 ? `This trace has no causes; ${work}` : `${this.cell(index, "Cause")}: ${this.evidence(index) ?? work}`;
  }

  /** @type {(index: number, finding: number) => boolean} */
  isOf(index, finding) {
    return Boolean((this.raw(index, this.columns.length) >> finding) & 1);
  }

  /** @type {(from: number, to: number) => number} Of the wanted GCs that paused within that span, the longest, or -1. */
  longestBetween(from, to) {
    let longest = -1;
    for (let index = 0; index < this.count; index++) {
      const isCandidate = this.wanted[index] && this.times[index] + this.pause(index) >= from && this.times[index] < to;
      if (isCandidate && (longest < 0 || this.pause(index) > this.pause(longest))) longest = index;
    }
    return longest;
  }

  /** @type {(word: string) => (index: number) => boolean} */
  testOf(word) {
    const [, sign, amount, unit] = /^([<>])=?(\d*[.,]?\d+)(ns|us|\u00b5s|ms|s)?$/.exec(word) ?? [];
    const [, prefix, number] = /^(gen|gc|#)?(\d+)$/.exec(word) ?? [];
    const span = word.includes(":") ? this.clock.parse(word, 0) : null;
    const limit = Number(amount?.replace(",", ".")) * (PAUSE_UNITS.get(unit) ?? 1);
    const counted = this.column(prefix === "gen" ? "Gen" : "GC");
    if (sign) return (index) => (sign === ">" ? this.pause(index) >= limit : this.pause(index) <= limit);
    if (number) return (index) => this.raw(index, counted) === Number(number);
    if (span) return (index) => this.times[index] >= span[0] && this.times[index] < span[1];
    return this.testOfName(word);
  }

  /**
   * A whole name wins over a part of one, or "background" would also find the GC that a background one opens with.
   * @type {(word: string) => (index: number) => boolean}
   */
  testOfName(word) {
    const plain = (/** @type {string} */ text) => text.toLowerCase().replace(/[-_]/g, "");
    const whole = this.columns.map(({ words }) => words?.map((name) => plain(name) === plain(word)) ?? []);
    const partly = this.columns.map(({ words }) => words?.map((name) => plain(name).includes(plain(word))) ?? []);
    const first = whole.findIndex((hits) => hits.includes(true));
    return (index) => (first >= 0 ? whole[first][this.raw(index, first)] : partly.some((hits, column) => hits[this.raw(index, column)]));
  }

  /**
   * @param {string} text Words that must all hold, such as "gen2 > 10 ms cpu-quota".
   * @param {number} finding Or -1 for any.
   */
  filter(text, finding) {
    const joined = text.toLowerCase().replace(/([<>]=?|\bgen|\bgc)\s+(?=[\d.])/g, "$1").replace(/(\d)\s+(?=(ns|us|\u00b5s|ms|s|am|pm)\b)/g, "$1");
    const tests = joined.split(/\s+/).filter(Boolean).map((word) => this.testOf(word));
    if (finding >= 0) tests.push((index) => this.isOf(index, finding));
    this.isFiltered = tests.length > 0;
    this.wanted = this.wanted.map((_, index) => Number(tests.every((test) => test(index))));
  }
}
