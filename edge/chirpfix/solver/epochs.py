"""Ties each anchor's sample time to the hub's clock, well enough to group arrivals and to tell old ones."""

from collections import deque
from typing import Literal

from chirpfix.messages import Arrival

STALE_S = 1.0  # a message this much later than the promptest is not news
CREEP = 3e-4  # more than two crystals can differ
LAG_SETTLES_S = 2.0  # a lag that holds for this long is lost sound, not a backlog
LAG_STEADY_S = 0.3
RETIRED_EPOCHS = 8
SUCCESSOR_SILENT_S = 5.0  # after which an earlier epoch that still speaks is believed again
SLOWEST_DECISION_S = 1.5

Freshness = Literal["fresh", "restarted", "stale", "old_epoch"]


class Epochs:
    """One anchor's present epoch. No host's date is used: only when messages reach the hub."""

    def __init__(self) -> None:
        self.offset_s = 0.0  # the hub's clock less the anchor's sample time, at the promptest message
        self.heard_at_s = -float("inf")
        self._epoch: str | None = None
        self._retired: deque[str] = deque(maxlen=RETIRED_EPOCHS)
        self._lagging: tuple[float, float] | None = None  # since when, and with what offset

    def admit(self, arrival: Arrival, now_s: float) -> Freshness:
        if not 0 <= arrival.sent_t - arrival.t <= SLOWEST_DECISION_S:
            return "stale"
        offset_s, silent_s = now_s - arrival.sent_t, now_s - self.heard_at_s
        if arrival.epoch != self._epoch:
            if arrival.epoch in self._retired and silent_s < SUCCESSOR_SILENT_S:
                return "old_epoch"
            if self._epoch:
                self._retired.append(self._epoch)
            self._epoch = arrival.epoch
            return self._accept("restarted", offset_s, now_s)
        expected_s = self.offset_s + CREEP * silent_s
        if offset_s < expected_s + STALE_S:
            return self._accept("fresh", min(offset_s, expected_s), now_s)
        if self._lagging is None or abs(offset_s - self._lagging[1]) > LAG_STEADY_S:
            self._lagging = (now_s, offset_s)
        elif now_s - self._lagging[0] >= LAG_SETTLES_S:
            return self._accept("restarted", offset_s, now_s)
        return "stale"

    def _accept(self, freshness: Freshness, offset_s: float, now_s: float) -> Freshness:
        self.offset_s, self.heard_at_s, self._lagging = offset_s, now_s, None
        return freshness
