"""The ceiling and the floor as witnesses.

With no anchor to spare, two places can fit the first paths equally. Only one of them also explains when the echoes
from the ceiling and the floor came. Their heights are learnt from speakers and from fixes that were beyond doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chirpfix.messages import ECHO_SPAN_S, MOST_ECHOES
from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.solver.multilateration import EMISSION, POSITION, Hypotheses, Ranges
from chirpfix.solver.paths import normal_density

SPAN_M = ECHO_SPAN_S * NOMINAL_SOUND_MPS
MERGED_M = 0.15  # an echo closer than this to the first path has no peak of its own
ECHO_SIGMA_M = 0.03
ECHOES_PER_M = 1.5 * MOST_ECHOES / SPAN_M  # of chance matches; echoes crowd where the mirrors' are
FIRST_PATH_WEIGHT = 2.0  # a blocked path's first echo is often a mirror's, and matches by chance more seldom
CHANCE_HITS = ECHOES_PER_M * ECHO_SIGMA_M * np.sqrt(2 * np.pi)
REACH_M, STEP_M = 3.5, 0.01  # the heights that are tried, around the anchors'
NEW_PLACE_M = 0.3  # from one place, a wall's echo would be counted again and again
MEMORY = 0.98  # per place
DOUBTING_PATHS = 2.5  # as if so many more paths had shown no echo
LEAST_SHARE, MOST_SHARE = 0.3, 0.8  # of paths that show a mirror's echo


def echo_table(echoes_m: Sequence[Sequence[float]]) -> np.ndarray:
    """(paths, MOST_ECHOES) of each path's echoes behind it, padded with infinity."""
    return np.array([[*echoes, *[np.inf] * (MOST_ECHOES - len(echoes))] for echoes in echoes_m])


class Mirrors:
    def __init__(self, microphones: np.ndarray):
        self._lowest_m, self._highest_m = microphones[:, 2].min(), microphones[:, 2].max()
        self._heights_m = np.arange(self._lowest_m - REACH_M, self._highest_m + REACH_M, STEP_M)
        self._hits, self._tries = np.zeros((2, len(self._heights_m)))
        self._places: dict[str, np.ndarray] = {}
        self._known: list[tuple[float, float]] = []  # each mirror's height, and the share of paths that show it

    def is_new_place(self, source: str, position: np.ndarray) -> bool:
        return source not in self._places or np.abs(position - self._places[source]).max() > NEW_PLACE_M

    def learn(self, source: str, position: np.ndarray, microphones: np.ndarray, echoes_m: np.ndarray) -> None:
        """From clear paths of a source that is known to be at `position`."""
        self._places[source] = position
        across_m2 = ((position[:2] - microphones[:, :2]) ** 2).sum(axis=1, keepdims=True)
        up_m, down_m = self._heights_m - position[2], self._heights_m - microphones[:, 2:]
        behind_m = np.sqrt(across_m2 + (up_m + down_m) ** 2) - np.sqrt(across_m2 + (up_m - down_m) ** 2)
        visible = (behind_m > MERGED_M) & (behind_m < SPAN_M) & np.isfinite(echoes_m[:, :1])
        miss_m = np.abs(behind_m - echoes_m.T[:, :, None]).min(axis=0)
        self._hits = MEMORY * self._hits + (visible * np.exp(-0.5 * (miss_m / ECHO_SIGMA_M) ** 2)).sum(axis=0)
        self._tries = MEMORY * self._tries + visible.sum(axis=0)
        shares = (self._hits - CHANCE_HITS * self._tries) / (self._tries + DOUBTING_PATHS) / (1 - CHANCE_HITS)
        sides = (self._heights_m > self._highest_m, self._heights_m < self._lowest_m)
        best = [int((shares * side).argmax()) for side in sides]
        self._known = [(self._heights_m[i], min(shares[i], MOST_SHARE)) for i in best if shares[i] > LEAST_SHARE]

    def weigh(self, found: Hypotheses, ranges: Ranges, echoes_m: np.ndarray) -> Hypotheses:
        """The same hypotheses, with the odds that the echoes give them."""
        log_odds, varied = found.log_odds.copy(), [0, 1, 2, EMISSION]
        covariance = found.covariance[:, varied][:, :, varied]
        for height_m, share in self._known:
            images = ranges.microphones * (1, 1, -1) + (0, 0, 2 * height_m)
            rays = found.state[:, None, POSITION] - images
            length_m = np.sqrt((rays**2).sum(axis=2, keepdims=True))
            slope = np.concatenate([rays / length_m, np.ones_like(length_m)], axis=2)
            sigma_m = np.sqrt(((slope @ covariance) * slope).sum(axis=2) + ECHO_SIGMA_M**2)
            behind_m = length_m[..., 0] + found.state[:, EMISSION, None] - ranges.range_m
            matches = normal_density(behind_m[..., None] - echoes_m, sigma_m[..., None]).sum(axis=2)
            matches += FIRST_PATH_WEIGHT * normal_density(behind_m, sigma_m) * ~found.clear
            unseen = (behind_m > SPAN_M) | ((behind_m < MERGED_M) & found.clear) | np.isinf(echoes_m[:, 0])
            showing = np.where(found.clear, share, share / 2) * ~unseen  # what blocks a path may block its echo
            log_odds += np.log(1 - showing + showing * matches / ECHOES_PER_M).sum(axis=1)
        return replace(found, log_odds=log_odds)
