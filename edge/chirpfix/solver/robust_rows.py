"""Fits many rows at once when each has so many spare ranges that no hypotheses are needed."""

from dataclasses import dataclass

import numpy as np

from chirpfix.solver.volume import Volume

DEGREES = 1.5  # of Student's t; measured timing errors have tails this heavy
LOOSEST_M = 1.5  # what counts as noise at first; it is brought down to the true noise step by step
ANNEALING_STEPS, SETTLING_STEPS = 16, 6
EARLY_WEIGHT = 6.0  # while annealing; most gross errors are late
INLIER = 3.5  # in noise deviations
SPARE_RANGES = 4
RIVAL_NATS = 6.0
SAME_PLACE_M = 0.05
LONGEST_STEP_M = 2.0


@dataclass(frozen=True)
class RobustFits:
    position: np.ndarray  # (rows, 3)
    covariance: np.ndarray  # (rows, 3, 3)
    clear: np.ndarray  # (rows, n)
    settled: np.ndarray  # rows that had ranges to spare and one answer


def fit_rows(
    anchors: np.ndarray, range_m: np.ndarray, weight: np.ndarray, sigma_m: float, volume: Volume, height_m: float | None
) -> RobustFits:
    """`range_m` and `weight` are (rows, n); an unheard range has no weight. Arrays below are (starts, rows, ...)."""
    free = [0, 1, 2, 3] if height_m is None else [0, 1, 3]
    state = np.zeros((len(volume.starts), len(range_m), 4))
    state[..., :3] = volume.starts[:, None]
    if height_m is not None:
        state[..., 2] = height_m
    state[..., 3] = -np.linalg.norm(anchors - state[..., None, :3], axis=-1).mean(axis=-1)
    for scale_m in [*np.geomspace(LOOSEST_M, sigma_m, ANNEALING_STEPS), *[sigma_m] * SETTLING_STEPS]:
        rays = state[..., None, :3] - anchors
        length_m = np.sqrt(np.einsum("...i,...i", rays, rays) + 1e-6)[..., None]
        jacobian = np.concatenate([rays / length_m, np.ones_like(length_m)], axis=-1)[..., free]
        late_m = range_m - length_m[..., 0] - state[..., 3:]
        spread = DEGREES * scale_m**2 + late_m**2
        if scale_m > 4 * sigma_m:
            spread /= np.where(late_m < 0, EARLY_WEIGHT, 1)
        weighted = jacobian.swapaxes(-1, -2) * ((DEGREES + 1) * weight / spread)[..., None, :]
        normal = weighted @ jacobian + 1e-3 * np.eye(len(free))
        step = np.linalg.solve(normal, weighted @ late_m[..., None])[..., 0]
        moved_m = np.sqrt((step[..., :-1] ** 2).sum(axis=-1, keepdims=True))
        state[..., free] += step * (LONGEST_STEP_M / moved_m.clip(min=LONGEST_STEP_M))
    cost = (DEGREES + 1) / 2 * (weight * np.log(spread)).sum(axis=-1) + volume.penalty(state[..., :3], np.zeros(3))
    best = cost.argmin(axis=0), np.arange(len(range_m))
    elsewhere = np.abs(state[..., :3] - state[best][:, :3]).max(axis=-1) > SAME_PLACE_M
    rival = (elsewhere & (cost < cost[best] + RIVAL_NATS)).any(axis=0)
    clear = (np.abs(late_m[best]) < INLIER * sigma_m) & (weight > 0)
    covariance = np.zeros((len(range_m), 3, 3))
    axes = slice(len(free) - 1)
    covariance[:, axes, axes] = np.linalg.inv(normal[best])[:, axes, axes] * (DEGREES + 3) / (DEGREES + 1)
    settled = (clear.sum(axis=1) >= len(free) + SPARE_RANGES) & ~rival & (moved_m[best][:, 0] < sigma_m)
    return RobustFits(state[best][:, :3], covariance, clear, settled)
