"""Follows one tag over a radio map, reading by reading, with a grid filter."""

import math
from collections import Counter, deque
from dataclasses import dataclass

import numpy as np

from chirpfix.ble.radio_map import RadioMap
from chirpfix.ble.survey import WEAKEST_DBM

STEP_S = 1.0
WANDER_M = 0.9  # along each axis in one step; a state for velocity did no better on simulated walks
TRUST = 0.85  # of one step's evidence, since the map's own error repeats from step to step
LOST_AFTER_S = 10.0  # a walker could by then be anywhere
ANYWHERE = 1e-7  # the share of belief that is spread over the floor each step, so that a wrong track recovers
RECENT_STEPS = 4
MOST_SURPRISE = 4.0  # mean squared error, in deviations, at the cell that fits best
MOST_ON_RIM = 0.1  # of the likelihood, in the map's outer two cells
OUTSIDE_WIDENS = 1.0  # beyond the surveyed box the map knows no walls, so r95_m grows by up to this share
RING_M = 0.1  # the resolution of r95_m


@dataclass(frozen=True)
class RadioFix:
    t_s: float  # on the readings' clock; it uses readings up to one step later
    x: float
    y: float
    r95_m: float
    stations: int  # how many heard the tag lately
    plausible: bool = True  # false if the readings fit nowhere, or fit the map's rim, which the tag may have passed


class RadioTracker:
    """Gives one fix a second while any station hears the tag. Times are seconds on one clock."""

    def __init__(self, radio_map: RadioMap, gain_db: float = 0) -> None:
        """`gain_db` is the deviation by which the tag may be stronger or weaker than the map."""
        self.map, self._gain_db = radio_map, gain_db
        self.dropped: Counter[str] = Counter()
        self._half_step = _blur(radio_map.ys), _blur(radio_map.xs)
        self._belief: np.ndarray | None = None
        self._start_s = -math.inf  # of the step being filled
        self._believed_s = -math.inf  # the start of the last step that had readings
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=RECENT_STEPS)
        self._sums = np.zeros((2, len(radio_map.stations)))  # power and count

    def start_at(self, t_s: float, x: float, y: float, r95_m: float) -> None:
        """Carries on from a position that is known by other means."""
        squares_m2 = np.square(self.map.xs - x) + np.square(self.map.ys[:, None] - y)
        self._belief = _normalised_exp(math.log(0.05) * squares_m2 / max(r95_m, WANDER_M) ** 2)
        self._start_s = self._believed_s = t_s

    def add(self, t_s: float, station: str, rssi_dbm: float) -> list[RadioFix]:
        row = self.map.stations.get(station)
        if row is None:
            self.dropped["from a station that is not on the map"] += 1
        elif not (WEAKEST_DBM <= rssi_dbm < 0 and math.isfinite(t_s)):
            self.dropped["impossible"] += 1
        elif t_s < self._start_s - LOST_AFTER_S:
            self.dropped["late"] += 1
        else:
            fixes = self.advance(t_s)
            if t_s - self._start_s >= LOST_AFTER_S:
                self._start_s, self._belief = t_s, None
            self._start_s += max(0, (t_s - self._start_s) // STEP_S) * STEP_S
            self._sums[0, row] += 10 ** (rssi_dbm / 10)
            self._sums[1, row] += 1
            return fixes
        return []

    def advance(self, now_s: float) -> list[RadioFix]:
        """The fix that is due by now, when no further reading has come to prompt it."""
        return self.finish() if now_s - self._start_s >= STEP_S else []

    def finish(self) -> list[RadioFix]:
        """The fix from the readings that no fix has used yet."""
        if not self._sums[1].any():
            return []
        sums, self._sums = self._sums, np.zeros_like(self._sums)
        self._recent.append((self._start_s, sums))
        log_likelihood, _ = self.map.misfit(sums[0], sums[1], self._gain_db)
        posterior = self._update(_normalised_exp(TRUST * log_likelihood))
        x, y = float(posterior.sum(axis=0) @ self.map.xs), float(posterior.sum(axis=1) @ self.map.ys)
        recent = np.sum([old for t_s, old in self._recent if self._start_s - t_s < RECENT_STEPS * STEP_S], axis=0)
        r95_m, plausible = self._judged(x, y, recent)
        return [RadioFix(self._start_s, x, y, r95_m, int(np.count_nonzero(recent[1])), plausible)]

    def _update(self, likelihood: np.ndarray) -> np.ndarray:
        """Moves the belief to the middle of this step, and returns where the tag was at the step's start."""
        if self._belief is None:
            before = _normalised_exp(self.map.log_prior)
        else:
            before = self._belief + ANYWHERE / likelihood.size
            for _ in range(2 * round((self._start_s - self._believed_s) / STEP_S) - 1):
                before = self._wandered(before)
        belief = self._wandered(before) * likelihood
        self._belief, self._believed_s = belief / belief.sum(), self._start_s
        posterior = before * self._wandered(likelihood)
        return posterior / posterior.sum()

    def _wandered(self, belief: np.ndarray) -> np.ndarray:
        return self._half_step[0] @ belief @ self._half_step[1]

    def _judged(self, x: float, y: float, recent: np.ndarray) -> tuple[float, bool]:
        """From the recent readings counted once. The filter's own spread would shrink while the map's error stays."""
        log_likelihood, squares = self.map.misfit(recent[0], recent[1], self._gain_db)
        surprise = max(1.0, float(squares.flat[log_likelihood.argmax()]))  # readings that fit nowhere say less
        rings = np.hypot(self.map.xs - x, self.map.ys[:, None] - y).ravel() // RING_M
        likelihood = _normalised_exp(log_likelihood / surprise + self.map.log_prior)
        within = np.bincount(rings.astype(int), likelihood.ravel()).cumsum()
        plausible = surprise <= MOST_SURPRISE and 1 - float(likelihood[2:-2, 2:-2].sum()) <= MOST_ON_RIM
        outside = self.map.log_prior < 0
        widening = 1 + OUTSIDE_WIDENS * float(likelihood[outside].sum())
        return round(float(np.searchsorted(within, 0.95) + 1) * RING_M * widening, 2), plausible


def _blur(axis: np.ndarray) -> np.ndarray:
    """Half a step's wandering. What would leave the floor stays where it is, so the edges are as likely as the rest."""
    near = np.exp(-np.square((axis[:, None] - axis) / WANDER_M).clip(max=50))
    near /= near.sum(axis=0).max()
    return near + np.diag(1 - near.sum(axis=0))


def _normalised_exp(logs: np.ndarray) -> np.ndarray:
    weights = np.exp((logs - logs.max()).clip(min=-60), dtype=float)
    return weights / weights.sum()
