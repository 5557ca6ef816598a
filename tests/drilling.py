"""What the fault drills share: their seeds, their verdict, and a hub whose arrivals can be tampered with."""

import heapq
import itertools
import math

import pytest

from chirpfix.hub.outputs import add_outputs
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.live_messages import LiveFix, LiveNoFix
from chirpfix.messages import AreaStatus, PingRequest
from chirpfix_tools.simulator import ArrivalStream, Emission
from chirpfix_tools.simulator.scoring import WRONG_M
from live import HubRig, collect

BACK_WITHIN_S = 10
OLDEST_S = 2.2
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 7))]


def error_m(scene, fix, tag=None):
    return math.dist((fix.x, fix.y, fix.z), scene.position(tag or fix.tag, fix.t))


def assert_unharmed(scene, fixes, back_from_s):
    """No fix was wrong or came twice, and 10 s after `back_from_s` they had been flowing for four pings."""
    assert [(round(fix.t, 1), error_m(scene, fix)) for fix in fixes if error_m(scene, fix) > WRONG_M] == []
    for tag in scene.site.tags:
        times_s = [fix.t for fix in fixes if fix.tag == tag]
        assert all(later - earlier > 0.1 for earlier, later in itertools.pairwise(times_s))
        assert sum(back_from_s < t < back_from_s + BACK_WITHIN_S for t in times_s) >= 4


class Network:
    """Between the anchors and the broker. `tamper(arrival, at_s)` gives the (arrival, time) pairs to deliver."""

    def __init__(self, scene):
        self.tamper = lambda arrival, at_s: [(arrival, at_s)]
        self._streams, self._held, self._order = [], [], itertools.count()
        self.join(scene)

    def join(self, scene, alter=lambda arrival, at_s: arrival):
        """Adds what the anchors of `scene` hear. `alter` may change an arrival, or give None to leave it out."""
        self._streams.append((ArrivalStream(scene.on_request()), alter))

    def leave_out(self, unwanted):
        self._streams[0] = self._streams[0][0], lambda arrival, at_s: None if unwanted(arrival, at_s) else arrival

    def play(self, emission):
        for stream, _ in self._streams:
            stream.add(emission)

    def until(self, now_s):
        for stream, alter in self._streams:
            for heard, at_s in stream.until(now_s):
                for arrival, due_s in self.tamper(altered, at_s) if (altered := alter(heard, at_s)) else ():
                    heapq.heappush(self._held, (due_s, next(self._order), arrival))
        while self._held and self._held[0][0] <= now_s:
            yield heapq.heappop(self._held)[2], now_s


class Drill(HubRig):
    """The hub with its outputs. Speakers ping only when it asks."""

    def __init__(self, mosquitto, scene, folder):
        super().__init__(mosquitto, scene, folder)
        self.mosquitto, self.date_error_s = mosquitto, 0.0
        self.network = self._arrivals = Network(scene)
        self.fixes = []
        self.client.subscribe(self.topics.tag("+", "fix"), LiveFix, self._on_fix)
        self.client.subscribe(self.topics.command("+", "ping"), PingRequest, self._on_ping_request)
        self.no_fixes = collect(self.client, self.topics.tag("+", "status"), LiveNoFix)
        self.statuses = collect(self.client, self.topics.area("+", "status"), AreaStatus)
        self.restart_hub()

    def restart_hub(self):
        self.hub.link.__exit__()
        name = self.scene.site.name
        link = self.mosquitto.link(name, clock=lambda: self.now_s)
        self.hub = Hub(SiteFile(self.path, name), link, lambda: 1_800_000_000 + self.now_s + self.date_error_s)
        add_outputs(self.hub)
        self.mosquitto.callback(self.hub.close)
        link.settle()

    def run_until(self, scene_s, **options):
        self.run(scene_s - self.now_s, **options)

    def state_of(self, anchor):
        return next(status.clocks[anchor].state for status in reversed(self.statuses) if anchor in status.clocks)

    def assert_unharmed(self, back_from_s):
        self.run_until(back_from_s + BACK_WITHIN_S + 1)
        assert_unharmed(self.scene, self.fixes, back_from_s)
        assert not [reason for reason in self.hub.drops() if reason.startswith("error")]

    def _on_fix(self, received):
        assert 0 < received.at_s - received.message.t < OLDEST_S
        self.fixes.append(received.message)

    def _on_ping_request(self, received):
        self.network.play(Emission(self.now_s + 0.1, received.message.speaker))
