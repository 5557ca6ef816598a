"""The hub service: owns what is site-wide, and solves every area that no other process has taken."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import asdict

from chirpfix import __version__
from chirpfix.hub.floors import mistakes_of_floors
from chirpfix.hub.intake import objection
from chirpfix.hub.output import Output
from chirpfix.hub.remote_areas import RemoteAreas
from chirpfix.hub.site_file import SiteFile
from chirpfix.hub.solving import STATUS_EVERY_S, TICK_S, Solving
from chirpfix.link import Clock, Link, Received
from chirpfix.live_messages import AnchorStatus, HubStatus, LiveFix, LiveNoFix, Online, SharedSite, Silence
from chirpfix.messages import AreaStatus, Arrival, Fix, NoFix
from chirpfix.running import Every
from chirpfix.site import Site
from chirpfix.site.checks import mistakes_for_solving
from chirpfix.solver.handover import Handover
from chirpfix.solver.twins import Twins
from chirpfix.topics import name_in

log = logging.getLogger(__name__)

OLDEST_FIX_S = 2.0  # a healthy fix is about half a second old; a walker covers 3 m in this
HOUSEKEEPING_EVERY_S = 0.5
OUTPUT_TICK_S = 0.1
SWITCH_WORDS = {b"on": True, b"true": True, b"1": True, b"off": False, b"false": False, b"0": False}


class Hub:
    def __init__(self, site_file: SiteFile, link: Link, wall_clock: Clock = time.time) -> None:
        self.site_file, self.link = site_file, link
        self.silence = Silence(muted=site_file.was_muted(), quiet_hours=False)
        self.wall_clock = wall_clock
        self._outputs: list[Output] = []
        self.dropped = Counter[str]()
        self._handover, self._twins = Handover(), Twins()
        self._areas: list[str] = []
        self._solving = Solving(link, self._on_result)
        self._remote = RemoteAreas(link, self._choose_areas, self._on_result, self.dropped)
        self._housekeeping, self._reporting = Every(HOUSEKEEPING_EVERY_S), Every(STATUS_EVERY_S)
        self._ticking = Every(OUTPUT_TICK_S)
        topics = link.topics
        link.subscribe(topics.anchor("+", "arrival"), Arrival, self._on_arrival)
        link.subscribe(topics.anchor("+", "status"), AnchorStatus, self._on_anchor_status)
        link.subscribe(topics.anchor("+", "online"), Online, self._on_anchor_online)
        link.subscribe(topics.area("+", "status"), AreaStatus, self._on_area_status)
        link.subscribe(topics.set_mute, bytes, self._on_mute_switch, most_per_s=5)
        self._set_silence(self.silence.muted, announce=True)
        self._share_site()

    @property
    def site(self) -> Site:
        return self.site_file.site

    @property
    def summary(self) -> str:
        refused = self.site_file.problem and f"keeping the last good site file: {self.site_file.problem}"
        return f'hub of "{self.site.name}": {self.link.problem or refused or "running"}'

    def add(self, output: Output) -> None:
        self._outputs.append(output)
        output.on_site(self.site)
        output.on_silence(self.silence)

    def set_muted(self, muted: bool) -> None:
        if muted != self.silence.muted:
            self.site_file.remember_muted(muted)
            self._set_silence(muted)

    def publish_fix(self, fix: LiveFix) -> None:
        """To the tag's topic and to every output, whatever the fix's source."""
        self.link.publish(self.link.topics.tag(fix.tag, "fix"), fix)
        self._tell(lambda output: output.on_fix(fix))

    def restart_solving(self) -> None:
        """Forgets the clocks and tracks, as a restart would, and takes up the site file's site."""
        self._solving.solve(Site(), [])
        self._twins = Twins()
        self._share_site()

    def drops(self) -> dict[str, int]:
        return dict(self.dropped + self._solving.drops() + Counter(self.link.drops()))

    def step(self, wait_s: float = TICK_S) -> bool:
        now_s = self.link.deliver(wait_s)
        self._solving.advance(now_s)
        if self._ticking.due(now_s):
            self._tell(lambda output: output.tick(now_s))
        edited = False
        if self._housekeeping.due(now_s):
            self._remote.forget_silent(now_s)
            edited = self.site_file.reload()
            if edited and not self.site_file.problem:
                log.info("%s: the edit is accepted", self.site_file.path)
                self._share_site()
            self._set_silence(self.silence.muted)
        if self._reporting.due(now_s) or edited:
            status = HubStatus(software=__version__, problem=self.site_file.problem, dropped=self.drops())
            self.link.publish(self.link.topics.hub("status"), status, retain=True)
        return True

    def close(self) -> None:
        self._tell(lambda output: output.close())

    def _share_site(self) -> None:
        for key, problem in mistakes_for_solving(self.site):
            log.warning("no fixes yet: %s: %s: %s", self.site_file.path, key, problem)
            break
        for key, problem in mistakes_of_floors(self.site):
            log.warning("%s: %s: %s", self.site_file.path, key, problem)
        earlier, self._areas = self._areas, self.site.area_names()
        for area in set(earlier) - set(self._areas):
            self._clear_status(area)
        self._shared = SharedSite.of(self.site)
        self.link.publish(self.link.topics.layout, self._shared, retain=True)
        self._choose_areas()
        self._tell(lambda output: output.on_site(self.site))

    def _choose_areas(self) -> None:
        self._solving.solve(self._shared.site, [area for area in self._areas if area not in self._remote])

    def _set_silence(self, muted: bool, announce: bool = False) -> None:
        local_time = datetime.fromtimestamp(self.wall_clock()).time()
        silence = Silence(muted=muted, quiet_hours=self.site.quiet.includes(local_time))
        if announce or silence != self.silence:
            self.silence = silence
            self.link.publish(self.link.topics.mute, silence, retain=True)
            self._tell(lambda output: output.on_silence(silence))

    def _on_mute_switch(self, received: Received[bytes]) -> None:
        muted = SWITCH_WORDS.get(received.message.strip().lower())
        if muted is None:
            self.dropped["malformed"] += 1
        elif not received.retained:  # an old command must not undo a newer one
            self.set_muted(muted)

    def _on_arrival(self, received: Received[Arrival]) -> None:
        if reason := objection(received, self.site):
            self.dropped[reason] += 1
        else:
            self._tell(lambda output: output.on_arrival(received.message, received.at_s))
            self._solving.add(received.message, received.at_s)

    def _on_result(self, result: Fix | NoFix) -> None:
        age_s = self.link.clock() - result.t
        if result.tag not in self.site.tags:
            self.dropped["unknown_source"] += 1
        elif age_s > OLDEST_FIX_S:
            self.dropped["stale"] += 1
        elif self._handover.add(result):
            if screened := self._twins.screen(result, self.site.tags[result.tag].height):
                self._publish(screened, age_s)
            else:
                self.dropped["leap"] += 1

    def _publish(self, result: Fix | NoFix, age_s: float) -> None:
        unix_time_s = round(self.wall_clock() - age_s, 4)
        if isinstance(result, Fix):
            self.publish_fix(LiveFix(**asdict(result), unix_time_s=unix_time_s, age_s=round(age_s, 4)))
        else:
            no_fix = LiveNoFix(**asdict(result), unix_time_s=unix_time_s)
            self.link.publish(self.link.topics.tag(no_fix.tag, "status"), no_fix)
            self._tell(lambda output: output.on_no_fix(no_fix))

    def _on_anchor_status(self, received: Received[AnchorStatus]) -> None:
        if (anchor := name_in(received.topic)) in self.site.anchors:
            self._tell(lambda output: output.on_anchor_status(anchor, received.message))

    def _on_anchor_online(self, received: Received[Online]) -> None:
        if (anchor := name_in(received.topic)) in self.site.anchors:
            self._tell(lambda output: output.on_anchor_online(anchor, received.message.online))

    def _on_area_status(self, received: Received[AreaStatus]) -> None:
        if (area := name_in(received.topic)) not in self._areas:
            self._clear_status(area)
        elif received.message.area == area:
            self._tell(lambda output: output.on_area_status(received.message))

    def _clear_status(self, area: str) -> None:
        self.link.publish(self.link.topics.area(area, "status"), b"", retain=True)

    def _tell(self, call: Callable[[Output], None]) -> None:
        for output in self._outputs:
            try:
                call(output)
            except Exception:
                reason = f"error_in_{type(output).__name__}"
                if not self.dropped[reason]:
                    log.exception("%s failed. Further failures are only counted.", type(output).__name__)
                self.dropped[reason] += 1
