"""The live map, as one of the hub's outputs: `hub.add(LiveMap(hub, add_outputs(hub)))`."""

from itertools import count

from chirpfix.events import TagEvent
from chirpfix.hub.output import Output
from chirpfix.hub.service import Hub
from chirpfix.hub.zones import Zones
from chirpfix.link import Received
from chirpfix.live_messages import AnchorStatus, ChannelResponse, LiveFix, LiveNoFix
from chirpfix.messages import AreaStatus, Arrival
from chirpfix.site import Site
from chirpfix.topics import name_in
from chirpfix.web.server import Server
from chirpfix.web.state import MapState

EVENTS_KEPT = 50
LARGEST_CHANNEL_BYTES = 128 << 10


class LiveMap(Output):
    """On the hub's thread it only notes the latest values."""

    def __init__(self, hub: Hub, zones: Zones | None = None) -> None:
        self._hub, self._state = hub, MapState(hub)
        self._board, self._event_numbers = self._state.board, count()
        self._state.show_site(hub.site)
        topic = hub.link.topics.anchor("+", "channel")
        hub.link.subscribe(topic, ChannelResponse, self._on_channel, largest_bytes=LARGEST_CHANNEL_BYTES, most_per_s=5)
        if zones:
            zones.on_event.append(self._on_event)
            zones.on_presence.append(lambda presence: self._board.put("presence", presence.tag, presence))
        self.server = Server(self._state)

    def on_site(self, site: Site) -> None:
        self._state.show_site(site)

    def on_arrival(self, arrival: Arrival, now_s: float) -> None:
        if survey := self._state.survey:
            survey.hear(arrival, now_s)

    def on_fix(self, fix: LiveFix) -> None:
        self._board.put("fix", fix.tag, fix)

    def on_no_fix(self, no_fix: LiveNoFix) -> None:
        self._board.put("no_fix", no_fix.tag, no_fix)

    def on_area_status(self, status: AreaStatus) -> None:
        self._board.put("area", status.area, status)

    def on_anchor_status(self, anchor: str, status: AnchorStatus) -> None:
        self._board.put("anchor", anchor, status)

    def on_anchor_online(self, anchor: str, online: bool) -> None:
        self._board.put("online", anchor, online)

    def tick(self, now_s: float) -> None:
        hub = self._hub
        problems = {"broker_problem": hub.link.problem, "file_problem": hub.site_file.problem}
        self._board.put_if_changed("hub", "", {"silence": hub.silence, **problems})
        if survey := self._state.survey:
            survey.tick(now_s)

    def close(self) -> None:
        self.server.close()

    def _on_event(self, event: TagEvent) -> None:
        self._board.put("event", str(next(self._event_numbers) % EVENTS_KEPT), event)

    def _on_channel(self, received: Received[ChannelResponse]) -> None:
        if (anchor := name_in(received.topic)) in self._hub.site.anchors:
            self._board.put("channel", anchor, received.message)
