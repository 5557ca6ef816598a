// The Set up tab, and the forms for anchors, tags and zones. Nothing is saved until a form's Save.

import { h, place } from "./dom.js";
import { floorPage } from "./floor_page.js";
import { Refusal } from "./hub.js";
import { onFloor } from "./layers.js";
import { anchorPlace, floorOf, site, title } from "./live.js";
import {
  button,
  buttons,
  centimetres,
  check,
  checkbox,
  columns,
  editForm,
  field,
  help,
  number,
  panel,
  rowList,
  stack,
} from "./panel.js";
import { phonePage } from "./phone_link.js";
import { stage } from "./stage.js";
import { surveyPage } from "./survey_page.js";

const USUAL_HEIGHT_M = 2.4;

export function setupPage() {
  const groups = [
    [
      "floor",
      "Floors",
      floorPage,
      "▤",
      (floor) => (floor.image ? `Plan, ${floor.width_m.toFixed(1)} m wide` : "No plan"),
    ],
    ["anchor", "Anchors", anchorForm, "◼", (anchor) => (anchor.position ? place(anchor.position) : "Not surveyed")],
    ["tag", "Tags", tagForm, "●", (tag) => `Code ${tag.code}`],
    ["zone", "Zones", zoneForm, "◻", (zone) => `${zone.corners.length} corners`],
  ].map(([kind, name, form, mark, note]) => {
    const list = rowList("None yet.");
    const add = Object.assign(
      button("Add", () => panel.show(form())),
      { ariaLabel: `Add ${kind}` },
    );
    const survey = kind === "anchor" && button("Survey", () => panel.show(surveyPage()));
    const row = (one) => ({
      key: `${kind} ${one.name}`,
      mark,
      tone: "idle",
      name: title(one),
      note: note(one),
      open: () => panel.show(form(one.name)),
    });
    return {
      element: h(
        "section",
        { ariaLabel: name },
        h("div", { className: "title" }, h("h3", {}, name), survey, add),
        list.element,
      ),
      refresh: () => list.fill([...site[`${kind}s`].values()].map(row)),
    };
  });
  return {
    tool: { hint: "Drag an anchor to move it." },
    element: stack(
      ...groups.map((group) => group.element),
      help("Changes are saved to the site file, with its comments kept."),
    ),
    refresh: () => groups.forEach((group) => group.refresh()),
  };
}

export function anchorForm(name) {
  const anchor = site.anchors.get(name);
  if (anchor) stage.showFloor(floorOf(anchor.area));
  const start = (anchor && anchorPlace(anchor)) ?? [null, null, USUAL_HEIGHT_M];
  const [x, y, z] = start.map((value) => number(value, { oninput: showDraft }));
  const [measured, speaker] = [checkbox(Boolean(anchor?.position)), checkbox(true)];
  const area = h("input", {
    required: true,
    value: anchor?.area ?? onFloor(site.areas, stage.floor)[0]?.name ?? stage.floor,
  });
  area.setAttribute("list", "areas");
  const tool = {
    hint: "Click or drag to where the microphone is.",
    points: anchor && anchorPlace(anchor) ? [start] : [],
    click(point) {
      [x.value, y.value] = point.map(centimetres);
      measured.checked = false; // a finger on a map is no tape measure
      showDraft();
    },
    move: (_, point) => tool.click(point),
  };
  function showDraft() {
    tool.points = x.value && y.value ? [[x.valueAsNumber, y.valueAsNumber]] : [];
    stage.redraw();
  }
  const element = editForm("anchor", name, {
    fields: [
      columns(field("x, m", x), field("y, m", y), field("Height, m", z)),
      check("Measured to about 2 cm", measured),
      help("Otherwise it is saved as a guess, and the anchor gives no fixes until the survey has placed it."),
      field("Area (the anchors that hear each other)", area),
      h("datalist", { id: "areas" }, ...[...site.areas.keys()].map((value) => h("option", { value }))),
      !anchor && check("It has a speaker, 6 cm under the microphone", speaker),
      !anchor && help('A new anchor also needs its password: run "chirpfix provision" with the saved site file.'),
    ],
    values: () => ({
      place: [x, y, z].map((input) => input.valueAsNumber),
      measured: measured.checked,
      area: area.value.trim(),
      speaker: !anchor && speaker.checked,
    }),
  });
  return { element, tool, selected: { kind: "anchor", name } };
}

export function tagForm(name) {
  const tag = site.tags.get(name);
  const height = number(tag?.height, { required: false });
  const level = number(tag?.level_db ?? site.default_level_db, { min: -60, max: 0 });
  const element = editForm("tag", name, {
    fields: [
      field("Height, m (only if it never changes)", height),
      field("Level, dB (raise it only if pings go unheard)", level),
      tag && buttons(button("Use a phone as this tag", () => panel.show(phonePage(name)))),
    ],
    values: () => ({ height: height.value ? height.valueAsNumber : null, level_db: level.valueAsNumber }),
    saved: (chosen) => (tag ? panel.home() : panel.show(phonePage(chosen))),
  });
  return { element, selected: { kind: "tag", name } };
}

export function zoneForm(name) {
  const zone = site.zones.get(name);
  if (zone?.floor) stage.showFloor(zone.floor);
  const label = h("input", { maxLength: 80, value: zone?.label ?? "" });
  const typed = h("textarea", { rows: 5, spellcheck: false });
  const read = () =>
    typed.value
      .split("\n")
      .filter((line) => line.trim())
      .map((line) =>
        line
          .trim()
          .split(/[\s,;]+/)
          .map(Number),
      );
  const valid = (corner) => corner.length === 2 && corner.every(Number.isFinite);
  const tool = {
    hint: "Click each corner in turn. Drag one to move it.",
    joined: true,
    closed: true,
    click: (point) => keep([...tool.points, point.map(centimetres)]),
    move: (index, point) => keep(tool.points.with(index, point.map(centimetres))),
  };
  function keep(corners) {
    tool.points = corners;
    typed.value = corners.map((corner) => corner.join(", ")).join("\n");
    stage.redraw();
  }
  typed.oninput = () => {
    tool.points = read().filter(valid);
    stage.redraw();
  };
  keep(zone?.corners ?? []);
  const element = editForm("zone", name, {
    fields: [
      field("Label (optional)", label),
      field("Corners: x, y in metres, one a line", typed),
      buttons(button("Undo the last corner", () => keep(tool.points.slice(0, -1)))),
    ],
    values() {
      if (!read().every(valid))
        throw new Refusal('Write each corner as two numbers, with a point for decimals: "1.5, 2".');
      if (read().length < 3) throw new Refusal("A zone needs three corners or more. Click them on the map.");
      const floorIsNamed = [...site.areas.values()].some((area) => area.floor === stage.floor);
      return {
        corners: read(),
        label: label.value.trim(),
        floor: zone ? zone.floor : floorIsNamed ? stage.floor : null,
      };
    },
  });
  return { element, tool };
}
