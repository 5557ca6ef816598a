"""Where a source is at any time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from chirpfix.site.section import Point

STEP_S = 0.01  # interpolating between steps errs by under 0.1 mm
GAIT_HZ = 1.8
SHORTEST_TURN_S = 1.0
TURN_S_PER_MPS = 0.6  # keeps a runner's acceleration under 7 m/s^2


@dataclass(frozen=True)
class Standing:
    position: Point

    def at(self, t_s: ArrayLike) -> np.ndarray:
        """(..., 3) metres."""
        return np.zeros((*np.shape(t_s), 3)) + self.position


@dataclass(frozen=True)
class Walk:
    """Round the waypoints and back to the first, for ever, rounding the corners. Two waypoints give a straight line."""

    waypoints: tuple[Point, ...]
    speed_mps: float = 1.2
    stop_s: float = 0.0  # at every third waypoint
    bob_m: float = 0.01  # each step lifts the tag by this much above its mean height
    head_start_s: float = 0.0

    def at(self, t_s: ArrayLike) -> np.ndarray:
        """(..., 3) metres."""
        steps, part = np.divmod((np.asarray(t_s) + self.head_start_s) / STEP_S, 1)
        step = steps.astype(int) % (len(self._lap) - 1)
        here = self._lap[step]
        return here + (self._lap[step + 1] - here) * part[..., None]

    @cached_property
    def _lap(self) -> np.ndarray:
        corners, times_s = [self.waypoints[0]], [0.0]
        for number, point in enumerate([*self.waypoints[1:], self.waypoints[0]], 1):
            times_s.append(times_s[-1] + float(np.linalg.norm(np.subtract(point, corners[-1]))) / self.speed_mps)
            corners.append(point)
            if self.stop_s and number % 3 == 0:
                times_s.append(times_s[-1] + self.stop_s)
                corners.append(point)
        t_s = np.linspace(0, times_s[-1], int(times_s[-1] / STEP_S) + 1, endpoint=False)
        half = round(max(SHORTEST_TURN_S, TURN_S_PER_MPS * self.speed_mps) / STEP_S / 2)
        window = np.hanning(2 * half + 1) / half
        straight = [np.pad(np.interp(t_s, times_s, axis), half, "wrap") for axis in np.transpose(corners)]
        lap = np.transpose([np.convolve(axis, window, "valid") for axis in straight])
        pace = np.linalg.norm(np.roll(lap, -1, 0) - lap, axis=1) / (STEP_S * self.speed_mps)
        strides = round(GAIT_HZ * times_s[-1]) * np.arange(len(lap)) / len(lap)
        lap[:, 2] += self.bob_m * pace * np.sin(2 * np.pi * strides)
        return np.vstack([lap, lap[:1]])
