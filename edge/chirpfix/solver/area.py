"""One area's arrivals in; fixes, the reasons for none, and requests for speaker pings out."""

import math
import statistics
from collections import Counter

from chirpfix.messages import AnchorClock, AreaStatus, Arrival, Fix, NoFix, NoFixReason, PingRequest
from chirpfix.physics import temperature_c
from chirpfix.site import Site
from chirpfix.solver.clocks import Clocks, middle_s
from chirpfix.solver.epochs import STALE_S, Epochs
from chirpfix.solver.grouping import Group, Grouper
from chirpfix.solver.layout import Layout
from chirpfix.solver.locator import Locator
from chirpfix.solver.schedule import Schedule

Event = Fix | NoFix | PingRequest

UNHEARD_S = 2 * 300 + 30.0  # two of an idle area's pings
LIKELY_CLEAR_LINK = 0.2  # p_los; speakers are put where the anchors can see them
PROMPT_S = 0.2  # from the middle of a ping at the nearest anchor, until the farthest one's message is in
TIMEKEEPER_SILENT_S = 120.0
FASTEST_SPEAKER_MPS = 1.0  # it stands still, and two crystals make it seem to move by a tenth of this
ADVICE: dict[NoFixReason, str] = {
    "too_few_anchors": "Too few placed anchors heard it. Add or survey anchors, or give the tag's height.",
    "clocks_not_locked": "Too few of the anchors that heard it are in step yet. If this lasts, check the speakers.",
    "too_few_clear_paths": "Too many paths were blocked. Uncover the tag, or add anchors.",
    "out_of_bounds": "The paths fit only a place outside the bounds. Widen them, or check the anchors' positions.",
    "ambiguous": "The paths fit more than one place. Set the site's bounds or the tag's height, or spread the anchors.",
}


class AreaSolver:
    """`now_s` is any steady clock, read when the arrival is received. Results are timed on it.

    They are timed by way of the first anchor, or if `live`, of them all, since any one may have a slow network.
    """

    def __init__(self, site: Site, area: str, shared_clock: bool = False, live: bool = False):
        self.dropped: Counter[str] = Counter()
        self._site, self._area, self._live = site, area, live
        self._layout = Layout.of(site, area)
        self._clocks = Clocks(self._layout, shared_clock)
        self._locator = Locator(self._clocks, site.area(area).bounds)
        anchors = site.anchors_in(area)
        self._epochs = {name: Epochs(self._most_are_lagging) for name in anchors}
        self._grouper = Grouper({(name, 0) for name in anchors} | set(self._layout.microphones))
        on_anchors = [name for name, speaker in site.speakers_in(area).items() if speaker.anchor]
        self._schedule = Schedule(on_anchors if len(anchors) > 1 and not shared_clock else [])
        self._site_less_hub_s = self._slowest_less_hub_s = 0.0  # by the usual anchor's messages, and the slowest's
        self._now_s = -math.inf

    def adopt(self, site: Site) -> bool:
        """Carries on with an edited site, clocks and all. False, and no change, if the edit needs a new solver."""
        earlier, area = self._site, self._area
        if _fixtures(site, area) != _fixtures(earlier, area):
            return False
        for name, tag in earlier.tags.items():
            if name not in site.tags or site.tags[name].height != tag.height:
                self._locator.forget(name)
        if site.area(area).bounds != earlier.area(area).bounds:
            self._locator = Locator(self._clocks, site.area(area).bounds)
        self._site = site
        return True

    def add(self, arrival: Arrival, now_s: float) -> list[Event]:
        events = self.advance(now_s)
        epochs, is_tag = self._epochs.get(arrival.anchor), arrival.source in self._site.tags
        if epochs is None or not (is_tag or arrival.source in self._layout.speakers):
            self.dropped["unknown_anchor" if epochs is None else "foreign_source"] += 1
            return events
        if not is_tag and abs(arrival.radial_mps) > FASTEST_SPEAKER_MPS:
            self.dropped["implausible"] += 1
            return events
        freshness, anchor = epochs.admit(arrival, now_s), self._layout.anchors.get(arrival.anchor, -1)
        if freshness not in ("fresh", "restarted"):
            if freshness == "duplicate_name" and anchor in self._clocks.clocks:
                self._clocks.forget(anchor)
            self.dropped[freshness] += 1
            return events
        if freshness == "restarted" and anchor >= 0:
            self._clocks.forget(anchor)
            self._grouper.withdraw(arrival.anchor)
            self._schedule.clock_lost(now_s)
        if is_tag:
            self._schedule.tag_heard(now_s)
        clock = self._clocks.clocks.get(anchor)
        time_s = middle_s(arrival) + epochs.offset_s + self._site_less_hub_s
        prompt_by_s = math.inf
        precise = is_tag and clock is not None and clock.trusted
        if clock and precise:
            time_s = clock.site_time_s(middle_s(arrival))
            prompt_by_s = time_s - self._slowest_less_hub_s + PROMPT_S
        groups = self._grouper.add(arrival, time_s, precise, now_s, prompt_by_s)
        if groups is None:
            self.dropped["repeated_or_late"] += 1
        return events + self._work(groups or [])

    def advance(self, now_s: float) -> list[Event]:
        """Call this about every 50 ms, so that pings which some anchor missed are not kept waiting."""
        self._now_s = now_s
        events = self._work(self._grouper.overdue(now_s))
        if speaker := self._schedule.next_speaker(now_s):
            events.append(PingRequest(speaker=speaker))
        return events

    def status(self) -> AreaStatus:
        described, clocks = self._clocks.describe(self._now_s + self._site_less_hub_s), {}
        for name, epochs in self._epochs.items():
            if epochs.has_rival(self._now_s):
                clocks[name] = AnchorClock("duplicate")
            elif self._now_s - epochs.heard_at_s < UNHEARD_S:
                clocks[name] = described.get(self._layout.anchors.get(name, -1), AnchorClock("locking"))
            else:
                clocks[name] = AnchorClock("unheard")
        return AreaStatus(
            area=self._area,
            clocks=clocks,
            temperature_c=round(temperature_c(self._clocks.speed_mps), 1),
            position_error_m=round(self._clocks.position_sigma_m, 4),
        )

    def _most_are_lagging(self) -> bool:
        lagging = [e.lagging for e in self._epochs.values() if e.lagging or self._now_s - e.heard_at_s < 2 * STALE_S]
        return sum(lagging) > 1 and 2 * sum(lagging) >= len(lagging)

    def _work(self, groups: list[Group]) -> list[Event]:
        events: list[Event] = []
        for group in groups:
            if group.arrivals and group.source in self._site.tags:
                events.append(self._answer(group))
            elif group.source in self._layout.speakers:
                self._synchronise(group)
        return events

    def _synchronise(self, group: Group) -> None:
        anchors, restarts = self._layout.anchors, self._clocks.restarts
        heard = {
            anchors[name]: a for (name, which), a in sorted(group.arrivals.items()) if name in anchors and not which
        }
        self._clocks.hear(self._layout.speakers[group.source], heard, group.time_s)
        position = self._layout.speaker_positions[self._layout.speakers[group.source]]
        self._locator.learn_mirrors(group.source, position, [a for a in heard.values() if a.p_los > LIKELY_CLEAR_LINK])
        if self._clocks.restarts > restarts:
            self._schedule.clock_lost(self._now_s)
        clocks = [(clock, self._epochs[name]) for name, at in anchors.items() if (clock := self._clocks.clocks.get(at))]
        clocks = [(clock, epochs) for clock, epochs in clocks if clock.trusted] or clocks
        ahead_s = [clock.site_s - clock.local_s - epochs.offset_s for clock, epochs in clocks]
        if ahead_s:
            self._site_less_hub_s, self._slowest_less_hub_s = statistics.median(ahead_s), min(ahead_s)

    def _answer(self, group: Group) -> Fix | NoFix:
        arrivals = [arrival for _, arrival in sorted(group.arrivals.items())]
        found = self._locator.locate(group.source, self._site.tags[group.source].height, arrivals, group.time_s)
        if isinstance(found, str):
            return NoFix(
                tag=group.source,
                t=self._hub_time_s(group.time_s),
                area=self._area,
                reason=found,
                detail=ADVICE[found],
                heard_by=list(dict.fromkeys(arrival.anchor for arrival in arrivals)),
                p_los=max(arrival.p_los for arrival in arrivals),
            )
        x, y, z = found.position.round(4).tolist()
        first, second, third = map(tuple, found.covariance.round(9).tolist())
        return Fix(
            tag=group.source,
            t=self._hub_time_s(found.site_time_s),
            x=x,
            y=y,
            z=z,
            r95_m=round(found.r95_m, 4),
            los=found.los,
            nlos=found.nlos,
            area=self._area,
            velocity=tuple(found.velocity.round(3).tolist()),
            covariance=(first, second, third),
        )

    def _hub_time_s(self, site_time_s: float) -> float:
        """Offline, it is a time on the recording of the first anchor that is heard."""
        for name, anchor in () if self._live else self._layout.anchors.items():
            clock, epochs = self._clocks.clocks.get(anchor), self._epochs[name]
            if clock and self._now_s - epochs.heard_at_s < TIMEKEEPER_SILENT_S:
                return round(float(clock.local_time_s(site_time_s) + epochs.offset_s), 6)
        return round(float(site_time_s - self._site_less_hub_s), 6)


def _fixtures(site: Site, area: str) -> object:
    """All that an area's clocks rest on."""
    anchors = [(name, anchor.position, anchor.second_microphone) for name, anchor in site.anchors_in(area).items()]
    speakers = [(name, s.anchor, s.offset, s.distance, s.position) for name, s in site.speakers_in(area).items()]
    return anchors, speakers, site.area(area).temperature_c, site.signal.band_hz
