"""`Arithmetic` in whole numbers."""

import numpy as np

from chirpfix.sound.arithmetic import (
    HALF_SAMPLE,
    MEDIAN_OF_NOISE,
    POSITION_BITS,
    RATIO_BITS,
    interpolation_kernels,
    neighbours,
)
from chirpfix.sound.arrays import median
from chirpfix.sound.integer import words
from chirpfix.sound.integer.filters import BandFilter, MatchedFilter
from chirpfix.sound.integer.fourier import turn
from chirpfix.sound.integer.spectra import Spectra
from chirpfix.sound.integer.words import SAMPLE_BITS, Table

NOISE_BITS = 11
NOISE_OVER_MEDIAN = round((1 << NOISE_BITS) / MEDIAN_OF_NOISE)


def to_q15(sound: np.ndarray) -> np.ndarray:
    """What a 16-bit converter would give for floats with full scale at 1."""
    full_scale = 1 << SAMPLE_BITS
    return np.rint(sound.clip(-1, 1) * full_scale).clip(max=full_scale - 1).astype(np.int16)


class IntegerArithmetic:
    converter, correlator, spectra = BandFilter, MatchedFilter, Spectra
    samples, table = staticmethod(to_q15), staticmethod(Table.prepare)
    power, times, dot = staticmethod(words.power), staticmethod(words.times), staticmethod(words.dot)

    def __init__(self) -> None:
        self._kernels = Table.prepare(interpolation_kernels())

    def silence(self, count: int) -> np.ndarray:
        return np.zeros((count, 2), np.int64)

    def noise(self, powers: np.ndarray) -> int:
        return max(int(median(powers)) * NOISE_OVER_MEDIAN >> NOISE_BITS, 1)

    def ratio(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return words.quotient(above, below, RATIO_BITS)

    def between(self, powers: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        # A power has 11 bits to spare, and 10 of them give a quiet peak's amplitude 5 more.
        before, at, after = words.square_root(powers[[peaks - 1, peaks, peaks + 1]] << 10)
        offsets = (after - before) * HALF_SAMPLE // np.maximum(2 * at - before - after, 1)
        return (peaks << POSITION_BITS) + np.minimum(np.maximum(offsets, -HALF_SAMPLE), HALF_SAMPLE)

    def resample(self, signal: np.ndarray, positions: np.ndarray, phases: np.ndarray) -> np.ndarray:
        taken, kernels = neighbours(signal, positions)
        sums = (self._kernels.words[kernels][..., None, :] @ taken)[..., 0, :]
        return turn(words.narrow(sums, self._kernels.bits), phases)
