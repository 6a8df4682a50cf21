// Draws an allocation flame graph, with the callers on top and the allocated type at the end of each stack.
"use strict";
/* global element, button, labelled, statusLine, card, pageData, pageMain, themeColor, onRedraw, showTip, hideTip, sizeText, Clock */

/**
 * @typedef {{header: string, losses: string, complete: boolean, period: Period, names: string[], frames: number, unknown_frames: number,
 *            methods: [string, number][]}} FlameHead
 * @typedef {{head: FlameHead, sites: number[][]}} Profile A site is its bytes, then indexes of names from the outermost.
 * @typedef {{name: string, bytes: number, isType: boolean, parent: Frame | null, children: Frame[]}} Frame The children are largest first.
 * @typedef {{frame: Frame, x: number, width: number, depth: number}} Box
 */

const FRAME_HEIGHT = 20;
/** A frame that is narrower is zoomed into when it is chosen. */
const LEGIBLE_WIDTH = 60;
const SHORTEST_LABEL = 5;

/** @param {Profile} profile */
function buildTree({ head, sites }) {
  /** @type {Frame} */
  const root = { name: "all", bytes: 0, isType: false, parent: null, children: [] };
  /** @type {Map<Frame, Map<number, Frame>>} */
  const known = new Map();
  for (const [bytes, ...path] of sites) {
    let frame = root;
    root.bytes += bytes;
    path.forEach((index, depth) => {
      const children = known.get(frame) ?? new Map();
      const child = children.get(index) ?? { name: head.names[index], bytes: 0, isType: depth === path.length - 1, parent: frame, children: [] };
      known.set(frame, children.set(index, child));
      child.bytes += bytes;
      frame = child;
    });
  }
  known.forEach((children, frame) => (frame.children = [...children.values()].sort((a, b) => b.bytes - a.bytes)));
  return root;
}

/** @type {(frame: Frame, matches: (frame: Frame) => boolean) => Frame[]} The outermost that match, so that no byte is in two. */
function matchesWithin(frame, matches) {
  return matches(frame) ? [frame] : frame.children.flatMap((child) => matchesWithin(child, matches));
}

/** @type {(focus: Frame, width: number) => Box[]} The frames that are wide enough to see when `focus` fills the width. */
function layOut(focus, width) {
  /** @type {Box[]} */
  const boxes = [];
  for (let /** @type {Frame | null} */ frame = focus; frame; frame = frame.parent) boxes.unshift({ frame, x: 0, width, depth: 0 });
  boxes.forEach((box, depth) => (box.depth = depth));
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    let { x } = boxes[next];
    for (const frame of boxes[next].frame.children) {
      const share = (width * frame.bytes) / focus.bytes;
      if (share >= 0.5) boxes.push({ frame, x, width: share, depth: boxes[next].depth + 1 });
      x += share;
    }
  }
  return boxes;
}

/** @param {Frame} frame */
function frameColor({ name, isType }) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0);
  return `hsl(${(isType ? 190 : 15) + (hash % 35)} 80% ${68 + (hash % 12)}%)`;
}

/**
 * The whole name if it fits. Then it loses its namespaces, then its arguments, then its class, and last its end.
 * @type {(name: string, fits: (text: string) => boolean) => string}
 */
function labelOf(name, fits) {
  const short = name.replace(/(?:\w+\.)+(?=[\w`+]+[.<[,>\]]|[\w`+]+$)/g, (spaces, at) => (at ? "" : /\w+\.$/.exec(spaces)?.[0] ?? ""));
  const bare = name.replace(/[<[(].*[>\])]/, (inside) => (/^\[,*\]$/.test(inside) ? inside : "")).trim().split(/\.(?=[^.])/);
  const own = bare[bare.length - 1] || name;
  const cuts = Array.from({ length: Math.max(0, Math.min(own.length, 200) - SHORTEST_LABEL) }, (_, i) => `${own.slice(0, SHORTEST_LABEL + i)}\u2026`);
  return [name, short, bare.slice(-2).join("."), own, ...cuts.reverse()].find((text) => text && fits(text)) ?? "";
}

class Flame {
  /** @param {Frame} root */
  constructor(root) {
    this.root = this.focus = this.chosen = root;
    /** What the search looks within. Going to a match moves the focus, but not this. */
    this.scope = root;
    this.boxes = layOut(root, 1);
    this.canvas = element("canvas", "");
    this.graph = element("div", "flame", this.canvas);
    this.search = Object.assign(element("input", ""), { type: "search", size: 24, placeholder: "a method or a type" });
    this.status = statusLine();
    this.said = statusLine("chosen-frame");
    this.graph.tabIndex = 0;
    this.graph.setAttribute("role", "application");
    this.graph.setAttribute("aria-label", "Flame graph");
    this.listen();
    onRedraw(() => this.draw());
  }

  /** @type {(bytes: number, whole?: Frame) => string} */
  share(bytes, whole = this.root) {
    return `${sizeText(bytes)}, ${((100 * bytes) / whole.bytes).toFixed(1)}%`;
  }

  /** @returns {(frame: Frame) => boolean} */
  matcher() {
    const wanted = this.search.value.trim().toLowerCase();
    return (frame) => wanted !== "" && frame !== this.root && frame.name.toLowerCase().includes(wanted);
  }

  matches() {
    return matchesWithin(this.scope, this.matcher()).sort((a, b) => b.bytes - a.bytes);
  }

  draw() {
    const { canvas } = this;
    const [matches, isSearching] = [this.matcher(), this.search.value.trim() !== ""];
    this.boxes = layOut(this.focus, canvas.clientWidth);
    canvas.style.height = `${(this.boxes[this.boxes.length - 1].depth + 1) * FRAME_HEIGHT}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const [matching, others, ink] = ["match", "no-match", "ink"].map(themeColor);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    for (const { frame, x, width, depth } of this.boxes) {
      pen.fillStyle = matches(frame) ? matching : isSearching ? others : frameColor(frame);
      pen.fillRect(x, depth * FRAME_HEIGHT, Math.max(0.5, width - 1), FRAME_HEIGHT - 1);
      pen.fillStyle = "#14181f";
      if (width > 24) pen.fillText(labelOf(frame.name, (text) => pen.measureText(text).width <= width - 7), x + 3, depth * FRAME_HEIGHT + 14);
      [pen.strokeStyle, pen.lineWidth] = [ink, 2];
      if (frame === this.chosen) pen.strokeRect(x + 1, depth * FRAME_HEIGHT + 1, Math.max(1, width - 3), FRAME_HEIGHT - 3);
    }
    this.describe(isSearching);
  }

  /** @param {boolean} isSearching */
  describe(isSearching) {
    const found = this.matches();
    const place = found.indexOf(this.chosen) + 1;
    const within = this.scope === this.root ? "all" : this.scope.name;
    const count = `${place ? `Match ${place} of ${found.length}` : `${found.length} match${found.length === 1 ? "" : "es"}`}`;
    const matching = ` ${count}: ${this.share(found.reduce((sum, { bytes }) => sum + bytes, 0), this.scope)} of ${within}.`;
    this.status.textContent = `Showing ${this.focus.name}: ${this.share(this.focus.bytes)}.${isSearching ? matching : ""}`;
    this.said.textContent = `${this.chosen.name}: ${this.share(this.chosen.bytes)}`;
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.focus = this.scope = this.chosen = frame;
    this.draw();
  }

  /** @param {Frame | null | undefined} frame Zooms as little as it takes to read it. */
  choose(frame) {
    if (!frame) return;
    const path = layOut(frame, 0).map((box) => box.frame);
    const isLegible = (/** @type {Frame} */ around) => (frame.bytes / around.bytes) * this.canvas.clientWidth >= LEGIBLE_WIDTH;
    if (!path.includes(this.scope)) this.scope = frame.parent ?? frame;
    this.chosen = frame;
    this.focus = path.slice(path.indexOf(this.scope)).find(isLegible) ?? frame;
    this.draw();
    const y = this.canvas.getBoundingClientRect().y + path.length * FRAME_HEIGHT;
    if (y < 5 * FRAME_HEIGHT || y > innerHeight) scrollBy(0, y - innerHeight / 2);
  }

  /** @param {number} direction */
  nextMatch(direction) {
    const found = this.matches();
    const place = found.indexOf(this.chosen);
    this.choose(found[((place < 0 ? Math.min(direction - 1, 0) / 2 : place + direction) + found.length) % found.length]);
  }

  listen() {
    const frameAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) =>
      this.boxes.find(({ x, width, depth }) => depth === Math.floor(offsetY / FRAME_HEIGHT) && offsetX >= x && offsetX < x + width)?.frame;
    const sibling = (/** @type {number} */ by) => this.chosen.parent?.children[this.chosen.parent.children.indexOf(this.chosen) + by];
    const actions = new Map([
      ["ArrowUp", () => this.choose(this.chosen.parent)], ["ArrowDown", () => this.choose(this.chosen.children[0])],
      ["ArrowLeft", () => this.choose(sibling(-1))], ["ArrowRight", () => this.choose(sibling(1))],
      ["Enter", () => this.zoom(this.chosen)], ["Escape", () => this.zoom(this.root)],
    ]);
    this.canvas.addEventListener("mousemove", (event) => {
      const frame = frameAt(event);
      showTip(event.clientX, event.clientY, frame ? `${frame.name}: ${this.share(frame.bytes)}` : "");
    });
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.zoom(frameAt(event) ?? this.focus));
    this.graph.addEventListener("keydown", (event) => {
      if (!actions.has(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions.get(event.key)?.();
    });
    this.search.addEventListener("input", () => this.draw());
    this.search.addEventListener("keydown", (event) => event.key === "Enter" && this.nextMatch(event.shiftKey ? -1 : 1));
  }

  /** @param {string} name */
  find(name) {
    this.search.value = name;
    this.zoom(this.root);
    this.nextMatch(1);
    this.graph.focus({ preventScroll: true });
  }
}

/** @param {Profile} profile */
function showProfile(profile) {
  const { header, losses, complete, period, frames, unknown_frames: unknown, methods } = profile.head;
  const flame = new Flame(buildTree(profile));
  const named = frames ? `${Math.floor((1000 * (frames - unknown)) / frames) / 10}% of the frames have names.` : "The samples have no stacks.";
  const buttons = element("span", "buttons", button("Previous match", () => flame.nextMatch(-1)), button("Next match", () => flame.nextMatch(1)),
    button("Reset", () => flame.zoom(flame.root)));
  pageMain.append(element("section", "",
    element("h1", "", header.trim()),
    element("p", "period", `${new Clock(period).sentence()} ${named}`),
    ...(complete ? [] : [element("pre", "alarm", losses.trimEnd())]),
    ...(methods.length ? [element("h2", "", "The methods with the most bytes of their own")] : []),
    element("div", "cards", ...methods.map(([name, bytes]) => card(name, flame.share(bytes), [], button("Find it", () => flame.find(name))))),
    element("h2", "", "By stack"),
    element("p", "note", "Callers are above what they call, and allocated types are blue. Click a frame to zoom, or one above it to go back. " +
      "On the graph, the arrow keys move, Enter zooms and Escape resets."),
    element("div", "fixed", element("div", "toolbar", labelled("Search", flame.search), buttons), flame.status, flame.said),
    flame.graph));
  return flame;
}

/** @type {Profile[]} */ (pageData()).map(showProfile).forEach((flame) => flame.draw());
