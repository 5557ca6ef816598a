// The site as the hub last described it, kept up to date.

import { ago, length, sentence } from "./dom.js";
import { get, sleep } from "./hub.js";

const ASK_EVERY_MS = 60;
const RETRY_MS = 1000;
const TRAIL_S = 12;
const LONGEST_GLIDE_S = 0.5;
export const FRESH_S = 5; // after this a fix says where a tag was, not where it is
const SILENT_ANCHOR_S = 20; // four reports missed
const SOURCE_WORDS = { bluetooth: "Bluetooth", magnetic: "the magnetic field" };
const TAG_COLOURS = 6;
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export const now = () => performance.now() / 1000;
const entries = new Map(); // by kind, then by name: {value, at}
const tables = ["areas", "anchors", "speakers", "tags", "zones", "floors"];

/** Each table is a Map by name. */
export const site = Object.fromEntries(tables.map((table) => [table, new Map()]));
/** By tag: {fix, at, trail, from, glideS}. */
export const tracks = new Map();

export const all = (kind) => entries.get(kind) ?? new Map();
export const entry = (kind, name = "") => all(kind).get(name);
export const latest = (kind, name = "") => entry(kind, name)?.value;
export const title = (row) => row.label || row.name;
export const zoneTitle = (name) => title(site.zones.get(name) ?? { name });
/** Good to metres, with no height, speed or paths. */
export const isRough = (fix) => fix.source in SOURCE_WORDS;
export const anchorPlace = (anchor) => anchor.position ?? anchor.near;

/** An area that names no floor is shown on the first. */
export const floorOf = (area) => site.areas.get(area)?.floor ?? site.floorNames[0];

/** Calls `changed(kinds)` after each batch, and `connected(state)` with "live", "lost" or "refused". */
export async function follow(changed, connected) {
  let run = "";
  let serial = 0;
  for (;;) {
    let batch;
    try {
      batch = await get(`/api/changes?run=${run}&since=${serial}`);
    } catch (error) {
      if (error.status === 401) return connected("refused");
      connected("lost");
      await sleep(RETRY_MS);
      continue;
    }
    if (batch.run !== run) [entries, tracks].forEach((kept) => kept.clear());
    ({ run, serial } = batch);
    for (const [kind, name, value, age] of batch.changes) take(kind, name, value, now() - age);
    connected("live");
    changed(new Set(batch.changes.map(([kind]) => kind)));
    await sleep(document.hidden ? RETRY_MS : ASK_EVERY_MS);
  }
}

function take(kind, name, value, at) {
  if (!entries.has(kind)) entries.set(kind, new Map());
  entries.get(kind).delete(name); // keeps them in the order in which they came
  entries.get(kind).set(name, { value, at });
  if (kind === "site") takeSite(value);
  if (kind === "fix") takeFix(value, at);
}

function takeSite(described) {
  Object.assign(site, described);
  for (const table of tables) site[table] = new Map(described[table].map((row) => [row.name, row]));
  described.tags.forEach((tag, index) => (tag.colour = `tag-${index % TAG_COLOURS}`));
  const floors = new Set([...site.floors.keys(), ...described.areas.map((area) => area.floor).filter(Boolean)]);
  site.floorNames = floors.size ? [...floors] : [""];
  for (const name of tracks.keys()) {
    if (!site.tags.has(name)) [tracks, all("fix"), all("no_fix"), all("presence")].forEach((kept) => kept.delete(name));
  }
}

function takeFix(fix, at) {
  const last = tracks.get(fix.tag);
  const continues = last && at - last.at < FRESH_S && floorOf(last.fix.area) === floorOf(fix.area);
  const trail = continues && !isRough(fix) && !isRough(last.fix) ? [...last.trail, { x: last.fix.x, y: last.fix.y, at: last.at }] : [];
  tracks.set(fix.tag, {
    fix,
    at,
    trail: trail.filter((point) => at - point.at < TRAIL_S),
    from: continues ? shownAt(last, at) : [fix.x, fix.y],
    glideS: continues && !stillness.matches ? Math.min(at - last.at, LONGEST_GLIDE_S) : 0,
  });
}

/** A dot glides to its latest fix, and never runs ahead of it. */
export function shownAt({ fix, at, from, glideS }, time) {
  const share = glideS > 0 ? Math.min(Math.max((time - at) / glideS, 0), 1) : 1;
  return [from[0] + (fix.x - from[0]) * share, from[1] + (fix.y - from[1]) * share];
}

/** {mark, tone, word, why}. The mark and the word say the same as the colour. */
export function tagState(name) {
  const [track, failure, presence] = [tracks.get(name), entry("no_fix", name), latest("presence", name)];
  const age = track ? now() - track.at : Infinity;
  const failing = failure && now() - failure.at < FRESH_S;
  const zoneAndError = () => [presence?.zones[0] && zoneTitle(presence.zones[0]), `±${length(track.fix.r95_m)}`];
  if (age < FRESH_S && isRough(track.fix)) {
    const word = [...zoneAndError(), track.fix.source].filter(Boolean).join(" · ");
    const why = `Without sound, it is placed roughly by ${SOURCE_WORDS[track.fix.source]}.`;
    return { mark: "◌", tone: site.tags.get(name).colour, word, why: failing ? `${why} ${failure.value.detail}` : why };
  }
  if (failing && failure.at > (track?.at ?? -Infinity) + 1) {
    const why = `${failure.value.detail} Heard by ${failure.value.heard_by.join(", ")}.`;
    return { mark: "!", tone: "warn", word: "No fix", why };
  }
  if (age < FRESH_S) {
    return { mark: "●", tone: site.tags.get(name).colour, word: zoneAndError().filter(Boolean).join(" · ") };
  }
  const heardAt = Math.max(track?.at ?? -Infinity, failure?.at ?? -Infinity);
  const advice = "Check that it is switched on, uncovered, and in a room with anchors.";
  if (heardAt === -Infinity) {
    return {
      mark: "○",
      tone: "idle",
      word: "Not heard",
      why: `No anchor has heard it since the hub started. ${advice}`,
    };
  }
  const when = ago(now() - heardAt);
  const word = presence?.lost ? `Lost, heard ${when}` : `Heard ${when}`;
  return { mark: "○", tone: "idle", word, why: `It was last heard ${when}. ${advice}` };
}

export const clockOf = (anchor) => latest("area", anchor.area)?.clocks[anchor.name];

/** Like tagState. The most serious thing comes first. */
export function anchorState(anchor) {
  const [report, online, clock] = [entry("anchor", anchor.name), latest("online", anchor.name), clockOf(anchor)];
  const state = (mark, tone, word, why) => ({ mark, tone, word, why });
  if (online === false || (report && now() - report.at > SILENT_ANCHOR_S)) {
    return state("×", "bad", "Offline", "It has stopped reporting. Check its power and its network.");
  }
  if (report?.value.problem) return state("!", "bad", "Fault", sentence(report.value.problem));
  if (report?.value.pressed) return state("★", "warn", "Button pressed");
  if (!anchor.position)
    return state("?", "warn", "Not surveyed", "Run the survey, or type its position, under Set up.");
  if (clock?.state === "moved")
    return state("!", "warn", "Moved", "It is not where the site file says. Run the survey.");
  if (clock?.state === "duplicate")
    return state("!", "warn", "Name used twice", "Two anchors run under this name. Flash one with its own.");
  if (report?.value.undervoltage) return state("!", "warn", "Low voltage", "Give it a stronger power supply.");
  if (clock?.state === "locked") return state("✓", "good", "In step");
  if (!report && clock?.state !== "locking") {
    return state("×", "idle", "Never seen", "It has not reported yet. Provision it, flash its card, and switch it on.");
  }
  return state("…", "idle", "Listening", "Its clock is not in step yet. The speakers see to that when a tag is heard.");
}
