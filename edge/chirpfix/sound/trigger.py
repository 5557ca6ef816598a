"""The only work done on every hop: is there a chirp pair worth a closer look?"""

import numpy as np

from chirpfix.sound.arrays import median, power
from chirpfix.sound.matched import MatchedFilter

PEAK_OVER_MEDIAN = 13  # noise passes in one hop of forty; a signature needs more than this to be read anyway


class Trigger:
    def __init__(self, chirps: np.ndarray):
        self._filter = MatchedFilter(chirps)
        self._floor = np.zeros((2, 1), np.float32)
        self._heard = np.zeros((2, 4), bool)

    def due(self, hops: np.ndarray) -> np.ndarray:
        """Per hop: whether a ping may have ended one hop before it, so that its echoes are in."""
        response = power(self._filter.correlate(hops.ravel())).reshape(2, len(hops), -1)
        floor = np.concatenate([self._floor, median(response[:, :, ::2])], axis=1)
        # A ping's own echoes raise the floor of its hop, so the hop before has a say.
        peaks = response.max(axis=2) > PEAK_OVER_MEDIAN * np.minimum(floor[:, 1:], floor[:, :-1])
        up, down = heard = np.concatenate([self._heard, peaks], axis=1)
        self._floor, self._heard = floor[:, -1:], heard[:, -4:]
        # A down-chirp ends two and a half hops after its up-chirp.
        return down[3:-1] & (up[:-4] | up[1:-3])
