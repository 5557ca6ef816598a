// Runs the survey of one area, shows what it found on the map, and saves that.

import { h, length, place, say, sentence, set } from "./dom.js";
import { post } from "./hub.js";
import { onFloor } from "./layers.js";
import { latest, site } from "./live.js";
import { attempt, button, buttons, field, heading, help, notice, rowList, stack } from "./panel.js";
import { stage } from "./stage.js";

const STATE_WORDS = { listening: "Listening to the speakers…", solving: "Solving…", saved: "The positions are saved." };

export function surveyPage() {
  const area = h("select", {}, ...[...site.areas.keys()].map((name) => h("option", { value: name }, name)));
  area.value = onFloor(site.areas, stage.floor)[0]?.name ?? area.value;
  const [refusal, problem, found] = [notice(), notice(), rowList()];
  const [state, progress] = [h("p", { role: "status" }), h("progress", { ariaLabel: "Survey" })];
  const start = button("Start the survey", () => attempt(refusal, () => post("/api/survey", { name: area.value })));
  const save = button("Save these positions", () => attempt(refusal, () => post("/api/survey/save")), "primary");
  const tool = { points: [] };
  return {
    tool,
    element: stack(
      heading("Survey"),
      help(
        "The anchors' speakers ping in turn, for 20 seconds or more, and their distances place every anchor. First put each within a metre of its place, then keep the room clear.",
      ),
      site.areas.size > 1 && field("Area", area),
      state,
      progress,
      found.element,
      problem,
      refusal,
      buttons(start, save),
    ),
    refresh() {
      const survey = latest("survey");
      const run = survey?.area === area.value ? survey : {};
      const anchors = run.anchors ?? [];
      say(state, STATE_WORDS[run.state] ?? (anchors.length && "The rings on the map are the positions found."));
      say(problem, sentence(run.problem));
      set(progress, { hidden: !["listening", "solving"].includes(run.state), value: run.progress ?? 1 });
      set(start, { disabled: ["listening", "solving"].includes(survey?.state) });
      set(save, { hidden: !anchors.length || Boolean(run.problem) });
      found.fill(
        anchors.map(({ name, place: at, sigma_m }) => ({
          key: name,
          name,
          mark: "◎",
          tone: "idle",
          note: `${place(at)} ±${length(sigma_m)}`,
        })),
      );
      tool.points = anchors.map((anchor) => anchor.place);
    },
  };
}
