// The map itself: what it shows, when it is redrawn, and what a click on it means.

import { Brush, darkness } from "./brush.js";
import { Camera, ZOOM_STEP, distance, steer } from "./camera.js";
import { byId, say } from "./dom.js";
import { explain } from "./hub.js";
import { drawGround, drawMarkers, onFloor, tracksOn, zonesOn } from "./layers.js";
import { anchorPlace, now, shownAt, site } from "./live.js";
import { fetchPlan, planBounds } from "./plans.js";

const REACH_PX = 22;

/**
 * A tool takes over clicks while a form is open: {hint, points, joined, closed, plan, click(point), move(index, point)}.
 * Its points are drawn and can be dragged. Its plan is shown in place of the floor's own.
 */
class Stage {
  camera = new Camera();
  floor = null;
  selected = null; // {kind, name}
  tool = null;
  allPaths = false;
  planProblem = null;
  onPick = () => {};
  onGrab = () => null;
  #brushes = { ground: new Brush(byId("ground")), markers: new Brush(byId("markers")) };
  #loaded = { key: null, picture: null };
  #groundStale = true;
  #frame = 0;

  constructor() {
    const [element, camera] = [byId("stage"), this.camera];
    steer(camera, byId("markers"), element, {
      moved: () => this.redraw(true),
      fit: () => this.fit(),
      click: (pixel) => this.#click(pixel),
      grab: (pixel) => this.#grab(pixel),
    });
    new ResizeObserver(() => {
      Object.assign(camera, { width: element.clientWidth, height: element.clientHeight });
      this.#refit();
    }).observe(element);
    darkness.addEventListener("change", () => this.redraw(true));
    byId("zoom-in").onclick = () => this.#zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#zoom(1 / ZOOM_STEP);
    byId("zoom-fit").onclick = () => this.fit();
    byId("all-paths").onchange = (event) => {
      this.allPaths = event.target.checked;
      this.redraw();
    };
  }

  get plan() {
    if (this.tool && "plan" in this.tool) return this.tool.plan;
    const [floor, picture] = [site.floors.get(this.floor), this.#loaded.picture];
    return floor && picture && { ...floor, picture };
  }

  /** Also to be called when the site has changed. */
  showFloor(name) {
    const floor = site.floorNames.includes(name) ? name : site.floorNames[0];
    if (floor !== this.floor) this.camera.moved = false;
    byId("floor").value = this.floor = floor;
    this.#loadPlan();
    this.#refit();
  }

  use(tool) {
    this.tool = tool;
    byId("markers").style.cursor = tool?.click ? "crosshair" : "grab";
    this.redraw(true);
  }

  fit() {
    if (this.floor === null) return;
    this.camera.fit([
      ...onFloor(site.areas, this.floor).flatMap((area) => area.bounds ?? []),
      ...onFloor(site.anchors, this.floor).map(anchorPlace).filter(Boolean),
      ...zonesOn(this.floor).flatMap((zone) => zone.corners),
      ...(this.plan ? planBounds(this.plan) : []),
    ]);
    this.redraw(true);
  }

  redraw(ground = false) {
    this.#groundStale ||= ground;
    if (this.floor !== null) this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#frame = 0;
    if (this.#groundStale) drawGround(this.#brushes.ground, this);
    this.#groundStale = false;
    say(byId("hint"), this.tool?.hint);
    if (drawMarkers(this.#brushes.markers, this)) this.redraw();
  }

  #refit() {
    if (this.camera.moved) this.redraw(true);
    else this.fit();
  }

  #zoom(factor) {
    this.camera.zoom(factor);
    this.redraw(true);
  }

  async #loadPlan() {
    const image = site.floors.get(this.floor)?.image;
    const key = `${this.floor}/${image}`;
    if (key === this.#loaded.key && !this.planProblem) return;
    const loading = (this.#loaded = { key, picture: null });
    this.planProblem = null;
    try {
      loading.picture = image && (await fetchPlan(this.floor));
    } catch (error) {
      if (loading === this.#loaded) this.planProblem = `The floor's plan did not load. ${explain(error)}`;
    }
    this.#refit();
  }

  #nearest(pixel, candidates) {
    const measured = candidates.map((one) => ({ ...one, away: distance(pixel, this.camera.toScreen(one.point)) }));
    return measured.filter(({ away }) => away < REACH_PX).sort((a, b) => a.away - b.away)[0];
  }

  #pick(pixel) {
    const placed = onFloor(site.anchors, this.floor).filter(anchorPlace);
    return this.#nearest(pixel, [
      ...placed.map((anchor) => ({ kind: "anchor", name: anchor.name, point: anchorPlace(anchor) })),
      ...tracksOn(this.floor).map((track) => ({ kind: "tag", name: track.fix.tag, point: shownAt(track, now()) })),
    ]);
  }

  #click(pixel) {
    if (this.tool?.click) this.tool.click(this.camera.toSite(pixel));
    else this.onPick(this.#pick(pixel));
    this.redraw(true);
  }

  #grab(pixel) {
    const tool = this.tool;
    if (!tool?.move) return this.onGrab(this.#pick(pixel));
    const handle = this.#nearest(
      pixel,
      tool.points.map((point, index) => ({ point, index })),
    );
    return handle && ((point) => tool.move(handle.index, point));
  }
}

export const stage = new Stage();
