"""The ceiling and the floor as witnesses.

With no anchor to spare, two places can fit the first paths equally. Only one of them also explains when the echoes
from the ceiling and the floor came, and how strongly. Their heights are learnt from speakers and from fixes that were
beyond doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chirpfix.messages import ECHO_SPAN_S, MOST_ECHOES, Arrival
from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.solver.multilateration import EMISSION, POSITION, Hypotheses, Ranges
from chirpfix.solver.paths import normal_density

SPAN_M = ECHO_SPAN_S * NOMINAL_SOUND_MPS
MERGED_M = 0.15  # an echo closer than this to the first path has no peak of its own
ECHO_SIGMA_M = 0.02
ECHOES_PER_M = MOST_ECHOES / SPAN_M  # of chance matches
FIRST_PATH_WEIGHT = 2.0  # a blocked path's first echo is often a mirror's, and matches by chance more seldom
CHANCE_HITS = ECHOES_PER_M * ECHO_SIGMA_M * np.sqrt(2 * np.pi)
REACH_M, STEP_M = 3.5, 0.01  # the heights that are tried, around the anchors'
NEW_PLACE_M = 0.3  # from one place, a wall's echo would be counted again and again
MEMORY = 0.98  # per place
DOUBTING_PATHS = 2.5  # as if so many more paths had shown no echo
ANY_LEVEL_DB, ANY_LEVEL_SIGMA_DB = -4.0, 7.0  # of an echo that matches by chance, against the first path
LEAST_LEVEL_SIGMA_DB = 2.5
LEAST_SHARE, MOST_SHARE = 0.2, 0.8  # of paths that show a mirror's echo


@dataclass(frozen=True)
class Echoes:
    """(paths, MOST_ECHOES) each. A missing echo is infinitely far behind."""

    behind_m: np.ndarray
    level_db: np.ndarray

    @classmethod
    def of(cls, arrivals: Sequence[Arrival], speed_mps: float) -> "Echoes":
        behind_m, level_db = np.full((len(arrivals), MOST_ECHOES), np.inf), np.zeros((len(arrivals), MOST_ECHOES))
        for row, arrival in enumerate(arrivals):
            for column, (delay_s, level) in enumerate(zip(arrival.echoes_s, arrival.echoes_db, strict=False)):
                behind_m[row, column], level_db[row, column] = delay_s * speed_mps, level
        return cls(behind_m, level_db)


@dataclass(frozen=True)
class _Mirror:
    row: int  # among the heights that are tried
    share: float  # of clear paths that show its echo
    level_db: float
    level_sigma_db: float


class Mirrors:
    def __init__(self, microphones: np.ndarray):
        lowest_m, highest_m = microphones[:, 2].min(), microphones[:, 2].max()
        self._heights_m = np.arange(lowest_m - REACH_M, highest_m + REACH_M, STEP_M)
        self._above, self._below = self._heights_m > highest_m, self._heights_m < lowest_m
        self._sums = np.zeros((4, len(self._heights_m)))  # of tries, hits, and the hits' levels and squared levels
        self._places: dict[str, np.ndarray] = {}
        self._known: list[_Mirror] = []  # the plainest first

    def is_new_place(self, source: str, position: np.ndarray) -> bool:
        return source not in self._places or np.abs(position - self._places[source]).max() > NEW_PLACE_M

    def learn(self, source: str, position: np.ndarray, microphones: np.ndarray, echoes: Echoes) -> None:
        """From clear paths of a source that is known to be at `position`."""
        self._places[source] = position
        across_m2 = ((position[:2] - microphones[:, :2]) ** 2).sum(axis=1, keepdims=True)
        up_m, down_m = self._heights_m - position[2], self._heights_m - microphones[:, 2:]
        behind_m = np.sqrt(across_m2 + (up_m + down_m) ** 2) - np.sqrt(across_m2 + (up_m - down_m) ** 2)
        visible = (behind_m > MERGED_M) & (behind_m < SPAN_M) & np.isfinite(echoes.behind_m[:, :1])
        misses_m = np.abs(behind_m[:, None] - echoes.behind_m[:, :, None])
        if self._known:
            # Between level anchors and a level tag, a ceiling's echo fits a false floor too. It counts only once.
            row = self._known[0].row
            taken = misses_m[:, :, row, None] < 3 * ECHO_SIGMA_M
            misses_m[taken & (self._below if self._above[row] else self._above)] = np.inf
        hits = visible * np.exp(-0.5 * (misses_m.min(axis=1) / ECHO_SIGMA_M) ** 2)
        level_db = np.take_along_axis(echoes.level_db, misses_m.argmin(axis=1), axis=1)
        self._sums = MEMORY * self._sums + np.sum([visible, hits, hits * level_db, hits * level_db**2], axis=1)
        shares = (self._sums[1] - CHANCE_HITS * self._sums[0]) / (self._sums[0] + DOUBTING_PATHS) / (1 - CHANCE_HITS)
        rows = sorted((int((shares * side).argmax()) for side in (self._above, self._below)), key=lambda r: -shares[r])
        self._known = [self._mirror(row, shares[row]) for row in rows if shares[row] > LEAST_SHARE]

    def weigh(self, found: Hypotheses, ranges: Ranges, echoes: Echoes) -> Hypotheses:
        """The same hypotheses, with the odds that the echoes give them."""
        log_odds, varied = found.log_odds.copy(), [0, 1, 2, EMISSION]
        covariance = found.covariance[:, varied][:, :, varied]
        by_chance = normal_density(echoes.level_db - ANY_LEVEL_DB, ANY_LEVEL_SIGMA_DB) + 0.005
        for mirror in self._known:
            images = ranges.microphones * (1, 1, -1) + (0, 0, 2 * self._heights_m[mirror.row])
            rays = found.state[:, None, POSITION] - images
            length_m = np.sqrt((rays**2).sum(axis=2, keepdims=True))
            slope = np.concatenate([rays / length_m, np.ones_like(length_m)], axis=2)
            sigma_m = np.sqrt(((slope @ covariance) * slope).sum(axis=2) + ECHO_SIGMA_M**2)
            behind_m = length_m[..., 0] + found.state[:, EMISSION, None] - ranges.range_m
            # An echo's level is known only against a direct path.
            level_odds = normal_density(echoes.level_db - mirror.level_db, mirror.level_sigma_db) / by_chance
            odds = np.where(found.clear[..., None], level_odds, 1)
            matches = (odds * normal_density(behind_m[..., None] - echoes.behind_m, sigma_m[..., None])).sum(axis=2)
            matches += FIRST_PATH_WEIGHT * normal_density(behind_m, sigma_m) * ~found.clear
            unseen = (behind_m > SPAN_M) | ((behind_m < MERGED_M) & found.clear) | np.isinf(echoes.behind_m[:, 0])
            showing = np.where(found.clear, mirror.share, mirror.share / 2) * ~unseen  # a blocker may hide the echo too
            log_odds += np.log(1 - showing + showing * matches / ECHOES_PER_M).sum(axis=1)
        return replace(found, log_odds=log_odds)

    def _mirror(self, row: int, share: float) -> _Mirror:
        _, hits, levels, squares = self._sums[:, row].tolist()
        variance = (squares - levels**2 / hits + ANY_LEVEL_SIGMA_DB**2) / (hits + 1)
        return _Mirror(row, min(share, MOST_SHARE), levels / hits, max(variance**0.5, LEAST_LEVEL_SIGMA_DB))
