// A canvas of roads and dots that can be panned, zoomed and pointed at.
//
// A mark is {from: [x, y], to: [x, y] or null, shade, width, crossed}, with y pointing north.
// Later marks lie on top. A canvas needs no WebGL, and copes with 50,000 marks where SVG does not.

import { button, colour, el, show } from "./dom.js";

const MARGIN = 28;
const REACH = 12;
const DRAG = 4;
const PAN_KEYS = {
  ArrowLeft: [60, 0],
  ArrowRight: [-60, 0],
  ArrowUp: [0, 60],
  ArrowDown: [0, -60],
};
const ZOOM_KEYS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

export class Sheet {
  #marks = [];
  #backdrop = [];
  #view = null; // null follows the marks, until the reader pans or zooms
  #fitted = { x: 0, y: 0, scale: 1 };
  #placed = [];
  #pointed = null;
  #press = null;
  #frame = 0;
  #tip = el("div", { class: "tip", hidden: true });
  #canvas = el("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "Map. Arrow keys pan; plus and minus zoom.",
  });

  constructor({ describe, pick }) {
    const zoomButton = (text, label, action) => button(text, action, { "aria-label": label });
    const buttons = [
      zoomButton("+", "Zoom in", () => this.#zoom(1.5)),
      zoomButton("−", "Zoom out", () => this.#zoom(1 / 1.5)),
      zoomButton("Fit", "Fit the map", () => this.#look(null)),
    ];
    this.element = el(
      "div",
      { class: "sheet" },
      this.#canvas,
      el("div", { class: "zoom" }, buttons),
      this.#tip,
    );
    const listeners = {
      pointerdown: (event) => {
        this.#press = { x: event.offsetX, y: event.offsetY, dragging: false };
        this.#canvas.setPointerCapture(event.pointerId);
      },
      pointermove: (event) =>
        this.#press ? this.#drag(event) : this.#point(this.#markAt(event), event, describe),
      pointerup: (event) => {
        const mark = this.#press?.dragging === false && this.#markAt(event);
        this.#press = null;
        this.#point(null);
        if (mark) pick(mark);
      },
      pointercancel: () => (this.#press = null),
      pointerleave: () => this.#point(null),
      wheel: (event) => {
        event.preventDefault();
        this.#zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
      },
      keydown: (event) => {
        if (event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.key in PAN_KEYS) this.#pan(...PAN_KEYS[event.key]);
        else if (event.key in ZOOM_KEYS) this.#zoom(ZOOM_KEYS[event.key]);
        else return;
        event.preventDefault();
      },
    };
    for (const [type, listener] of Object.entries(listeners))
      this.#canvas.addEventListener(type, listener);
    new ResizeObserver(() => this.#look(this.#view)).observe(this.#canvas);
  }

  /** `backdrop` holds faint lines, each {from, to}, that cannot be pointed at. */
  draw(marks, backdrop) {
    this.#marks = marks;
    this.#backdrop = backdrop;
    this.#paint();
  }

  #look(view) {
    this.#view = view;
    this.#point(null);
    this.#paintSoon();
  }

  #paintSoon() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#paint());
  }

  #pan(right, down) {
    const { x, y, scale } = this.#view ?? this.#fitted;
    this.#look({ x: x - right / scale, y: y + down / scale, scale });
  }

  /** What lies under the given pixel stays there. */
  #zoom(factor, left = this.#canvas.clientWidth / 2, top = this.#canvas.clientHeight / 2) {
    const { x, y, scale: before } = this.#view ?? this.#fitted;
    const scale = Math.min(
      Math.max(before * factor, this.#fitted.scale / 2),
      this.#fitted.scale * 5000,
    );
    const shift = 1 / before - 1 / scale;
    const { clientWidth, clientHeight } = this.#canvas;
    this.#look({
      x: x + (left - clientWidth / 2) * shift,
      y: y - (top - clientHeight / 2) * shift,
      scale,
    });
  }

  #drag({ offsetX: x, offsetY: y }) {
    const [right, down] = [x - this.#press.x, y - this.#press.y];
    if (!this.#press.dragging && Math.hypot(right, down) < DRAG) return;
    this.#press = { x, y, dragging: true };
    this.#pan(right, down);
  }

  #markAt({ offsetX: x, offsetY: y }) {
    let [nearest, least] = [null, REACH];
    for (const { mark, x0, y0, x1, y1 } of this.#placed) {
      const [dx, dy] = [x1 - x0, y1 - y0];
      const along = Math.min(
        Math.max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0),
        1,
      );
      const distance = Math.hypot(x0 + along * dx - x, y0 + along * dy - y);
      if (distance <= least) [nearest, least] = [mark, distance];
    }
    return nearest;
  }

  #point(mark, event, describe) {
    this.#tip.hidden = !mark;
    this.#canvas.classList.toggle("pointing", Boolean(mark));
    if (mark) {
      show(this.#tip, describe(mark));
      const beside = (at, size, room) =>
        Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
      this.#tip.style.left = `${beside(event.offsetX, this.#tip.offsetWidth, this.#canvas.clientWidth)}px`;
      this.#tip.style.top = `${beside(event.offsetY, this.#tip.offsetHeight, this.#canvas.clientHeight)}px`;
    }
    if (mark?.id !== this.#pointed) this.#paintSoon();
    this.#pointed = mark?.id;
  }

  #paint() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!width) return;
    Object.assign(this.#canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    this.#fitted = fit(this.#marks, width, height);
    const view = this.#view ?? this.#fitted;
    // The more crowded the map, the finer the pen.
    const room =
      Math.sqrt((width * height) / this.#marks.length) * (view.scale / this.#fitted.scale);
    const pen = Math.min(Math.max(room / 12, 0.8), 4);
    this.#placed = this.#marks
      .map((mark) => place(mark, view, width, height, pen))
      .filter(({ x0, y0, x1, y1 }) => overlaps(x0, x1, width) && overlaps(y0, y1, height));

    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.lineCap = "round";
    context.strokeStyle = colour("line");
    for (const { from, to } of this.#backdrop) {
      context.moveTo(...pixelOf(from, view, width, height));
      context.lineTo(...pixelOf(to, view, width, height));
    }
    context.stroke();
    const inks = {};
    const use = (shade) =>
      (context.strokeStyle = context.fillStyle = inks[shade] ??= colour(shade));
    let inUse;
    for (const { mark, x0, y0, x1, y1 } of this.#placed) {
      const pointed = mark.id === this.#pointed;
      const [shade, size] = [pointed ? "accent" : mark.shade, pen * mark.width + (pointed ? 2 : 0)];
      if (shade !== inUse) use((inUse = shade));
      context.beginPath();
      if (mark.to) {
        context.lineWidth = size;
        context.setLineDash(mark.crossed ? [0.1, size * 1.7] : []);
        context.moveTo(x0, y0);
        context.lineTo(x1, y1);
        context.stroke();
      } else if (size < 1.5) {
        context.fillRect(x0 - size, y0 - size, 2 * size, 2 * size);
      } else {
        context.arc(x0, y0, size * 1.1, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }
}

const overlaps = (a, b, size) => Math.max(a, b) > -REACH && Math.min(a, b) < size + REACH;

function fit(marks, width, height) {
  let [west, east, south, north] = [Infinity, -Infinity, Infinity, -Infinity];
  for (const { from, to } of marks) {
    const end = to ?? from;
    west = Math.min(west, from[0], end[0]);
    east = Math.max(east, from[0], end[0]);
    south = Math.min(south, from[1], end[1]);
    north = Math.max(north, from[1], end[1]);
  }
  const scale = Math.min(
    (width - 2 * MARGIN) / (east - west),
    (height - 2 * MARGIN) / (north - south),
  );
  return {
    x: (west + east) / 2,
    y: (south + north) / 2,
    scale: Number.isFinite(scale) ? scale : 1,
  };
}

const pixelOf = (point, { x, y, scale }, width, height) => [
  (point[0] - x) * scale + width / 2,
  (y - point[1]) * scale + height / 2,
];

/** In pixels. A road's two directions lie side by side, and dots that share a spot fan out. */
function place(mark, view, width, height, pen) {
  const [x0, y0] = pixelOf(mark.from, view, width, height);
  const [x1, y1] = pixelOf(mark.to ?? mark.from, view, width, height);
  const length = Math.hypot(x1 - x0, y1 - y0);
  if (!length) {
    const [radius, angle] = [2.2 * pen * Math.sqrt(mark.twins ?? 0), 2.4 * (mark.twins ?? 0)];
    const [left, top] = [x0 + radius * Math.cos(angle), y0 + radius * Math.sin(angle)];
    return { mark, x0: left, y0: top, x1: left, y1: top };
  }
  const [dx, dy] = [(x1 - x0) / length, (y1 - y0) / length];
  const [aside, trim] = [0.5 + (pen * mark.width) / 2, Math.min(1.6 * pen, length / 4)];
  return {
    mark,
    x0: x0 - dy * aside + dx * trim,
    y0: y0 + dx * aside + dy * trim,
    x1: x1 - dy * aside - dx * trim,
    y1: y1 + dx * aside - dy * trim,
  };
}
