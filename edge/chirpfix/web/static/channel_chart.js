// An anchor's channel response: the amplitude of each echo, against its delay after the first path.

import { svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 176, 44, 20, 142];

export function channelChart({ envelope, step_s, first, noise }) {
  const strongest = Math.max(...envelope, Number.MIN_VALUE);
  const x = (index) => LEFT + (index / Math.max(envelope.length - 1, 1)) * (WIDTH - LEFT - 12);
  const y = (amplitude) => BOTTOM - (amplitude / strongest) * (BOTTOM - TOP);
  const across = (level, name) =>
    svg("line", { x1: LEFT, x2: x(envelope.length - 1), y1: y(level), y2: y(level), class: name });
  const text = (words, x, y, anchor, name = "") => svg("text", { x, y, "text-anchor": anchor, class: name }, words);
  const percent = (amplitude) => `${Math.round((100 * amplitude) / strongest)} %`;
  const summary = `Channel response. The first path is ${percent(envelope[first])} of the strongest, and the noise ${percent(noise)}.`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "chart", role: "img", "aria-label": summary },
    ...[0, strongest / 2, strongest].flatMap((level) => [
      across(level, "rule"),
      text(percent(level), LEFT - 4, y(level) + 4, "end"),
    ]),
    ...[0, 10, 20, 30].map((ms) => text(ms, x(first + ms / 1000 / step_s), BOTTOM + 14, "middle")),
    text("ms after the first path; dotted: noise", (LEFT + WIDTH) / 2, HEIGHT - 4, "middle"),
    svg("polyline", { class: "envelope", points: envelope.map((value, index) => `${x(index)},${y(value)}`).join(" ") }),
    across(noise, "noise"),
    svg("line", { class: "first", x1: x(first), x2: x(first), y1: TOP - 6, y2: BOTTOM }),
    svg("circle", { cx: x(first), cy: y(envelope[first]), r: 3.5 }),
    text("first path", x(first), 10, "middle", "first-label"),
  );
}
