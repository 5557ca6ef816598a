// The Live tab: everything at a glance, and one tag or one anchor in full.

import { channelChart } from "./channel_chart.js";
import { ago, h, length, place, say } from "./dom.js";
import { post } from "./hub.js";
import { all, anchorState, clockOf, entry, floorOf, isRough, latest, now, site, tagState, tracks, zoneTitle } from "./live.js";
import { button, buttons, factList, heading, help, notice, panel, rowList, section, stack } from "./panel.js";
import { phonePage } from "./phone_link.js";
import { stage } from "./stage.js";

const EVENTS_SHOWN = 8;
const LONG_LIST = 16; // tags and anchors; more get a search box
const ASK_FOR_CHANNEL_EVERY_S = 1.5;
const EVENT_WORDS = {
  enter: ["→", "entered"],
  leave: ["←", "left"],
  lost: ["○", "was lost"],
  found: ["●", "was found"],
};
const CLOCK_WORDS = {
  unheard: "Hears no speaker",
  locking: "Locking",
  locked: "Locked",
  moved: "Anchor has moved",
  duplicate: "Two anchors have this name",
};

export function livePage() {
  const [tags, anchors] = [rowList("None. Add one under Set up."), rowList("None.")];
  const [zones, events] = [rowList("None yet. Draw one under Set up."), rowList("Nothing yet.")];
  const row = (kind, name, { mark, tone, word }, page) => ({
    key: `${kind} ${name}`,
    mark,
    tone,
    name,
    note: word,
    open: () => panel.show(page(name)),
  });
  const search = h("input", { type: "search", placeholder: "Find by name or state", ariaLabel: "Find" });
  const wanted = (one) => `${one.name} ${one.note}`.toLowerCase().includes(search.value.trim().toLowerCase());
  search.oninput = () => panel.page.refresh();
  return {
    element: stack(
      search,
      section("Tags", tags.element),
      section("Anchors", anchors.element),
      section("Zones", zones.element),
      section("Events", events.element),
    ),
    refresh() {
      search.hidden = site.tags.size + site.anchors.size <= LONG_LIST && !search.value;
      tags.fill([...site.tags.keys()].map((name) => row("tag", name, tagState(name), tagPage)).filter(wanted));
      anchors.fill(
        [...site.anchors.values()]
          .map((anchor) => row("anchor", anchor.name, anchorState(anchor), anchorPage))
          .filter(wanted),
      );
      zones.fill([...site.zones.keys()].map(zoneRow));
      events.fill([...all("event")].slice(-EVENTS_SHOWN).reverse().map(eventRow));
    },
  };
}

function zoneRow(name) {
  const inside = [...site.tags.keys()].filter((tag) => latest("presence", tag)?.zones.includes(name));
  const note = inside.length > 2 ? `${inside.length} tags` : inside.join(", ") || "Empty";
  return { key: name, mark: inside.length ? "◼" : "◻", tone: "zone", name: zoneTitle(name), note };
}

function eventRow([key, { value: event, at }]) {
  const [mark, verb] = EVENT_WORDS[event.event];
  const name = `${event.tag} ${verb} ${event.zone ? zoneTitle(event.zone) : ""}`.trim();
  return { key, mark, tone: "idle", name, note: ago(now() - at) };
}

export function tagPage(name) {
  const [why, facts, paths] = [notice(), factList(), rowList("None.")];
  why.role = null; // it counts the seconds, which an alert would read aloud
  const phone = buttons(button("Use a phone as this tag", () => panel.show(phonePage(name))));
  const followToItsFloor = (fix) => fix && floorOf(fix.area) !== stage.floor && stage.showFloor(floorOf(fix.area));
  let area = null;
  return {
    selected: { kind: "tag", name },
    element: stack(heading(name), why, facts.element, section("Paths of the last fix", paths.element), phone),
    refresh() {
      if (!site.tags.has(name)) return say(why, "This tag is no longer in the site file.");
      const { fix, at } = tracks.get(name) ?? {};
      if (fix?.area !== area) followToItsFloor(fix);
      area = fix?.area;
      say(why, tagState(name).why);
      facts.fill({
        "Last fix": fix ? ago(now() - at) : "None",
        "x, y, z": fix && !isRough(fix) && place([fix.x, fix.y, fix.z]),
        "x, y": fix && isRough(fix) && `${fix.x.toFixed(1)}, ${fix.y.toFixed(1)} m`,
        "95 % error": fix && length(fix.r95_m),
        Speed: fix && !isRough(fix) && `${Math.hypot(...fix.velocity).toFixed(1)} m/s`,
        Source: fix?.source,
        Zones: latest("presence", name)?.zones.map(zoneTitle).join(", ") || (site.zones.size && "None"),
        Area: site.areas.size > 1 && fix?.area,
        Code: String(site.tags.get(name).code),
      });
      paths.fill(
        [...site.anchors.values()]
          .filter((anchor) => anchor.area === fix?.area && !isRough(fix))
          .map((anchor) => pathRow(anchor.name, fix)),
      );
    },
  };
}

function pathRow(name, fix) {
  if (fix.los.includes(name)) return { key: name, name, mark: "✓", tone: "good", note: "Clear" };
  if (fix.nlos.includes(name)) return { key: name, name, mark: "×", tone: "bad", note: "Blocked" };
  return { key: name, name, mark: "–", tone: "idle", note: "Unheard" };
}

export function anchorPage(name) {
  const [why, clock, health] = [notice(), factList(), factList()];
  const chart = h("div", {}, help("Waiting for the anchor to hear a ping."));
  const given = (value, digits, unit) => value != null && `${value.toFixed(digits)} ${unit}`;
  let [askedAt, drawn] = [-Infinity, null];
  stage.showFloor(floorOf(site.anchors.get(name).area));
  return {
    selected: { kind: "anchor", name },
    element: stack(
      heading(name),
      why,
      section("Latest channel response", chart),
      section("Clock", clock.element),
      section("Health", health.element),
    ),
    refresh() {
      const anchor = site.anchors.get(name);
      if (!anchor) return say(why, "This anchor is no longer in the site file.");
      if (now() - askedAt > ASK_FOR_CHANNEL_EVERY_S && !document.hidden) {
        askedAt = now();
        post("/api/channel", { name }).catch(() => {}); // the header says when the hub is away
      }
      const [state, timing, report, channel] = [
        anchorState(anchor),
        clockOf(anchor),
        entry("anchor", name),
        latest("channel", name),
      ];
      if (channel && channel !== drawn) chart.replaceChildren(channelChart((drawn = channel)));
      say(why, state.why);
      clock.fill({
        State: CLOCK_WORDS[timing?.state] ?? "Unknown",
        Rate: given(timing?.rate_ppm, 1, "ppm"),
        Uncertainty: timing?.sigma_m != null && length(timing.sigma_m),
        "Air, by sound": timing?.state === "locked" && given(latest("area", anchor.area).temperature_c, 1, "°C"),
      });
      const status = report?.value ?? {};
      health.fill({
        Status: state.word,
        "x, y, z": anchor.position && place(anchor.position),
        Loudest: given(status.level_dbfs, 0, "dBFS"),
        Noise: given(status.noise_dbfs, 0, "dBFS"),
        Load: status.load != null && given(status.load * 100, 0, "%"),
        CPU: given(status.temperature_c, 0, "°C"),
        Overruns: report && String(status.overruns),
        Software: status.software,
        Reported: report && ago(now() - report.at),
      });
    },
  };
}
