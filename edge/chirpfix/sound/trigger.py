"""The only work done on every hop: is there a chirp pair worth a closer look?"""

import numpy as np

from chirpfix.sound.arrays import median, power
from chirpfix.sound.matched import MatchedFilter

EVERY = 2  # baseband samples per output, which leaves one or more per resolvable path
PEAK_OVER_MEDIAN = 13  # noise passes in one hop of forty; a signature needs more than this to be read anyway


class Trigger:
    def __init__(self, chirps: np.ndarray):
        self._filter = MatchedFilter(chirps, EVERY)
        alike = np.vdot(chirps[0, :-EVERY], chirps[0, EVERY:]).real / np.vdot(chirps[0], chirps[0]).real
        self._between_gain = float(1 / (2 + 2 * alike))  # gives a sum of neighbours the noise of one sample
        self._floor = np.zeros((2, 1), np.float32)
        self._heard = np.zeros((2, 4), bool)

    def due(self, hops: np.ndarray) -> np.ndarray:
        """Per hop: whether a ping may have ended one hop before it, so that its echoes are in."""
        correlated = self._filter.correlate(hops.ravel()).reshape(2, len(hops), -1)
        response = power(correlated)
        # A peak between two samples shows in their sum, within 1 dB.
        between = power(correlated[:, :, 1:] + correlated[:, :, :-1]).max(axis=2) * self._between_gain
        floor = np.concatenate([self._floor, median(response)], axis=1)
        # A ping's own echoes raise the floor of its hop, so the hop before has a say.
        peaks = np.maximum(response.max(axis=2), between) > PEAK_OVER_MEDIAN * np.minimum(floor[:, 1:], floor[:, :-1])
        up, down = heard = np.concatenate([self._heard, peaks], axis=1)
        self._floor, self._heard = floor[:, -1:], heard[:, -4:]
        # A down-chirp ends two and a half hops after its up-chirp.
        return down[3:-1] & (up[:-4] | up[1:-3])
