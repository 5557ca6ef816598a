// Which part of the floor is on the screen, and the gestures and keys that change that.

const SCALES = [0.2, 3000]; // pixels a metre
const CLICK_PX = 6; // a finger wobbles this much
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_STEP_PX = 30;
export const ZOOM_STEP = 1.4;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class Camera {
  centre = [0, 0];
  scale = 50;
  width = 1;
  height = 1;
  moved = false; // by the user, since it was last fitted

  toScreen([x, y]) {
    return [this.width / 2 + (x - this.centre[0]) * this.scale, this.height / 2 - (y - this.centre[1]) * this.scale];
  }

  toSite([px, py]) {
    return [this.centre[0] + (px - this.width / 2) / this.scale, this.centre[1] - (py - this.height / 2) / this.scale];
  }

  fit(points) {
    const spans = [0, 1].map((axis) => {
      const values = points.map((point) => point[axis]);
      return values.length ? [Math.min(...values), Math.max(...values)] : [0, 8];
    });
    const margin = Math.min(this.width, this.height) * 0.07;
    const room = [this.width - 2 * margin, this.height - 2 * margin - 44]; // the legend takes the rest
    this.scale = Math.max(
      Math.min(...spans.map(([low, high], axis) => room[axis] / Math.max(high - low, 2))),
      SCALES[0],
    );
    this.centre = spans.map(([low, high]) => (low + high) / 2);
    this.pan(0, -18);
    this.moved = false;
  }

  pan(dx, dy) {
    this.centre = [this.centre[0] - dx / this.scale, this.centre[1] + dy / this.scale];
    this.moved = true;
  }

  zoom(factor, about = [this.width / 2, this.height / 2]) {
    const fixed = this.toSite(about);
    this.scale = Math.min(Math.max(this.scale * factor, SCALES[0]), SCALES[1]);
    const drifted = this.toScreen(fixed);
    this.pan(about[0] - drifted[0], about[1] - drifted[1]);
  }
}

/** `on` has moved(), fit(), click(pixel), and grab(pixel), which may return a function that drags something. */
export function steer(camera, surface, keyTarget, on) {
  const fingers = new Map();
  let press = null;
  const pixel = (event) => [event.offsetX, event.offsetY];

  surface.onpointerdown = (event) => {
    if (event.button) return;
    surface.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, pixel(event));
    press = fingers.size === 1 ? { start: pixel(event), dragging: false } : null;
  };
  surface.onpointermove = (event) => {
    const [last, next] = [fingers.get(event.pointerId), pixel(event)];
    if (!last) return;
    if (press && !press.dragging) {
      if (distance(press.start, next) < CLICK_PX) return;
      Object.assign(press, { dragging: true, carry: on.grab(press.start) });
    }
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) camera.zoom(distance(next, other) / Math.max(distance(last, other), 1), other);
    else if (press?.carry) press.carry(camera.toSite(next));
    else camera.pan(next[0] - last[0], next[1] - last[1]);
    fingers.set(event.pointerId, next);
    on.moved();
  };
  surface.onpointerup = surface.onpointercancel = (event) => {
    if (event.type === "pointerup" && press && !press.dragging) on.click(press.start);
    fingers.delete(event.pointerId);
    press = null;
  };
  surface.onwheel = (event) => {
    event.preventDefault();
    camera.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), pixel(event));
    on.moved();
  };
  keyTarget.onkeydown = (event) => {
    if (event.target !== keyTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = event.shiftKey ? 2 : KEY_STEP_PX;
    if (event.key in ARROWS) camera.pan(...ARROWS[event.key].map((way) => way * step));
    else if (["+", "=", "-"].includes(event.key)) camera.zoom(event.key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    else if (event.key === "0") on.fit();
    else if (event.key === "Enter") on.click([camera.width / 2, camera.height / 2]);
    else return;
    event.preventDefault();
    on.moved();
  };
}
