"""Decides which paths were clear, and turns the hypotheses into one position with an honest radius."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from chirpfix.solver.multilateration import POSITION, Hypotheses, Priors, Ranges, fit
from chirpfix.solver.paths import blocked_density, normal_density, normal_share_below
from chirpfix.solver.volume import Volume

PLAIN_DOUBT = 0.04  # that any verdict is wrong; under the 5 % that r95 leaves out
MOST_SUBSETS = 15  # at first; the search then climbs from the best of them
MOST_CLIMBS = 4
SAME_PLACE_M = 0.25
NEGLIGIBLE = 1e-4
RADII_M = np.geomspace(0.002, 50, 96)


def explore(
    ranges: Ranges, priors: Priors, rows: np.ndarray, volume: Volume, plenty: int, hint: np.ndarray | None = None
) -> Hypotheses:
    """Fits the anchors' own verdicts, then the likeliest changes to them, then climbs while that finds better.

    It stops at the first if that leaves no doubt, which takes `plenty` clear paths. `hint` is a further set to try.
    """
    n, tagged = len(ranges.p_los), ranges.p_los >= 0.5
    tagged[ranges.p_los.argmax()] = True
    first = tagged[None] if hint is None or np.array_equal(hint, tagged) or not hint.any() else np.array([tagged, hint])
    found = fit(ranges, priors, rows, first, volume)
    if _is_plain(ranges, found, plenty):
        return found
    flips, tried = _flips(n), {bytes(n), *(subset.tobytes() for subset in first)}
    cost = flips @ np.abs(np.log(ranges.p_los / (1 - ranges.p_los)))
    cost[:n] = -1
    subsets = flips[cost.argsort(kind="stable")[: max(MOST_SUBSETS, n)]] ^ tagged
    for _ in range(MOST_CLIMBS):
        # Several late paths at once hide from single changes, but not from leaving out the latest few.
        lateness = found.late_m[found.log_odds.argmax()].argsort().argsort()
        earliest = lateness < np.arange(min(plenty, n), n)[:, None]
        news = {subset.tobytes(): subset for subset in [*subsets, *earliest]}
        if not (untried := [subset for key, subset in news.items() if key not in tried]):
            break
        found += fit(ranges, priors, rows, np.array(untried), volume)
        if _is_plain(ranges, found, plenty):
            break
        tried.update(news)
        subsets = flips[:n] ^ found.clear[found.log_odds.argmax()]
    return found


def _is_plain(ranges: Ranges, found: Hypotheses, plenty: int) -> bool:
    """Whether the best hypothesis has enough clear paths, and the others bear out its verdict on each path."""
    best = found.log_odds.argmax()
    clear, jacobian, variance = found.clear[best], found.jacobian[best], ranges.sigma_m**2
    if clear.sum() < plenty:
        return False
    # Each path against what the others predict for it.
    share = ((jacobian @ found.covariance[best]) * jacobian).sum(axis=1) / variance
    unexplained = np.where(clear, (1 - share).clip(min=1e-6), 1)
    late_m, sigma_m = found.late_m[best] / unexplained, np.sqrt(variance * np.where(clear, 1 / unexplained, 1 + share))
    if_clear = ranges.p_los * normal_density(late_m, sigma_m)
    if_blocked = (1 - ranges.p_los) * blocked_density(late_m, sigma_m, ranges.wild_per_m)
    return bool((np.where(clear, if_blocked, if_clear) / (if_clear + if_blocked)).sum() < PLAIN_DOUBT)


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
        inside = share_within(covariance, away) @ self.weights
        return float(np.interp(0.95, inside, RADII_M))


def share_within(covariance: np.ndarray, away: np.ndarray) -> np.ndarray:
    """(radii, h): how much of each normal distribution lies within each of RADII_M of a point `away` from its mean."""
    # Each squared distance is close to a scaled chi-square, whose cube root is close to normal.
    mean = np.einsum("hii->h", covariance) + (away**2).sum(axis=1)
    variance = 2 * (covariance**2).sum(axis=(1, 2)) + 4 * np.einsum("hi,hij,hj->h", away, covariance, away)
    skew = variance / (9 * mean**2)
    return normal_share_below((RADII_M[:, None] ** (2 / 3) / np.cbrt(mean) - 1 + skew) / np.sqrt(skew))
