"""Fits a position to one ping's paths under many hypotheses at once.

A hypothesis is a prior and a choice of which paths are clear. The state is position (3), velocity (3), the Doppler
shift of the tag's own clock, and the moment of emission. Times are given as distances.
"""

from dataclasses import dataclass, fields

import numpy as np

from chirpfix.solver.paths import blocked_density, normal_density
from chirpfix.solver.volume import Volume

POSITION, VELOCITY, TAG_CLOCK, EMISSION = slice(0, 3), slice(3, 6), 6, 7
STATE = 8
SETTLED_M = 0.06  # a step this short leaves an error of under a millimetre
LONGEST_STEP_M = 2.0
MOST_STEPS = 8
HOPELESS = 25.0  # nats behind the best; such a hypothesis need not settle
BENT_SHARE, BENT_SIGMA_MPS = 0.3, 0.05  # sound that bends around a body keeps nearly the direct path's Doppler


@dataclass(frozen=True)
class Ranges:
    """One ping at n microphones."""

    microphones: np.ndarray  # (n, 3)
    range_m: np.ndarray  # arrival times as distances; they share an unknown offset
    sigma_m: np.ndarray
    p_los: np.ndarray
    radial_mps: np.ndarray
    sigma_mps: np.ndarray  # very large where there is no radial speed
    wild_per_m: (
        np.ndarray | float
    )  # density of a time that is wrong in any direction, given that it is not a clear path's


@dataclass(frozen=True)
class Priors:
    """One row per way the tag may have got here."""

    mean: np.ndarray  # (k, STATE)
    information: np.ndarray  # (k, STATE, STATE)
    log_weight: np.ndarray  # log probability, plus half the log determinant of the information
    start: np.ndarray  # (k, STATE): where the search begins


@dataclass(frozen=True)
class Hypotheses:
    prior: np.ndarray  # row of the Priors
    clear: np.ndarray  # (h, n) bool
    state: np.ndarray
    covariance: np.ndarray
    jacobian: np.ndarray  # (h, n, STATE), of the ranges
    late_m: np.ndarray  # (h, n): each range's residual
    log_odds: np.ndarray

    def rows(self, rows: np.ndarray) -> "Hypotheses":
        return Hypotheses(*(getattr(self, f.name)[rows] for f in fields(self)))

    def __add__(self, other: "Hypotheses") -> "Hypotheses":
        return Hypotheses(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))


def fit(ranges: Ranges, priors: Priors, rows: np.ndarray, subsets: np.ndarray, volume: Volume) -> Hypotheses:
    """Gauss-Newton for every pairing of the priors in `rows` with the sets of clear paths in `subsets`."""
    n = len(ranges.range_m)
    prior, clear = rows.repeat(len(subsets)), np.concatenate([subsets] * len(rows))
    state, mean, information = priors.start[prior], priors.mean[prior], priors.information[prior]
    sigma = np.concatenate([ranges.sigma_m, ranges.sigma_mps])
    weights = np.concatenate([clear, clear], axis=1) / sigma**2
    measured = np.concatenate([ranges.range_m, ranges.radial_mps])
    jacobian = np.zeros((len(prior), 2 * n, STATE))
    jacobian[:, :n, EMISSION] = jacobian[:, n:, TAG_CLOCK] = 1
    residual = measured - _predict(ranges.microphones, state, jacobian)
    for _ in range(MOST_STEPS):
        weighted = jacobian.transpose(0, 2, 1) * weights[:, None]
        normal = information + weighted @ jacobian
        covariance = np.linalg.inv(normal)
        step = (covariance @ (weighted @ residual[..., None] + information @ (mean - state)[..., None]))[..., 0]
        moved_m = np.sqrt((step[:, POSITION] ** 2).sum(axis=1))
        if (farthest_m := moved_m.max()) > LONGEST_STEP_M:
            step *= LONGEST_STEP_M / np.maximum(moved_m, LONGEST_STEP_M)[:, None]
        state = state + step
        foreseen = residual - (jacobian @ step[..., None])[..., 0]
        away = (state - mean)[:, None]
        strain = (away @ information @ away.transpose(0, 2, 1))[:, 0, 0]
        misfit = (weights * foreseen**2).sum(axis=1) + strain
        if farthest_m < SETTLED_M:
            residual = foreseen
            break
        residual = measured - _predict(ranges.microphones, state, jacobian)
        if moved_m[misfit < misfit.min() + 2 * HOPELESS].max() < SETTLED_M:
            break
    misfit = (weights * residual**2).sum(axis=1) + strain
    spread = np.sqrt(((jacobian @ covariance) * jacobian).sum(axis=2) + sigma**2)
    if_clear = ranges.p_los / (2 * np.pi * ranges.sigma_m * ranges.sigma_mps)
    if_blocked = (1 - ranges.p_los) * blocked_density(residual[:, :n], spread[:, :n], ranges.wild_per_m)
    if_blocked *= _blocked_doppler_density(ranges, state, residual[:, n:], spread[:, n:])
    log_odds = priors.log_weight[prior] - 0.5 * (misfit + np.linalg.slogdet(normal)[1])
    log_odds += np.log(np.where(clear, if_clear, if_blocked)).sum(axis=1)
    log_odds -= volume.penalty(state[:, POSITION], covariance.diagonal(axis1=1, axis2=2)[:, POSITION])
    return Hypotheses(prior, clear, state, covariance, jacobian[:, :n], residual[:, :n], log_odds)


def _predict(microphones: np.ndarray, state: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Ranges, then radial speeds, (h, 2n). Fills in their derivatives."""
    n, velocity = len(microphones), state[:, None, VELOCITY]
    rays = state[:, None, POSITION] - microphones
    length_m = np.sqrt(np.vecdot(rays, rays) + 1e-6)
    jacobian[:, :n, POSITION] = jacobian[:, n:, VELOCITY] = outward = rays / length_m[..., None]
    radial_mps = (outward @ velocity.transpose(0, 2, 1))[..., 0]
    jacobian[:, n:, POSITION] = (velocity - outward * radial_mps[..., None]) / length_m[..., None]
    return np.concatenate([length_m + state[:, EMISSION, None], radial_mps + state[:, TAG_CLOCK, None]], axis=1)


def _blocked_doppler_density(ranges: Ranges, state: np.ndarray, residual: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """An echo leaves the tag in any direction, so its radial speed is anything up to the tag's speed."""
    speed_mps = np.sqrt((state[:, VELOCITY] ** 2).sum(axis=1, keepdims=True))
    echo = normal_density(ranges.radial_mps - state[:, TAG_CLOCK, None], np.hypot(0.7 * speed_mps, spread))
    bent = normal_density(residual, np.hypot(BENT_SIGMA_MPS * speed_mps, spread))
    return BENT_SHARE * bent + (1 - BENT_SHARE) * echo + 0.01 / np.maximum(ranges.sigma_mps, 1)
