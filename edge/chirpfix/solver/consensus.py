"""Decides which paths were clear, and turns the hypotheses into one position with an honest radius."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from chirpfix.solver.multilateration import POSITION, Hypotheses, Priors, Ranges, fit
from chirpfix.solver.paths import blocked_density, normal_density, normal_share_below
from chirpfix.solver.volume import Volume

PLAIN_DOUBT = 0.04  # that any verdict is wrong; under the 5 % that r95 leaves out
WORTH_TRYING = 0.004
SEVERAL_LATE = 4.5  # paths that seem wrong at once; one late path that hides among them seldom spoils more
TOO_EARLY_M = 0.1  # no path is early, so a fit that leaves one has probably blamed the wrong path
MOST_SUBSETS = 15
MOST_CLIMBS = 6
SURE_P_LOS = 0.97  # a less sure verdict is tried both ways at once, which mostly spares a second fit
SAME_PLACE_M = 0.25
NEGLIGIBLE = 1e-4
WRONG_M = 0.5  # a fix this far off does more harm than none
RADII_M = np.geomspace(0.002, 50, 96)


def explore(
    ranges: Ranges, priors: Priors, rows: np.ndarray, volume: Volume, plenty: int, hint: np.ndarray | None = None
) -> Hypotheses:
    """Fits the anchors' own verdicts, then changes those that the best fit leaves in doubt, until none is new.

    Where that leaves fewer than `plenty` clear paths, or an early one, the search is widened. `hint` is a further set
    to try first.
    """
    n, tagged = len(ranges.p_los), ranges.p_los >= 0.5
    tagged[ranges.p_los.argmax()] = True
    tried = {bytes(n)}

    def untried(*subsets: np.ndarray) -> np.ndarray:
        news = {key: subset for subset in subsets if (key := subset.tobytes()) not in tried}
        tried.update(news)
        return np.array(list(news.values()))

    unsure = _flips(n)[:n][np.abs(ranges.p_los - 0.5) < SURE_P_LOS - 0.5] ^ tagged
    first = untried(tagged, tagged if hint is None else hint, *unsure)
    found, widened = fit(ranges, priors, rows, first, volume), False
    for _ in range(MOST_CLIMBS):
        best = found.log_odds.argmax()
        clear, doubt = found.clear[best], _doubts(ranges, found, best)
        enough = clear.sum() >= plenty
        early = found.late_m[best].min() < -TOO_EARLY_M
        if enough and doubt.sum() < PLAIN_DOUBT and not early:
            break
        subsets = untried(*_flips(n)[:n][doubt > WORTH_TRYING] ^ clear)
        if not widened and (not (enough or len(subsets)) or doubt[clear].sum() > SEVERAL_LATE or early):
            subsets, widened = np.array([*subsets, *untried(*_wider(ranges, tagged, found.late_m[best], plenty))]), True
        if not len(subsets):
            break
        found += fit(ranges, priors, rows, subsets, volume)
    return found


def _doubts(ranges: Ranges, found: Hypotheses, row: np.intp) -> np.ndarray:
    """Per path: the chance that this hypothesis is wrong about it, by what the other paths predict for it."""
    clear, jacobian, variance = found.clear[row], found.jacobian[row], ranges.sigma_m**2
    share = ((jacobian @ found.covariance[row]) * jacobian).sum(axis=1) / variance
    unexplained = np.maximum(1 - share * clear, 1e-6)
    late_m, sigma_m = found.late_m[row] / unexplained, np.sqrt(variance * (1 / unexplained + share * ~clear))
    if_clear = ranges.p_los * normal_density(late_m, sigma_m)
    if_blocked = (1 - ranges.p_los) * blocked_density(late_m, sigma_m, ranges.wild_per_m)
    return np.where(clear, if_blocked, if_clear) / (if_clear + if_blocked)


def _wider(ranges: Ranges, tagged: np.ndarray, late_m: np.ndarray, plenty: int) -> np.ndarray:
    """The likeliest changes to the anchors' verdicts, and the earliest paths alone, since late ones hide each other."""
    n, flips = len(tagged), _flips(len(tagged))
    cost = flips @ np.abs(np.log(ranges.p_los / (1 - ranges.p_los)))
    cost[:n] = -1
    earliest = late_m.argsort().argsort() < np.arange(min(plenty, n), n)[:, None]
    return np.concatenate([flips[cost.argsort(kind="stable")[: max(MOST_SUBSETS, n)]] ^ tagged, earliest])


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
    def discord_m(self) -> float:
        """How far apart the hypotheses' positions are, as a root mean square."""
        away = self.hypotheses.state[self.likely, POSITION] - self.state[POSITION]
        return float(self.weights @ np.vecdot(away, away)) ** 0.5

    @cached_property
    def covariance(self) -> np.ndarray:
        away = self.hypotheses.state[self.likely] - self.state
        return (
            np.einsum("h,hij->ij", self.weights, self.hypotheses.covariance[self.likely]) + away.T * self.weights @ away
        )

    def r95_m_and_p_wrong(self, shared_covariance: np.ndarray | float = 0.0) -> tuple[float, float]:
        """The radius around `state` that holds 95 % of the hypotheses' probability, and the share beyond WRONG_M."""
        covariance = self.hypotheses.covariance[self.likely][:, POSITION, POSITION] + shared_covariance
        away = (self.hypotheses.state[self.likely] - self.state)[:, POSITION]
        inside = share_within(covariance, away) @ self.weights
        return float(np.interp(0.95, inside, RADII_M)), 1 - float(np.interp(WRONG_M, RADII_M, inside))


def share_within(covariance: np.ndarray, away: np.ndarray) -> np.ndarray:
    """(radii, h): how much of each normal distribution lies within each of RADII_M of a point `away` from its mean."""
    # Each squared distance is close to a scaled chi-square, whose cube root is close to normal.
    mean = np.einsum("hii->h", covariance) + (away**2).sum(axis=1)
    variance = 2 * (covariance**2).sum(axis=(1, 2)) + 4 * np.einsum("hi,hij,hj->h", away, covariance, away)
    skew = variance / (9 * mean**2)
    return normal_share_below((RADII_M[:, None] ** (2 / 3) / np.cbrt(mean) - 1 + skew) / np.sqrt(skew))
