"""Decides which paths were clear, and turns the hypotheses into one position with an honest radius."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from chirpfix.solver.multilateration import POSITION, Hypotheses, Priors, Ranges, fit
from chirpfix.solver.paths import normal_share_below
from chirpfix.solver.volume import Volume

FITS_WELL, CLEARLY_LATE = 1.5, 3.0  # in standard deviations
MOST_SUBSETS = 15  # at first; the search then climbs from the best of them
MOST_CLIMBS = 4
SAME_PLACE_M = 0.25
NEGLIGIBLE = 1e-4
RADII_M = np.geomspace(0.002, 50, 96)


def explore(ranges: Ranges, priors: Priors, rows: np.ndarray, volume: Volume, plenty: int) -> Hypotheses:
    """Fits the anchors' own verdicts, then the likeliest changes to them, then climbs while that finds better.

    It stops at the first if that leaves no doubt, which takes `plenty` clear paths.
    """
    n, tagged = len(ranges.p_los), ranges.p_los >= 0.5
    tagged[ranges.p_los.argmax()] = True
    found = fit(ranges, priors, rows, tagged[None], volume)
    if _is_plain(ranges, found, plenty):
        return found
    flips, tried = _flips(n), {tagged.tobytes(), bytes(n)}
    cost = flips @ np.abs(np.log(ranges.p_los / (1 - ranges.p_los)))
    cost[:n] = -1
    subsets = flips[cost.argsort(kind="stable")[: max(MOST_SUBSETS, n)]] ^ tagged
    for _ in range(MOST_CLIMBS):
        keys = [subset.tobytes() for subset in subsets]
        if tried.issuperset(keys):
            break
        found += fit(ranges, priors, rows, subsets[[key not in tried for key in keys]], volume)
        if _is_plain(ranges, found, plenty):
            break
        tried.update(keys)
        subsets = flips[:n] ^ found.clear[found.log_odds.argmax()]
    return found


def _is_plain(ranges: Ranges, found: Hypotheses, plenty: int) -> bool:
    """Whether, in the best hypothesis, enough paths fit well and all the others are clearly late."""
    best = found.log_odds.argmax()
    clear, late = found.clear[best], found.late_m[best] / ranges.sigma_m
    return bool(clear.sum() >= plenty and np.where(clear, np.abs(late) < FITS_WELL, late > CLEARLY_LATE).all())


@cache
def _flips(n: int) -> np.ndarray:
    """Each path and each pair of paths, as rows of a mask."""
    chosen = [paths for count in (1, 2) for paths in combinations(range(n), count)]
    return np.array([[path in paths for path in range(n)] for paths in chosen])


@dataclass(frozen=True)
class Consensus:
    hypotheses: Hypotheses
    likely: np.ndarray  # the rows of `hypotheses` that matter, the best first
    weights: np.ndarray  # of those rows
    state: np.ndarray  # the mean of the ones that agree with the best

    @classmethod
    def of(cls, hypotheses: Hypotheses) -> "Consensus":
        weights = np.exp(hypotheses.log_odds - hypotheses.log_odds.max())
        likely = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights > NEGLIGIBLE)]
        weights, states = weights[likely] / weights[likely].sum(), hypotheses.state[likely]
        agreeing = weights * (((states - states[0])[:, POSITION] ** 2).sum(axis=1) < SAME_PLACE_M**2)
        return cls(hypotheses, likely, weights, agreeing @ states / agreeing.sum())

    @property
    def p_clear(self) -> np.ndarray:
        return self.weights @ self.hypotheses.clear[self.likely]

    @property
    def covariance(self) -> np.ndarray:
        away = self.hypotheses.state[self.likely] - self.state
        return (
            np.einsum("h,hij->ij", self.weights, self.hypotheses.covariance[self.likely]) + away.T * self.weights @ away
        )

    def r95_m(self, shared_covariance: np.ndarray | float = 0.0) -> float:
        """The radius around `state` that holds 95 % of all the hypotheses' probability."""
        covariance = self.hypotheses.covariance[self.likely][:, POSITION, POSITION] + shared_covariance
        away = (self.hypotheses.state[self.likely] - self.state)[:, POSITION]
        # Each squared distance is close to a scaled chi-square, whose cube root is close to normal.
        mean = np.einsum("hii->h", covariance) + (away**2).sum(axis=1)
        variance = 2 * (covariance**2).sum(axis=(1, 2)) + 4 * np.einsum("hi,hij,hj->h", away, covariance, away)
        skew = variance / (9 * mean**2)
        inside = normal_share_below((np.cbrt(RADII_M[:, None] ** 2 / mean) - 1 + skew) / np.sqrt(skew)) @ self.weights
        return float(np.interp(0.95, inside, RADII_M))
