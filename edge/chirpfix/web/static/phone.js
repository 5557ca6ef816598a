// The phone page: pings as one tag, and shows where the hub says that tag is.

import { Brush, boxCorners, drawGrid } from "./brush.js";
import { Camera } from "./camera.js";
import { ago, byId, length, place, say, set } from "./dom.js";
import { explain, get, sleep } from "./hub.js";
import { Pinger } from "./pinger.js";

const ASK_EVERY_MS = 250;
const FRESH_S = 5;
const UNHEARD_S = 10; // the anchors' clocks take a few seconds to lock
const TRAIL_FIXES = 24;
const AROUND_M = 4; // shown on each side of the phone, where the area has no bounds
const STATES = {
  off: ["○ Stopped", "idle", "Start"],
  playing: ["● Pinging", "good", "Stop"],
  paused: ["‖ Paused", "warn", "Stop"],
  interrupted: ["! Interrupted", "warn", "Resume"],
};

const [brush, camera, pinger] = [new Brush(byId("room")), new Camera(), new Pinger(() => show())];
let status = null; // the hub's latest answer
let [hubProblem, startProblem] = [null, null];
let trail = [];
let playingSinceMs = 0;

function problem() {
  if (hubProblem || startProblem) return hubProblem ?? startProblem;
  if (status?.silent) return "The site is muted, or in its quiet hours. This phone pings again when that ends.";
  if (pinger.state === "interrupted") return "The phone has stopped this page's sound. Press Resume.";
  if (pinger.state !== "playing" || (status.fix?.age_s < FRESH_S && status.fix.source === "acoustic")) return null;
  if (status.no_fix?.age_s < FRESH_S) return `Heard, but not placed. ${status.no_fix.detail}`;
  const unheard = performance.now() - playingSinceMs > UNHEARD_S * 1000;
  return unheard && "No anchor hears this phone. Raise the volume, turn silent mode off, and uncover the speaker.";
}

function show() {
  const [words, tone, action] = STATES[pinger.state];
  const fix = status?.fix;
  if (pinger.state !== "playing") playingSinceMs = performance.now();
  set(byId("name"), { textContent: status?.tag ?? "chirpfix" });
  set(byId("state"), { textContent: words, className: tone });
  set(byId("switch"), { textContent: action, disabled: !status });
  set(byId("position"), {
    textContent: fix ? place([fix.x, fix.y, fix.z]) : "No position yet",
    className: fix?.age_s < FRESH_S ? "" : "idle",
  });
  set(byId("error"), { textContent: fix ? `x, y, z within ${length(fix.r95_m)}, ${ago(fix.age_s)}` : "" });
  say(byId("problem"), problem());
  const mayLock = pinger.state === "playing" && !pinger.keepsScreenOn;
  say(byId("advice"), mayLock && "This browser will not keep the screen on. Pings stop when it locks.");
  draw(fix);
}

function draw(fix) {
  Object.assign(camera, { width: byId("room").clientWidth, height: byId("room").clientHeight });
  camera.fit(fix?.bounds ?? [-AROUND_M, AROUND_M].map((away) => [(fix?.x ?? 0) + away, (fix?.y ?? 0) + away]));
  brush.clear(camera.width, camera.height, "ground");
  drawGrid(brush, camera);
  if (!fix) return;
  const [screen, ink] = [(point) => camera.toScreen(point), fix.age_s < FRESH_S ? "accent" : "muted"];
  if (fix.bounds) brush.line(boxCorners(fix.bounds).map(screen), { stroke: "muted", width: 1.5, closed: true });
  brush.line(trail.map(screen), { stroke: ink, alpha: 0.4, width: 3 });
  brush.circle(screen([fix.x, fix.y]), fix.r95_m * camera.scale, { fill: ink, fillAlpha: 0.16, stroke: ink });
  brush.circle(screen([fix.x, fix.y]), 7, { fill: ink });
}

const complain = (error) => (startProblem = explain(error));

byId("switch").onclick = () => {
  startProblem = null;
  if (["playing", "paused"].includes(pinger.state)) pinger.stop();
  else pinger.start().catch(complain);
};

for (;;) {
  try {
    const [earlier, latest] = [status, await get("/api/phone")];
    [status, hubProblem] = [latest, null];
    if (earlier && earlier.ping !== latest.ping) pinger.load().catch(complain);
    if (latest.fix && latest.fix.t !== earlier?.fix?.t)
      trail = [...trail.slice(-TRAIL_FIXES), [latest.fix.x, latest.fix.y]];
  } catch (error) {
    if (error.status === 401) {
      [status, hubProblem] = [null, error.message];
      pinger.stop();
      break;
    }
    hubProblem = "The hub is not answering. This page keeps trying.";
    if (status?.fix) status.fix.age_s = Math.max(status.fix.age_s + ASK_EVERY_MS / 1000, FRESH_S);
  }
  pinger.hold(Boolean(hubProblem || status.silent));
  show();
  await sleep(ASK_EVERY_MS);
}
