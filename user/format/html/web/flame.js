// Draws an allocation flame graph, with the callers on top and the allocated type at the end of each stack.
/* global element, pageData, themeColor, prepareCanvas, showTip */

/**
 * @typedef {{header: string, losses: string, complete: boolean, names: string[]}} Head
 * @typedef {{head: Head, sites: number[][]}} Profile A site is its bytes, then indexes of names from the outermost.
 * @typedef {{name: string, bytes: number, isType: boolean, parent: Frame | null, children: Map<number, Frame>}} Frame
 */

const FRAME_HEIGHT = 18;

/** @param {Profile} profile */
function buildTree({ head, sites }) {
  /** @type {Frame} */
  const root = { name: "all", bytes: 0, isType: false, parent: null, children: new Map() };
  for (const [bytes, ...path] of sites) {
    let frame = root;
    root.bytes += bytes;
    path.forEach((index, depth) => {
      const isType = depth === path.length - 1;
      const child = frame.children.get(index) ?? { name: head.names[index], bytes: 0, isType, parent: frame, children: new Map() };
      frame.children.set(index, child);
      child.bytes += bytes;
      frame = child;
    });
  }
  return root;
}

/** @param {number} bytes */
function showBytes(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @type {(frame: Frame, matches: (frame: Frame) => boolean) => number} */
function matchingBytes(frame, matches) {
  return matches(frame) ? frame.bytes : [...frame.children.values()].reduce((sum, child) => sum + matchingBytes(child, matches), 0);
}

/**
 * The frames that are wide enough to see when `focus` fills the width.
 * @type {(focus: Frame, width: number) => {frame: Frame, x: number, width: number, depth: number}[]}
 */
function layOut(focus, width) {
  /** @type {ReturnType<typeof layOut>} */
  const boxes = [];
  for (let /** @type {Frame | null} */ frame = focus; frame; frame = frame.parent) boxes.unshift({ frame, x: 0, width, depth: 0 });
  boxes.forEach((box, depth) => (box.depth = depth));
  for (let next = boxes.length - 1; next < boxes.length; next++) {
    let { x } = boxes[next];
    for (const frame of [...boxes[next].frame.children.values()].sort((a, b) => b.bytes - a.bytes)) {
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

/** @param {Profile} profile */
function showProfile(profile) {
  const root = buildTree(profile);
  const canvas = element("canvas", "flame");
  const search = element("input", "");
  const status = element("span", "note status");
  const share = (/** @type {number} */ bytes) => `${showBytes(bytes)}, ${((100 * bytes) / root.bytes).toFixed(1)}%`;
  let focus = root;
  let boxes = layOut(root, 1);

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (/** @type {Frame} */ frame) => wanted !== "" && frame !== root && frame.name.toLowerCase().includes(wanted);
    boxes = layOut(focus, canvas.clientWidth);
    canvas.style.height = `${(boxes[boxes.length - 1].depth + 1) * FRAME_HEIGHT}px`;
    const pen = prepareCanvas(canvas);
    for (const { frame, x, width, depth } of boxes) {
      pen.fillStyle = matches(frame) ? "#d77bf0" : wanted ? themeColor("series3") : frameColor(frame);
      pen.fillRect(x, depth * FRAME_HEIGHT, Math.max(0.5, width - 1), FRAME_HEIGHT - 1);
      pen.fillStyle = "#14181f";
      const room = Math.floor((width - 6) / 7);
      const label = frame.name.length > room ? `\u2026${frame.name.slice(1 - room)}` : frame.name;
      if (room > 2) pen.fillText(label, x + 3, depth * FRAME_HEIGHT + 13, width - 6);
    }
    status.textContent = ` Showing ${focus.name}: ${share(focus.bytes)}.${wanted ? ` Matching: ${share(matchingBytes(root, matches))}.` : ""}`;
  }

  const frameAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) =>
    boxes.find(({ x, width, depth }) => depth === Math.floor(offsetY / FRAME_HEIGHT) && offsetX >= x && offsetX < x + width)?.frame;
  canvas.onmousemove = (event) => {
    const frame = frameAt(event);
    showTip(event, frame ? `${frame.name}: ${share(frame.bytes)}` : "");
  };
  canvas.onmouseleave = (event) => showTip(event, "");
  canvas.onclick = (event) => {
    focus = frameAt(event) ?? focus;
    draw();
  };
  search.type = "search";
  search.placeholder = "Search methods and types";
  search.size = 32;
  search.oninput = draw;
  addEventListener("resize", draw);
  const { header, losses, complete } = profile.head;
  document.body.append(element("section", "",
    element("h1", "", header),
    element("pre", complete ? "" : "alarm", losses.trim()),
    element("p", "", search, status),
    canvas,
    element("p", "note", "Callers are above what they call, and allocated types are blue. Click a frame to zoom; click one above to go back.")));
  draw();
}

/** @type {Profile[]} */ (pageData()).forEach(showProfile);
