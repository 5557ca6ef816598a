// A floor's form: its plan is uploaded, then scaled and placed by two clicks.

import { distance } from "./camera.js";
import { h } from "./dom.js";
import { Refusal, post } from "./hub.js";
import { site } from "./live.js";
import { attempt, check, checkbox, columns, editForm, field, help, notice, number, panel } from "./panel.js";
import { fetchPlan, readPlan } from "./plans.js";
import { stage } from "./stage.js";

const UNSCALED_WIDTH_M = 10;
const HINTS = [
  "Click a point whose place you know.",
  "Click a second point, far from the first.",
  "Type the distance between them.",
];

export function floorPage(name) {
  const floor = site.floors.get(name);
  if (floor) stage.showFloor(name);
  const label = h("input", { maxLength: 80, value: floor?.label ?? "" });
  const [file, problem] = [h("input", { type: "file", accept: "image/*" }), notice()];
  const [apart, x, y] = ["", 0, 0].map((value) => number(value, { required: false, oninput: scale }));
  const areas = [...site.areas.values()].map((area) => [
    area.name,
    checkbox(floor ? area.floor === name : !area.floor),
  ]);
  let [uploaded, scaled] = [false, false];
  const tool = {
    plan: null,
    points: [],
    joined: true,
    get hint() {
      return tool.plan && !scaled ? HINTS[tool.points.length] : null;
    },
    click(point) {
      if (!tool.plan) return;
      [tool.points, scaled, apart.value] = [tool.points.length === 1 ? [tool.points[0], point] : [point], false, ""];
      if (tool.points.length === 2) apart.focus();
    },
  };

  /** Stretches the plan about the first point until the two are far enough apart, then moves that point to its place. */
  function scale() {
    if (tool.points.length < 2 || !(apart.valueAsNumber > 0) || !distance(...tool.points)) return;
    const [stretch, first, target] = [
      apart.valueAsNumber / distance(...tool.points),
      tool.points[0],
      [+x.value, +y.value],
    ];
    const moved = (point) => [0, 1].map((axis) => target[axis] + (point[axis] - first[axis]) * stretch);
    tool.plan = { ...tool.plan, corner: moved(tool.plan.corner), width_m: tool.plan.width_m * stretch };
    [tool.points, scaled] = [tool.points.map(moved), true];
    stage.fit();
  }

  const show = (picture, { corner, width_m }) => {
    [tool.plan, tool.points, scaled] = [{ picture, corner, width_m }, [], false];
    stage.fit();
  };
  if (floor?.image) attempt(problem, () => fetchPlan(name).then((picture) => uploaded || show(picture, floor)));
  file.onchange = () =>
    file.files[0] &&
    attempt(problem, async () => {
      show(await readPlan(file.files[0]), { corner: [0, 0], width_m: UNSCALED_WIDTH_M });
      uploaded = true;
    });

  const element = editForm("floor", name, {
    fields: [
      field("Label (optional)", label),
      field("Plan: a picture, with x to the right and y up", file),
      problem,
      help("Click two points on the plan, then say how far apart they are and where the first one is."),
      field("Distance between the two points, m", apart),
      columns(field("First point's x, m", x), field("First point's y, m", y)),
      ...areas.map(([area, input]) => check(`Area ${area} is on this floor`, input)),
    ],
    async values() {
      if (uploaded && !scaled)
        throw new Refusal("The plan has no scale yet. Click two points on it, and type their distance.");
      const png = uploaded && (await new Promise((done) => tool.plan.picture.toBlob(done, "image/png")));
      const { corner, width_m } = tool.plan ?? floor ?? {};
      return {
        label: label.value.trim(),
        image: png ? await post("/api/image", png) : floor?.image,
        areas: areas.filter(([, input]) => input.checked).map(([area]) => area),
        corner,
        width_m,
      };
    },
    saved(chosen) {
      panel.home();
      stage.showFloor(chosen);
    },
  });
  return { element, tool };
}
