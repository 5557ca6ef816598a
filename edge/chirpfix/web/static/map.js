// Starts the map page, and ties the stream from the hub to the header, the stage and the panel.

import { byId, h, say, sentence, set } from "./dom.js";
import { hasSecret, keepSecret, post } from "./hub.js";
import { FEW_TAGS } from "./layers.js";
import { follow, latest, site, title } from "./live.js";
import { anchorPage, livePage, tagPage } from "./live_pages.js";
import { panel } from "./panel.js";
import { anchorForm, setupPage, tagForm } from "./setup_pages.js";
import { stage } from "./stage.js";

const REFRESH_EVERY_MS = 400;
const CONNECTION = { live: ["● Live", "good"], lost: ["○ Reconnecting", "warn"], refused: ["× Locked", "bad"] };
const PAGES = { live: { anchor: anchorPage, tag: tagPage }, setup: { anchor: anchorForm, tag: tagForm } };
let connection = null;

function connected(state) {
  connection = state;
  set(byId("connection"), { textContent: CONNECTION[state][0], className: `pill ${CONNECTION[state][1]}` });
  if (state === "refused") {
    byId("wrong-token").hidden = !hasSecret();
    byId("sign-in").showModal();
  }
}

function changed(kinds) {
  if (kinds.has("site")) {
    document.title = `${site.name} · chirpfix`;
    byId("site-name").textContent = site.name;
    const options = site.floorNames.map((name) =>
      h("option", { value: name }, title(site.floors.get(name) ?? { name })),
    );
    byId("floor").replaceChildren(...options);
    byId("crowded").hidden = site.tags.size <= FEW_TAGS;
    byId("floor").hidden = options.length < 2;
    stage.showFloor(stage.floor);
    if (!panel.page) panel.home("live");
    refresh();
  }
  stage.redraw();
}

function trouble(hub) {
  if (connection === "lost") return "The hub is not answering, so what you see is out of date. This page keeps trying.";
  if (hub.broker_problem) return sentence(hub.broker_problem);
  if (hub.file_problem) return `The hub is keeping the last good site file. ${hub.file_problem}`;
  if (hub.silence?.muted) return "The speakers are muted, so the anchors' clocks drift and fixes stop.";
  if (hub.silence?.quiet_hours) return "These are quiet hours: the speakers are silent, so fixes stop.";
  return (site.advice && `No fixes yet: ${site.advice}`) ?? stage.planProblem;
}

function refresh() {
  const hub = latest("hub") ?? {};
  say(byId("banner"), trouble(hub));
  set(byId("mute"), { textContent: hub.silence?.muted ? "Unmute" : "Mute" });
  panel.page?.refresh?.();
  stage.redraw();
}

panel.homes = { live: livePage, setup: setupPage };
for (const tab of Object.keys(PAGES)) byId(`tab-${tab}`).onclick = () => panel.page && panel.home(tab);

stage.onPick = (picked) => {
  if (picked) panel.show(PAGES[panel.tab][picked.kind](picked.name));
  else if (panel.tab === "live") panel.home();
};
stage.onGrab = (picked) => {
  if (panel.tab !== "setup" || !panel.page.home || picked?.kind !== "anchor") return null;
  panel.show(anchorForm(picked.name));
  return stage.tool.click;
};
byId("floor").onchange = (event) => stage.showFloor(event.target.value);
byId("mute").onclick = () => post("/api/mute", !latest("hub")?.silence.muted).catch(() => {}); // the banner says why
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepSecret(event.target.token.value.trim().split("#").at(-1).replaceAll('"', ""));
  location.reload();
};
addEventListener("keydown", (event) => event.key === "Escape" && panel.page && !panel.page.home && panel.home());
setInterval(refresh, REFRESH_EVERY_MS);
follow(changed, connected);
