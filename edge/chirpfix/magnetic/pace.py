"""Tells samples that are sent as they are taken from a backlog or a flood, by the device's own clock."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from chirpfix.magnetic.walk import LONGEST_GAP_S

LATEST_S = 2.0  # under what a first answer needs, so that no stretch of a backlog is long enough for one
FASTEST_HZ = 500  # of a phone's magnetometer
FASTEST_PACE = 2.0  # seconds of samples in a second
BURST_S = 5.0  # of this allowance can be saved up


class Pace:
    """One device's. Its clock may pause or start again, so only a change in its lag says anything."""

    def __init__(self) -> None:
        self._lag_s = 0.0
        self._last_s = math.inf  # on the device's clock
        self._busy_until_s = -math.inf

    def objection(self, times_s: Sequence[float], received_s: float) -> Literal["stale", "flooding"] | None:
        """To one message. After "stale", the samples before it must not be joined to those after."""
        if not times_s:
            return None
        lag_s, restarted, self._last_s = received_s - times_s[-1], times_s[-1] < self._last_s, times_s[-1]
        if restarted or abs(lag_s - self._lag_s) > LATEST_S:
            self._lag_s = lag_s
            if not restarted:
                return "stale"
        if self._busy_until_s > received_s:
            return "flooding"
        spanned_s = sum(min(abs(later - earlier), LONGEST_GAP_S) for earlier, later in pairwise(times_s))
        cost_s = max(spanned_s, len(times_s) / FASTEST_HZ) / FASTEST_PACE
        self._busy_until_s = max(self._busy_until_s, received_s - BURST_S) + cost_s
        return None
