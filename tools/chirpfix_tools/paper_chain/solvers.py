"""Position from range differences: Chan and Ho's closed form (1994), then Foy's Taylor series (1976)."""

from dataclasses import dataclass
from itertools import product

import numpy as np

TAYLOR_ROUNDS = 30
CONVERGED_M = 1e-4


@dataclass(frozen=True)
class Differences:
    anchors: np.ndarray  # (n, 3)
    extra_m: np.ndarray  # (n - 1,): how much farther the tag is from each later anchor than from the first
    height_m: float | None

    @property
    def dimensions(self) -> int:
        return 3 if self.height_m is None else 2

    @property
    def weights(self) -> np.ndarray:
        """The inverse covariance: every difference shares the first anchor's error."""
        return np.eye(len(self.extra_m)) - 1 / len(self.anchors)

    def misfit_m(self, position: np.ndarray) -> np.ndarray:
        ranges_m = np.linalg.norm(position - self.anchors, axis=1)
        return self.extra_m - (ranges_m[1:] - ranges_m[0])


def chan(measured: Differences) -> list[np.ndarray]:
    """Every root, since the method leaves it to the user to pick the one in the region of interest."""
    free, origin = measured.dimensions, measured.anchors[0]
    baselines = measured.anchors[1:] - origin
    fixed = np.array([] if measured.height_m is None else [measured.height_m - origin[2]])
    # Squaring the ranges leaves equations that are linear in the position and the range to the first anchor.
    known = ((baselines**2).sum(1) - measured.extra_m**2) / 2 - baselines[:, free:] @ fixed
    if len(baselines) == free:
        base, slope = np.linalg.lstsq(baselines[:, :free], np.c_[known, -measured.extra_m])[0].T
        ranges_m = np.roots([slope @ slope - 1, 2 * base @ slope, base @ base + fixed @ fixed]).real
        return [origin + np.r_[base + slope * range_m, fixed] for range_m in ranges_m if range_m > 0]

    design = np.c_[baselines[:, :free], measured.extra_m]
    rough = _weighted(design, known, measured.weights)
    ranges_m = np.linalg.norm(np.r_[rough[:free], fixed] - baselines, axis=1) + CONVERGED_M
    weights = measured.weights / np.outer(ranges_m, ranges_m)
    first = _weighted(design, known, weights)
    # The second step imposes what the first ignored: the range follows from the position.
    scale = np.copysign(np.abs(first) + CONVERGED_M, first)
    squares = first**2 - np.r_[np.zeros(free), fixed @ fixed]
    information = design.T @ weights @ design / np.outer(scale, scale)
    sizes = np.sqrt(np.abs(_weighted(np.vstack([np.eye(free), np.ones(free)]), squares, information)))
    return [origin + np.r_[sizes * signs, fixed] for signs in product((1, -1), repeat=free)]


def taylor(measured: Differences, start: np.ndarray) -> np.ndarray | None:
    """None if it does not converge."""
    position = start.copy()
    for _ in range(TAYLOR_ROUNDS):
        offsets = position - measured.anchors
        directions = (offsets / (np.linalg.norm(offsets, axis=1)[:, None] + 1e-12))[:, : measured.dimensions]
        step = _weighted(directions[1:] - directions[0], measured.misfit_m(position), measured.weights)
        position[: measured.dimensions] += step
        if np.linalg.norm(step) < CONVERGED_M:
            return position
    return None


def _weighted(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(design.T @ weights @ design, design.T @ weights @ values)[0]
