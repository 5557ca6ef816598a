"""Publishes each tag's events and presence: the zones that it enters and leaves, and whether it is lost."""

from collections.abc import Callable
from typing import Literal

from chirpfix.events import Presence, TagEvent
from chirpfix.hub.floors import floors_by_area
from chirpfix.hub.output import Output
from chirpfix.hub.presence import FIXES_IN_A_ROW, ROUGH_FIXES_IN_A_ROW, Outline, Whereabouts
from chirpfix.link import Clock, Link, Received
from chirpfix.live_messages import LiveFix
from chirpfix.site import Site
from chirpfix.topics import name_in


class Zones(Output):
    """Other outputs may read `presence`, and append to `on_event` and `on_presence`."""

    def __init__(self, link: Link, wall_clock: Clock) -> None:
        self.presence: dict[str, Presence] = {}  # a tag is missing until its first fix, or until it is lost
        self.on_event: list[Callable[[TagEvent], None]] = []
        self.on_presence: list[Callable[[Presence], None]] = []
        self._link, self._wall_clock = link, wall_clock
        self._site = Site()
        self._floors: dict[str, str] = {}
        self._outlines: dict[str, Outline] = {}
        self._whereabouts: dict[str, Whereabouts] = {}
        self._last_fix_s: dict[str, float] = {}  # of the tags that are not lost
        link.subscribe(link.topics.tag("+", "presence"), Presence, self._on_retained)

    def on_site(self, site: Site) -> None:
        self._site, self._floors = site, floors_by_area(site)
        outlines = {name: Outline(zone) for name, zone in site.zones.items()}
        self._outlines = dict(sorted(outlines.items(), key=lambda item: item[1].area_m2))
        for tag in self._whereabouts.keys() - site.tags.keys():
            self._lose(tag, "deleted")
            del self._whereabouts[tag], self.presence[tag]
            self._link.publish(self._link.topics.tag(tag, "presence"), b"", retain=True)
        for tag in site.tags.keys() - self._whereabouts.keys():
            self._whereabouts[tag], self._last_fix_s[tag] = Whereabouts(), self._link.clock()
        for tag in self.presence:
            self._drop_deleted_zones(tag)

    def on_fix(self, fix: LiveFix) -> None:
        self._last_fix_s[fix.tag] = self._link.clock()
        floor = self._floors.get(fix.area)
        in_a_row = ROUGH_FIXES_IN_A_ROW if fix.source == "bluetooth" else FIXES_IN_A_ROW
        self._whereabouts[fix.tag].move(self._outlines, floor, fix.x, fix.y, fix.r95_m, fix.t, in_a_row, fix.room)
        self._update(fix.tag, False, "moved", fix.unix_time_s)

    def tick(self, now_s: float) -> None:
        for tag, last_fix_s in list(self._last_fix_s.items()):
            if now_s - last_fix_s > self._site.tags[tag].lost_after_s:
                self._lose(tag, "lost")

    def _lose(self, tag: str, cause: Literal["lost", "deleted"]) -> None:
        self._last_fix_s.pop(tag, None)
        self._whereabouts[tag] = Whereabouts()
        self._update(tag, True, cause, self._wall_clock())

    def _drop_deleted_zones(self, tag: str) -> None:
        self._whereabouts[tag].zones.intersection_update(self._outlines)
        self._update(tag, self.presence[tag].lost, "deleted", self._wall_clock())

    def _on_retained(self, received: Received[Presence]) -> None:
        """Carries on from before a restart, so that no tag enters a zone twice."""
        tag, earlier = name_in(received.topic), received.message
        if not received.retained or tag in self.presence:
            return
        if tag not in self._site.tags:
            self._link.publish(received.topic, b"", retain=True)
            return
        self._whereabouts[tag] = Whereabouts(earlier.zones)
        self._keep(tag, earlier)
        self._drop_deleted_zones(tag)

    def _update(self, tag: str, lost: bool, cause: Literal["moved", "lost", "deleted"], unix_time_s: float) -> None:
        inside, earlier = self._whereabouts[tag].zones, self.presence.get(tag)
        zones = [zone for zone in self._outlines if zone in inside]
        if earlier and (earlier.lost, earlier.zones) == (lost, zones):
            return
        was_lost, was_in = (earlier.lost, earlier.zones) if earlier else (True, [])
        unix_time_s = round(unix_time_s, 4)
        events = [TagEvent(tag=tag, event="found", unix_time_s=unix_time_s)] if was_lost and not lost else []
        for zone in was_in:
            if zone not in inside:
                events.append(TagEvent(tag=tag, event="leave", zone=zone, cause=cause, unix_time_s=unix_time_s))
        for zone in reversed(zones):
            if zone not in was_in:
                events.append(TagEvent(tag=tag, event="enter", zone=zone, unix_time_s=unix_time_s))
        if lost and not was_lost:
            events.append(TagEvent(tag=tag, event="lost", unix_time_s=unix_time_s))
        self._keep(tag, Presence(tag=tag, lost=lost, zones=zones, unix_time_s=unix_time_s))
        for event in events:
            self._link.publish(self._link.topics.tag(tag, "event"), event)
            for listener in self.on_event:
                listener(event)

    def _keep(self, tag: str, presence: Presence) -> None:
        self.presence[tag] = presence
        self._link.publish(self._link.topics.tag(tag, "presence"), presence, retain=True)
        for listener in self.on_presence:
            listener(presence)
