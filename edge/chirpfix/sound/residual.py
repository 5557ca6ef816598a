"""The recent baseband sound, less every ping that has been explained."""

import numpy as np

from chirpfix.sound.arrays import power

PAST_S = 0.8
FUTURE_S = 0.2  # an explained ping's echoes are taken off before they arrive
SLACK_S = 1.0  # how often the buffer is shifted


class Residual:
    """Indexed by baseband samples since the stream began."""

    def __init__(self, rate: int):
        self.end = 0
        self._past, self._future = round(PAST_S * rate), round(FUTURE_S * rate)
        self._first = -self._past
        self._samples = np.zeros(self._past + self._future + round(SLACK_S * rate), np.complex64)

    def append(self, hop: np.ndarray) -> None:
        if self.end + len(hop) + self._future > self._first + len(self._samples):
            kept = self._samples[self.end - self._past - self._first :].copy()
            self._samples[: len(kept)], self._samples[len(kept) :] = kept, 0
            self._first = self.end - self._past
        self.window(self.end, len(hop))[:] += hop
        self.end += len(hop)

    def window(self, start: int, size: int) -> np.ndarray:
        """A writable view. Only samples before `end` have been heard."""
        return self._samples[start - self._first : start - self._first + size]

    def heard(self, start: int, size: int) -> np.ndarray:
        """A copy, with zeros where nothing has been heard yet."""
        samples = self.window(start, size).copy()
        samples[self.end - start :] = 0
        return samples

    def mean_power(self, start: int, size: int) -> float:
        return float(power(self.window(start, min(size, self.end - start))).mean())
