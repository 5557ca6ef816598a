"""Two ways to compare a trace with the training walks. Each scores every room, and "some other place", in nats."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chirpfix.magnetic.walk import RATE_HZ

WINDOWS = (60, 45, 25)  # in samples: the longest that fits is used. Pace is steady for about 6 s.
WINDOW_POINTS = 16
WINDOW_HOP = 2 * RATE_HZ
MOST_WINDOWS = 30
PACES = 1.1 ** np.arange(-5, 6)  # beside the training walk's
OVERHANG = RATE_HZ  # a walk may start or end this far outside a training walk
SLIDE = 1.5  # samples between the stretches that are tried
NOISE_UT = 0.5  # no match is closer than the sensor allows
SHARPNESS = 8  # a smooth window has about this many independent values
CHANCE_ERROR = 0.42  # of the trace's own variation: 19 in 20 walks match other corridors worse than this
FULL_LENGTH = 8 * RATE_HZ  # a shorter trace is more easily matched by chance
SAME_LEVEL_UT = 3.0  # the mean field repeats to this while the phone keeps its calibration
SAME_LEVEL_ODDS = 8

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
USUAL_GAP_UT = 1.0  # the least that is assumed between two walks of one room
STRANGE_GAP = 3.0  # times the median gap between two walks of one room


class Scores(NamedTuple):
    rooms: np.ndarray
    elsewhere: float


class RouteMatcher:
    """Finds the trace's rises and falls, on three axes, in a training walk at any pace.

    Each axis's mean is removed, since it moves by tens of microtesla whenever a phone recalibrates.
    """

    def __init__(self, traces: Sequence[np.ndarray], rooms: np.ndarray) -> None:
        self._traces = traces
        self._members = rooms == np.arange(rooms.max() + 1)[:, None]
        self._longest = min(max(len(traces[walk]) for walk in np.flatnonzero(room).tolist()) for room in self._members)
        self._stretches: dict[int, list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = {}

    def scores(self, trace: np.ndarray, usable: np.ndarray) -> Scores:
        """`usable` says which training walks may be matched."""
        length = next((n for n in WINDOWS if n <= min(len(trace), self._longest + OVERHANG)), WINDOWS[-1])
        count = min(MOST_WINDOWS, 1 + int(np.ceil((len(trace) - length) / WINDOW_HOP)))
        shapes, levels = _windows(trace, np.linspace(0, len(trace) - length, count), length - 1)
        squares, shifts = self._closest(shapes, levels, length)
        by_room = np.where((self._members & usable)[:, :, None], squares, np.inf)
        errors_ut = np.sqrt(by_room.min(axis=1).mean(axis=1) + NOISE_UT**2)
        shifts_ut = shifts[by_room.argmin(axis=1), np.arange(count)].mean(axis=1)
        same_level = np.log1p(SAME_LEVEL_ODDS * np.exp(-0.5 * (shifts_ut / SAME_LEVEL_UT) ** 2))
        variation_ut = np.sqrt(np.vecdot(shapes, shapes).mean() / WINDOW_POINTS)
        chance_ut = np.hypot(CHANCE_ERROR * variation_ut * min(1, len(trace) / FULL_LENGTH) ** 0.5, 1e-3)
        return Scores(same_level - SHARPNESS * np.log(errors_ut), -SHARPNESS * np.log(chance_ut))

    def _closest(self, shapes: np.ndarray, levels: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """By training walk and window: the best stretch's mean squared error, and how far its level is."""
        if length not in self._stretches:
            self._stretches[length] = [_stretches(trace, length) for trace in self._traces]
        squares, shifts = np.full((2, len(self._traces), len(shapes)), np.inf)
        for walk, (known_shapes, sizes, known_levels) in enumerate(self._stretches[length]):
            if len(sizes):
                costs = sizes - 2 * shapes @ known_shapes.T
                squares[walk] = (costs.min(axis=1) + np.vecdot(shapes, shapes)).clip(min=0) / WINDOW_POINTS
                shifts[walk] = np.linalg.norm(known_levels[costs.argmin(axis=1)] - levels, axis=1)
        return squares, shifts


class LevelMatcher:
    """Compares how the field's magnitude is distributed, which holds for any path and any grip."""

    def __init__(self, traces: Sequence[np.ndarray], rooms: np.ndarray) -> None:
        self._levels = np.array([_quantiles(trace) for trace in traces])
        self._members = rooms == np.arange(rooms.max() + 1)[:, None]
        gaps_ut = np.sqrt(np.square(self._levels[:, None] - self._levels).mean(axis=2))
        self._gaps_ut = np.where(self._members[rooms] & ~np.eye(len(rooms), dtype=bool), gaps_ut, np.inf)

    def scores(self, trace: np.ndarray, usable: np.ndarray) -> Scores:
        gaps_ut = np.sqrt(np.square(self._levels - _quantiles(trace)).mean(axis=1) + NOISE_UT**2)
        nearest_ut = np.where(self._members & usable, gaps_ut, np.inf).min(axis=1)
        repeats_ut = self._gaps_ut[usable][:, usable].min(axis=1, initial=np.inf)
        repeats_ut = repeats_ut[np.isfinite(repeats_ut)]
        usual_ut = max(USUAL_GAP_UT, float(np.median(repeats_ut)) if len(repeats_ut) else 0)
        return Scores(-len(QUANTILES) * np.log(nearest_ut), -len(QUANTILES) * np.log(STRANGE_GAP * usual_ut))


def _quantiles(trace: np.ndarray) -> np.ndarray:
    return np.quantile(np.linalg.norm(trace, axis=1), QUANTILES)


def _stretches(trace: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spans = (length - 1) * PACES
    starts = [np.arange(-OVERHANG, len(trace) - 1 + OVERHANG - span, SLIDE) for span in spans]
    shapes, levels = _windows(trace, np.concatenate(starts), np.repeat(spans, [len(some) for some in starts])[:, None])
    return shapes, np.vecdot(shapes, shapes), levels


def _windows(trace: np.ndarray, starts: np.ndarray, spans: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's shape, (windows, 3 * WINDOW_POINTS), and its mean level, (windows, 3)."""
    at = starts[:, None] + spans * np.linspace(0, 1, WINDOW_POINTS)
    points = np.stack([np.interp(at, np.arange(len(trace)), axis) for axis in trace.T], axis=1, dtype=np.float32)
    levels = points.mean(axis=2)
    return (points - levels[:, :, None]).reshape(len(starts), 3 * WINDOW_POINTS), levels
