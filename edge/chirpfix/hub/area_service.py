"""One area's solver in a process of its own. It learns the site from the hub, and sends its results there."""

import msgspec

from chirpfix.hub.intake import objection
from chirpfix.hub.remote_areas import ANNOUNCE_EVERY_S
from chirpfix.hub.solving import TICK_S, Solving
from chirpfix.link import LARGEST_SITE_BYTES, Link, Received
from chirpfix.live_messages import AreaResult, Online, SharedSite
from chirpfix.messages import Arrival, Fix, NoFix
from chirpfix.running import Every
from chirpfix.site import Site
from chirpfix.site.checks import nearest


class AreaService:
    def __init__(self, area: str, link: Link) -> None:
        self.area, self.link = area, link
        self.site: Site | None = None  # only while it is solving
        self._solving = Solving(link, self._send)
        self._announcing = Every(ANNOUNCE_EVERY_S)
        self._followed: set[str] = set()
        self._state = "waiting for the site file from the hub"
        link.subscribe(link.topics.layout, bytes, self._on_site, largest_bytes=LARGEST_SITE_BYTES)
        self._announce()

    @property
    def summary(self) -> str:
        return f'area "{self.area}": {self.link.problem or self._state}'

    def step(self) -> bool:
        now_s = self.link.deliver(TICK_S)
        self._solving.advance(now_s)
        if self.site and self._announcing.due(now_s):  # a repeated `false` would undo a namesake's claim
            self._announce()
        return True

    def _announce(self) -> None:
        """The hub stops solving an area that is claimed, so a process that cannot solve it must not claim it."""
        self.link.publish(self.link.topics.area(self.area, "online"), Online(online=self.site is not None), retain=True)

    def _on_site(self, received: Received[bytes]) -> None:
        try:
            site = msgspec.json.decode(received.message, type=SharedSite).site
        except (ValueError, msgspec.MsgspecError, RecursionError):  # the layout that it has may now be wrong
            site, problem = Site(), "it cannot read the hub's site file. Give both the same version of chirpfix."
        else:
            problem = f"the site has no such area. {nearest(self.area, site.area_names())}"
        anchors = site.anchors_in(self.area)
        self.site, self._state = (site, "solving") if anchors else (None, problem)
        self._solving.solve(site, [self.area] if anchors else [])
        self._announce()
        for anchor in anchors.keys() - self._followed:
            self._followed.add(anchor)
            self.link.subscribe(self.link.topics.anchor(anchor, "arrival"), Arrival, self._on_arrival)

    def _on_arrival(self, received: Received[Arrival]) -> None:
        if self.site and not objection(received, self.site):  # the hub hears it too, and keeps the count
            self._solving.add(received.message, received.at_s)

    def _send(self, result: Fix | NoFix) -> None:
        fix, no_fix = (result, None) if isinstance(result, Fix) else (None, result)
        message = AreaResult(sent_s=self.link.clock(), fix=fix, no_fix=no_fix)
        self.link.publish(self.link.topics.area(self.area, "result"), message)
