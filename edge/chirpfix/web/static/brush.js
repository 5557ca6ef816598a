// A canvas, with the page's colours and the few shapes that the map is made of. Points are in pixels.

export const darkness = matchMedia("(prefers-color-scheme: dark)");
const FONT = getComputedStyle(document.documentElement).fontFamily;
const LABEL_CELL_PX = 14;
const MOST_PIXEL_RATIO = 2; // finer than this costs a phone frames, and shows nothing more

const colours = new Map();
darkness.addEventListener("change", () => colours.clear());

function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return colours.get(name);
}

export class Brush {
  #taken = new Set();

  constructor(canvas) {
    this.context = canvas.getContext("2d");
  }

  clear(width, height, ground) {
    const [context, ratio] = [this.context, Math.min(devicePixelRatio, MOST_PIXEL_RATIO)];
    const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
    if (context.canvas.width !== size.width || context.canvas.height !== size.height)
      Object.assign(context.canvas, size);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, width, height);
    Object.assign(context, { lineJoin: "round", textBaseline: "middle", textAlign: "center" });
    this.#taken.clear();
    if (ground) this.box([width / 2, height / 2], Math.max(width, height), 0, { fill: ground });
  }

  line(points, style) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
    if (style.closed) this.context.closePath();
    this.#finish(style);
  }

  rays([x, y], ends, style) {
    this.context.beginPath();
    for (const end of ends) {
      this.context.moveTo(x, y);
      this.context.lineTo(end[0], end[1]);
    }
    this.#finish(style);
  }

  circle([x, y], radius, style) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.#finish(style);
  }

  box([x, y], half, rounding, style) {
    this.context.beginPath();
    this.context.roundRect(x - half, y - half, 2 * half, 2 * half, rounding);
    this.#finish(style);
  }

  cross([x, y], half, style) {
    this.line(
      [
        [x - half, y - half],
        [x + half, y + half],
      ],
      style,
    );
    this.line(
      [
        [x - half, y + half],
        [x + half, y - half],
      ],
      style,
    );
  }

  text(words, [x, y], { fill = "text", size = 12, weight = 400, halo, align = "center" }) {
    const context = this.context;
    Object.assign(context, { font: `${weight} ${size}px ${FONT}`, textAlign: align, globalAlpha: 1 });
    if (halo) {
      Object.assign(context, { strokeStyle: colour(halo), lineWidth: 3.5 });
      context.setLineDash([]);
      context.strokeText(words, x, y);
    }
    context.fillStyle = colour(fill);
    context.fillText(words, x, y);
  }

  /** Text that is left out where it would cover an earlier label. */
  label(words, [x, y], style) {
    const [half, cells] = [words.length * 3.8, []];
    for (let column = Math.floor((x - half) / LABEL_CELL_PX); column * LABEL_CELL_PX < x + half; column++) {
      for (const edge of [-5, 5]) cells.push(column * 4096 + Math.floor((y + edge) / LABEL_CELL_PX));
    }
    if (cells.some((cell) => this.#taken.has(cell))) return;
    for (const cell of cells) this.#taken.add(cell);
    this.text(words, [x, y], { halo: "ground", ...style });
  }

  #finish({ fill, fillAlpha = 1, stroke, alpha = 1, width = 1, dash = [] }) {
    const context = this.context;
    if (fill) {
      context.fillStyle = colour(fill);
      context.globalAlpha = fillAlpha;
      context.fill();
    }
    if (stroke) {
      context.strokeStyle = colour(stroke);
      context.globalAlpha = alpha;
      context.lineWidth = width;
      context.setLineDash(dash);
      context.stroke();
    }
  }
}

export const boxCorners = ([low, high]) => [low, [high[0], low[1]], high, [low[0], high[1]]];

/** Lines a round number of metres apart, numbered along the top and the left. */
export function drawGrid(brush, camera) {
  const power = 10 ** Math.floor(Math.log10(36 / camera.scale));
  const step = [1, 2, 5, 10].map((times) => times * power).find((metres) => metres * camera.scale >= 36);
  const [[left, top], [right, bottom]] = [camera.toSite([0, 0]), camera.toSite([camera.width, camera.height])];
  const number = (index, at, align) => {
    if (index % 2 === 0) brush.text(`${+(index * step).toFixed(2)} m`, at, { fill: "muted", size: 10, align });
  };
  for (let index = Math.ceil(left / step); index * step < right; index++) {
    const x = Math.round(camera.toScreen([index * step, 0])[0]) + 0.5;
    brush.line(
      [
        [x, 0],
        [x, camera.height],
      ],
      { stroke: "grid" },
    );
    number(index, [x + 3, 9], "left");
  }
  for (let index = Math.ceil(bottom / step); index * step < top; index++) {
    const y = Math.round(camera.toScreen([0, index * step])[1]) + 0.5;
    brush.line(
      [
        [0, y],
        [camera.width, y],
      ],
      { stroke: "grid" },
    );
    if (y > 30) number(index, [3, y - 7], "left");
  }
}
