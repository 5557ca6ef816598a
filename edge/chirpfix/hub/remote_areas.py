"""Areas whose solvers run in other processes: which they are, and their results on the hub's clock."""

import math
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from chirpfix.link import Link, Received
from chirpfix.live_messages import AreaResult, Online
from chirpfix.messages import Fix, NoFix
from chirpfix.remote_clock import RemoteClock
from chirpfix.topics import name_in

MOST_RESULTS_PER_S = 2000
ANNOUNCE_EVERY_S = 3.0
GONE_AFTER_S = 10.0  # a broker that was itself restarted sends no last will
KEPT_CLAIM_LASTS_S = ANNOUNCE_EVERY_S + 1  # one that the broker kept may be months old
BACKLOG_COMES_WITHIN_S = 2.0


class RemoteAreas:
    def __init__(
        self, link: Link, on_change: Callable[[], None], on_result: Callable[[Fix | NoFix], None], dropped: Counter[str]
    ) -> None:
        self._on_change, self._on_result, self._dropped = on_change, on_result, dropped
        self._clocks: dict[str, RemoteClock] = {}
        self._claimed_until_s: dict[str, float] = {}
        self._new_clock_at_s: dict[str, float] = {}
        link.subscribe(link.topics.area("+", "online"), Online, self._on_online)
        link.subscribe(link.topics.area("+", "result"), AreaResult, self._on_message, most_per_s=MOST_RESULTS_PER_S)

    def __contains__(self, area: str) -> bool:
        return area in self._claimed_until_s

    def forget_silent(self, now_s: float) -> None:
        for area in [area for area, until_s in self._claimed_until_s.items() if now_s > until_s]:
            del self._claimed_until_s[area]
            self._on_change()

    def _on_online(self, received: Received[Online]) -> None:
        area = name_in(received.topic)
        was_claimed = area in self
        if received.message.online:
            self._claimed_until_s[area] = received.at_s + (KEPT_CLAIM_LASTS_S if received.retained else GONE_AFTER_S)
            if not was_claimed and area in self._clocks:
                # After a silence: either a backlog, which only the old clock shows to be old, or another machine.
                self._new_clock_at_s[area] = received.at_s + BACKLOG_COMES_WITHIN_S
        else:
            for table in (self._claimed_until_s, self._clocks, self._new_clock_at_s):
                table.pop(area, None)
        if was_claimed != (area in self):
            self._on_change()

    def _on_message(self, received: Received[AreaResult]) -> None:
        area, result = name_in(received.topic), received.message.fix or received.message.no_fix
        if received.retained or area not in self or result is None or result.area != area:
            self._dropped["misaddressed"] += 1
            return
        if area not in self._clocks or received.at_s > self._new_clock_at_s.get(area, math.inf):
            self._clocks[area] = RemoteClock()
            self._new_clock_at_s.pop(area, None)
        offset_s = self._clocks[area].offset_s(received.message.sent_s, received.at_s)
        self._on_result(replace(result, t=result.t + offset_s))
