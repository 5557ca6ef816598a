"""Ties each anchor's sample time to the hub's clock, well enough to group arrivals and to tell old ones."""

import math
from collections.abc import Callable
from typing import Literal

from chirpfix.messages import Arrival

STALE_S = 1.0  # a message this much later than the promptest is not news
CREEP = 3e-4  # more than two crystals can differ
LAG_SETTLES_S = 2.0  # a lag that holds for this long, at one anchor alone, is lost sound
SHARED_LAG_SETTLES_S = 600.0  # at most of them it is the network, unless they share a computer that was paused
LAG_STEADY_S = 0.3
GAINED_S = 0.6  # messages that come this much sooner than at first show that the first were held up
DRAINS_S = 1.0  # and those that follow within this may be more of that backlog
RETIRED_EPOCHS = 8
RIVAL_SILENT_S = 4.0  # after which the one that still speaks is believed again
SLOWEST_DECISION_S = 1.5

Freshness = Literal["fresh", "restarted", "stale", "old_epoch", "duplicate_name"]


class Epochs:
    """One anchor's present epoch. No host's date is used: only when messages reach the hub."""

    def __init__(self, lag_is_shared: Callable[[], bool] = lambda: False) -> None:
        self.offset_s = 0.0  # the hub's clock less the anchor's sample time, at the promptest message
        self.heard_at_s = -math.inf
        self._lag_is_shared = lag_is_shared
        self._epoch: str | None = None
        self._ended_t: dict[str, float] = {}  # each earlier epoch's sample time when the next one came
        self._lagging: tuple[float, float] | None = None  # since when, and with what offset
        self._rival_heard_s = self._draining_until_s = -math.inf
        self._gained_s = 0.0  # beyond what the crystals explain

    @property
    def lagging(self) -> bool:
        return self._lagging is not None

    def has_rival(self, now_s: float) -> bool:
        """Whether two captures run at once under this name. Nothing says which is the real one."""
        return now_s - self._rival_heard_s < RIVAL_SILENT_S

    def admit(self, arrival: Arrival, now_s: float) -> Freshness:
        if not 0 <= arrival.sent_t - arrival.t <= SLOWEST_DECISION_S:
            return "stale"
        same = arrival.epoch == self._epoch
        freshness = self._continue(now_s - arrival.sent_t, now_s) if same else self._change(arrival, now_s)
        return "duplicate_name" if self.has_rival(now_s) else freshness

    def _change(self, arrival: Arrival, now_s: float) -> Freshness:
        if arrival.epoch in self._ended_t and now_s - self.heard_at_s < RIVAL_SILENT_S:
            if arrival.sent_t > self._ended_t[arrival.epoch] + STALE_S:
                self._rival_heard_s = now_s
            return "old_epoch"
        if self._ended_t.pop(arrival.epoch, None) is not None:
            self._rival_heard_s = -math.inf
        if self._epoch:
            self._ended_t[self._epoch] = now_s - self.offset_s
        if len(self._ended_t) > RETIRED_EPOCHS:
            del self._ended_t[next(iter(self._ended_t))]
        self._epoch = arrival.epoch
        return self._accept("restarted", now_s - arrival.sent_t, now_s)

    def _continue(self, offset_s: float, now_s: float) -> Freshness:
        creep_s = CREEP * (now_s - self.heard_at_s)
        if offset_s < self.offset_s + creep_s + STALE_S:
            offset_s = min(offset_s, self.offset_s + creep_s)
            self._gained_s = max(self._gained_s + self.offset_s - offset_s - creep_s, 0)
            if self._gained_s > GAINED_S:
                self._draining_until_s = now_s + DRAINS_S
                return self._accept("restarted", offset_s, now_s)
            return self._accept("stale" if now_s < self._draining_until_s else "fresh", offset_s, now_s)
        if self._lagging is None or abs(offset_s - self._lagging[1]) > LAG_STEADY_S:
            self._lagging = (now_s, offset_s)
        elif now_s - self._lagging[0] >= (SHARED_LAG_SETTLES_S if self._lag_is_shared() else LAG_SETTLES_S):
            return self._accept("restarted", offset_s, now_s)
        return "stale"

    def _accept(self, freshness: Freshness, offset_s: float, now_s: float) -> Freshness:
        self.offset_s, self.heard_at_s, self._lagging = offset_s, now_s, None
        if freshness == "restarted":
            self._gained_s = 0
        return freshness
