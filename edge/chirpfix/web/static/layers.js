// Draws the map. The ground changes only with the view; the markers change with every fix.

import { boxCorners, darkness, drawGrid } from "./brush.js";
import { FRESH_S, anchorPlace, anchorState, floorOf, isRough, now, shownAt, site, title, tracks } from "./live.js";
import { negativeOf, planBounds } from "./plans.js";

export const FEW_TAGS = 3; // with more, only the chosen tag's paths are drawn, unless all are asked for
const MANY_TAGS = 40; // with more, trails are short and thin
const SMALL_SCALE = 30; // pixels a metre under which markers shrink
const OFF_SCREEN_PX = 200;

export const onFloor = (table, floor) => [...table.values()].filter((row) => floorOf(row.area ?? row.name) === floor);
export const zonesOn = (floor) => [...site.zones.values()].filter((zone) => (zone.floor ?? floor) === floor);
export const tracksOn = (floor) =>
  [...tracks.values()].filter(({ fix }) => site.tags.has(fix.tag) && floorOf(fix.area) === floor);

export function drawGround(brush, { camera, floor, plan }) {
  const screen = (point) => camera.toScreen(point);
  brush.clear(camera.width, camera.height, "ground");
  const rooms = onFloor(site.areas, floor).filter((area) => area.bounds);
  const outlines = rooms.map((area) => boxCorners(area.bounds).map(screen));
  for (const outline of outlines) brush.line(outline, { fill: "surface" });
  drawGrid(brush, camera);
  if (plan) drawPlan(brush.context, plan, planBounds(plan).map(screen));
  else for (const outline of outlines) brush.line(outline, { stroke: "muted", width: 1.5, closed: true });
  for (const zone of zonesOn(floor)) {
    const corners = zone.corners.map(screen);
    brush.line(corners, { fill: "zone", fillAlpha: 0.08, stroke: "zone", alpha: 0.6, width: 1.2, closed: true });
    const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
    const [left, right] = [Math.min(...xs), Math.max(...xs)];
    const at = [
      (left + right) / 2,
      corners.length === 4 ? Math.min(...ys) + 14 : (Math.min(...ys) + Math.max(...ys)) / 2,
    ];
    if (right - left > title(zone).length * 6) brush.label(title(zone), at, { fill: "zone", weight: 600 });
  }
}

/** The paper's white is left out, so that the grid shows through. In the dark, the ink is light. */
function drawPlan(context, { picture }, [[left, bottom], [right, top]]) {
  context.save();
  context.globalAlpha = 0.7;
  context.imageSmoothingQuality = "high"; // or thin lines break up on a small screen
  context.globalCompositeOperation = darkness.matches ? "screen" : "multiply";
  context.drawImage(darkness.matches ? negativeOf(picture) : picture, left, top, right - left, bottom - top);
  context.restore();
}

/** Returns whether a dot is still gliding. */
export function drawMarkers(brush, { camera, floor, selected, allPaths, tool }) {
  const [time, small] = [now(), camera.scale < SMALL_SCALE];
  const inView = ({ at: [x, y] }) => Math.min(x, y, camera.width - x, camera.height - y) > -OFF_SCREEN_PX;
  const tags = tracksOn(floor).map((track) => ({
    track,
    at: camera.toScreen(shownAt(track, time)),
    fresh: time - track.at < FRESH_S,
    chosen: selected?.kind === "tag" && selected.name === track.fix.tag,
  }));
  const anchors = onFloor(site.anchors, floor)
    .filter(anchorPlace)
    .map((anchor) => ({
      anchor,
      at: camera.toScreen(anchorPlace(anchor)),
      chosen: selected?.kind === "anchor" && selected.name === anchor.name,
    }));
  const [fresh, seen] = [tags.filter((tag) => tag.fresh), tags.filter(inView)];
  const ends = new Map(anchors.map(({ anchor, at }) => [anchor.name, at]));

  brush.clear(camera.width, camera.height);
  for (const tag of fresh) {
    if (allPaths || tag.chosen || fresh.length <= FEW_TAGS) drawPaths(brush, tag, ends, tag.chosen || !allPaths);
  }
  for (const tag of seen) if (tag.fresh) drawTrail(brush, camera, tag, seen.length > MANY_TAGS && !tag.chosen);
  for (const speaker of onFloor(site.speakers, floor)) {
    brush.text("♪", camera.toScreen(speaker.position), { fill: "muted", size: 18, halo: "ground" });
  }
  for (const anchor of anchors.filter(inView)) drawAnchor(brush, anchor, small ? 6 : 10);
  for (const tag of seen) drawTag(brush, camera, tag, small ? 3.5 : 5.5);
  const named = [...seen, ...anchors.filter(inView)].filter(
    (one) => one.chosen || (one.track ? seen.length <= MANY_TAGS : !small),
  );
  for (const { track, anchor, at } of named.sort((a, b) => b.chosen - a.chosen)) {
    if (track) brush.label(track.fix.tag, [at[0], at[1] - 22], { weight: 600, size: 13 });
    else brush.label(anchor.name, [at[0], at[1] + 21], { fill: "muted" });
  }
  if (tool?.points)
    drawDraft(
      brush,
      tool.points.map((point) => camera.toScreen(point)),
      tool,
    );
  return seen.some(({ track }) => time - track.at < track.glideS);
}

function drawPaths(brush, { track: { fix }, at }, ends, bold) {
  const reached = (names) => names.map((name) => ends.get(name)).filter(Boolean);
  const [clear, blocked] = [reached(fix.los), reached(fix.nlos)];
  brush.rays(at, clear, { stroke: "good", alpha: bold ? 0.7 : 0.25, width: bold ? 1.5 : 0.8 });
  brush.rays(at, blocked, { stroke: "bad", alpha: bold ? 1 : 0.6, width: bold ? 1.8 : 0.8, dash: [7, 5] });
  if (!bold || !clear.length) return;
  const heard = new Set([...fix.los, ...fix.nlos]);
  const unheard = [...ends.keys()].filter((name) => site.anchors.get(name).area === fix.area && !heard.has(name));
  brush.rays(at, reached(unheard), { stroke: "muted", alpha: 0.7, width: 1.5, dash: [1.5, 5] });
  for (const end of blocked)
    brush.cross([(at[0] + end[0]) / 2, (at[1] + end[1]) / 2], 6, { stroke: "bad", width: 2.5 });
}

function drawTrail(brush, camera, { track, at }, brief) {
  const stroke = site.tags.get(track.fix.tag).colour;
  const points = [...track.trail.slice(brief ? -4 : 0).map(({ x, y }) => camera.toScreen([x, y])), at];
  if (brief) return brush.line(points, { stroke, alpha: 0.45 });
  for (const share of [0, 0.35, 0.7]) {
    // each pass starts later, so that the tail fades
    brush.line(points.slice(Math.floor(share * points.length)), { stroke, alpha: 0.22, width: 3 });
  }
  points.forEach((point, index) =>
    brush.circle(point, 2.5, { fill: stroke, fillAlpha: 0.2 + (0.7 * index) / points.length }),
  );
}

function drawAnchor(brush, { anchor, at, chosen }, half) {
  const { mark, tone } = anchorState(anchor);
  const [hollow, ink] = [tone === "idle" || !anchor.position, tone === "idle" ? "muted" : tone];
  if (chosen) brush.box(at, half + 4, half / 2 + 3, { stroke: "text", width: 2 });
  brush.box(at, half, half / 2, hollow ? { fill: "surface", stroke: ink, width: 1.5 } : { fill: ink });
  brush.text(mark, [at[0], at[1] + 1], { fill: hollow ? ink : "surface", size: half + 3, weight: 700 });
}

function drawTag(brush, camera, { track: { fix }, at, fresh, chosen }, radius) {
  const [ink, errorRadius] = [site.tags.get(fix.tag).colour, fix.r95_m * camera.scale];
  if (chosen) brush.box(at, radius + 8, 5, { stroke: "text", width: 1.5, dash: [5, 4] });
  if (!fresh) return brush.circle(at, radius, { fill: "surface", stroke: "muted", width: 1.5 });
  if (isRough(fix)) {
    brush.circle(at, errorRadius, { fill: ink, fillAlpha: 0.08, stroke: ink, alpha: 0.7, dash: [6, 5] });
    return brush.circle(at, radius, { fill: "surface", stroke: ink, width: 2.5 });
  }
  if (errorRadius > radius) brush.circle(at, errorRadius, { fill: ink, fillAlpha: 0.16, stroke: ink, alpha: 0.7 });
  brush.circle(at, radius, { fill: ink });
}

function drawDraft(brush, points, { joined, closed }) {
  if (joined)
    brush.line(points, { stroke: "accent", width: 2, dash: [6, 4], closed, fill: closed && "accent", fillAlpha: 0.12 });
  for (const point of points) {
    brush.circle(point, joined ? 8 : 17, { stroke: "accent", width: 2 }); // alone, it must go round an anchor
    brush.circle(point, 2, { fill: "accent" });
  }
}
