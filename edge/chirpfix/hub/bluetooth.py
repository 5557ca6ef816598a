"""Tells the anchors which tags to scan for, learns from their reports, and follows a tag that has lost its sound."""

import math
from collections import deque
from dataclasses import dataclass, field

from chirpfix.ble.radio_map import FEWEST_STATIONS, RadioMap
from chirpfix.ble.teaching import Reading, Teacher
from chirpfix.ble.tracker import LOST_AFTER_S, RadioFix, RadioTracker
from chirpfix.evidence_messages import LARGEST_ORDER_BYTES, RadioReport, ScanOrder
from chirpfix.hub.fallback import Estimate, Fallback
from chirpfix.hub.output import Output
from chirpfix.hub.radio_maps import RadioMaps, radio_map_path
from chirpfix.hub.service import Hub
from chirpfix.link import Received
from chirpfix.live_messages import LiveFix
from chirpfix.remote_clock import RemoteClock
from chirpfix.site import Site
from chirpfix.topics import name_in

OLDEST_READING_S = 1.0
REPORTS_COME_WITHIN_S = 0.3
RECENT_S = 4.0  # of readings, with which a track begins
MOST_REPORTS_PER_S = 12  # of one anchor, which is more readings than a radio can hear
GAIN_DB = 4.0  # the deviation of what a pocket or a body takes from all of a tag's readings at once
STRONGEST_KEPT = 20  # readings that vote for the floor
NO_SCAN = ScanOrder(tags={})


@dataclass
class _Followed:
    teacher: Teacher = field(default_factory=Teacher)
    recent: deque[Reading] = field(default_factory=deque)
    untracked: list[Reading] = field(default_factory=list)
    tracker: RadioTracker | None = None
    last: Estimate | None = None  # from sound or from the tracker


class Bluetooth(Output):
    def __init__(self, hub: Hub, fallback: Fallback) -> None:
        self.radio_maps = RadioMaps(radio_map_path(hub.site_file.path))
        self._hub, self._link, self._fallback = hub, hub.link, fallback
        self._tags: dict[str, _Followed] = {}
        self._orders: dict[str, ScanOrder] = {}  # of the anchors that scan
        self._clocks: dict[str, tuple[str, RemoteClock]] = {}  # by anchor, with its run
        topics = hub.link.topics
        hub.link.subscribe(topics.radio("+"), RadioReport, self._on_report, most_per_s=MOST_REPORTS_PER_S)
        hub.link.subscribe(topics.scan("+"), ScanOrder, self._on_kept_order, largest_bytes=LARGEST_ORDER_BYTES)

    def on_site(self, site: Site) -> None:
        order = ScanOrder(tags={name: tag.bluetooth for name, tag in site.tags.items() if tag.bluetooth})
        self.radio_maps.use(site)
        self._tags = {name: self._tags.get(name) or _Followed() for name in order.tags}
        earlier = self._orders
        self._orders = {name: order for name, anchor in site.anchors.items() if anchor.bluetooth and order.tags}
        for anchor in earlier.keys() | self._orders.keys():
            if earlier.get(anchor) != self._orders.get(anchor):
                self._link.publish(self._link.topics.scan(anchor), self._orders.get(anchor, NO_SCAN), retain=True)

    def on_fix(self, fix: LiveFix) -> None:
        if fix.source == "acoustic" and (followed := self._tags.get(fix.tag)):
            followed.teacher.add_fix(fix)
            followed.tracker = None
            floor = self.radio_maps.area_floors.get(fix.area)
            followed.last = Estimate(fix.source, fix.t, fix.x, fix.y, fix.r95_m, floor)

    def tick(self, now_s: float) -> None:
        for tag, followed in self._tags.items():
            for lesson in followed.teacher.lessons(now_s, self.radio_maps.stations):
                self.radio_maps.learn(lesson)
            while followed.recent and now_s - followed.recent[0].t_s > RECENT_S:
                followed.recent.popleft()
            if followed.recent and self._fallback.has_lost_sound(tag, now_s):
                self._follow(tag, followed, now_s)
            followed.untracked.clear()
        if self._tags:
            self.radio_maps.tick(now_s)

    def close(self) -> None:
        self.radio_maps.close()

    def _on_kept_order(self, received: Received[ScanOrder]) -> None:
        """Stops a scan whose tags, or whose anchor, were taken out of the site file while the hub was down."""
        if received.retained and received.message.tags and name_in(received.topic) not in self._orders:
            self._link.publish(received.topic, NO_SCAN, retain=True)

    def _on_report(self, received: Received[RadioReport]) -> None:
        anchor, report, dropped = name_in(received.topic), received.message, self._hub.dropped
        if anchor not in self._orders or received.retained:
            dropped["stale" if received.retained else "unknown_anchor"] += 1
            return
        if anchor not in self._clocks or self._clocks[anchor][0] != report.run:
            self._clocks[anchor] = report.run, RemoteClock()
        offset_s = self._clocks[anchor][1].offset_s(report.sent_t, received.at_s)
        for heard in report.readings:
            if (followed := self._tags.get(heard.tag)) is None:
                dropped["unknown_source"] += 1
            elif heard.t > report.sent_t + 0.01 or self._link.clock() - heard.t - offset_s > OLDEST_READING_S:
                dropped["stale"] += 1
            else:
                reading = Reading(heard.t + offset_s, anchor, heard.rssi_dbm)
                followed.teacher.add_reading(reading)
                followed.recent.append(reading)
                followed.untracked.append(reading)

    def _follow(self, tag: str, followed: _Followed, now_s: float) -> None:
        floor = self._loudest_floor(followed)
        if floor is None or (radio_map := self.radio_maps.maps.get(floor)) is None:
            return
        readings = followed.untracked
        if followed.tracker is None or followed.tracker.map is not radio_map:
            followed.tracker, readings = _begun(radio_map, floor, followed, now_s)
        fixes: list[RadioFix] = []
        for t_s, station, rssi_dbm in sorted(readings):
            fixes += followed.tracker.add(t_s, station, rssi_dbm - followed.teacher.gain_db)
        fixes += followed.tracker.advance(now_s - REPORTS_COME_WITHIN_S)
        if fixes and (fix := fixes[-1]).stations >= FEWEST_STATIONS and fix.plausible:
            followed.last = Estimate("bluetooth", fix.t_s, fix.x, fix.y, fix.r95_m, floor)
            self._fallback.offer(tag, followed.last)

    def _loudest_floor(self, followed: _Followed) -> str | None:
        floors = self.radio_maps.floors
        if len(choices := set(floors.values())) <= 1:
            return next(iter(choices), None)
        strongest = sorted(followed.recent, key=lambda reading: reading.rssi_dbm)[-STRONGEST_KEPT:]
        votes = [floors[reading.station] for reading in strongest if reading.station in floors]
        return max(votes, key=votes.count, default=None)


def _begun(radio_map: RadioMap, floor: str, followed: _Followed, now_s: float) -> tuple[RadioTracker, list[Reading]]:
    """A track that starts where the tag was last placed, if that is recent, and the readings since."""
    tracker, last, since_s = RadioTracker(radio_map, GAIN_DB), followed.last, -math.inf
    if last and last.floor == floor and now_s - last.t < LOST_AFTER_S:
        tracker.start_at(last.t, last.x, last.y, last.r95_m)
        since_s = last.t
    return tracker, [reading for reading in followed.recent if reading.t_s >= since_s]
