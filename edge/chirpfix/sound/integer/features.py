"""The nine features of `chirpfix.los.features`, in whole numbers with FEATURE_BITS fractional bits."""

import math

import numpy as np

from chirpfix.los.features import GAIN_BINS
from chirpfix.sound.channel import PATH_OVER_NOISE, path_steps
from chirpfix.sound.integer.words import log2
from chirpfix.sound.receiver import FEATURE_BITS

ONE = 1 << FEATURE_BITS
DB_PER_DOUBLING = round(10 * math.log10(2) * ONE)  # of a power
WEIGHT_BITS = 30  # a path 80 dB under the strongest still has a weight
BIN_WEIGHTS = np.arange(1, GAIN_BINS + 1) ** 2


class NineFeatures:
    def __init__(self, rate: int, width_hz: float):
        self._rate = rate
        self._nearest = math.ceil(rate / width_hz)
        self._path_over_noise = round(PATH_OVER_NOISE * ONE)

    def of(self, after: np.ndarray, noise: int) -> tuple[int, ...]:
        """From the envelope's amplitudes, starting at the first path, in the order of NINE."""
        paths = path_steps(after, self._path_over_noise * noise >> FEATURE_BITS, self._nearest)
        strongest = max(int(after[paths].max()), 1)
        gains = (after[paths] << WEIGHT_BITS) // strongest
        delays = _mean_and_spread(paths << FEATURE_BITS, gains * gains >> WEIGHT_BITS)
        deviation, skewness, kurtosis = _moments((after << FEATURE_BITS) // max(int(after.max()), 1))
        first_gain = max(int(gains[0]) >> (WEIGHT_BITS - FEATURE_BITS), 1)
        doublings = 2 * (log2(first_gain, FEATURE_BITS) - log2(max(deviation, 1), FEATURE_BITS)) - ONE
        counts = np.bincount(np.maximum(after[paths] * GAIN_BINS - 1, 0) // strongest, minlength=GAIN_BINS)
        shares = (counts << FEATURE_BITS) // len(paths)
        _, share_skewness, share_kurtosis = _moments(shares)
        return (
            *(samples * 1000 // self._rate for samples in delays),
            kurtosis,
            skewness,
            doublings * DB_PER_DOUBLING >> FEATURE_BITS,
            *_mean_and_spread(shares, BIN_WEIGHTS),
            share_kurtosis,
            share_skewness,
        )


def _mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[int, int]:
    shares = (weights << WEIGHT_BITS) // max(int(weights.sum()), 1)
    mean = int(values @ shares) >> WEIGHT_BITS
    spare = max(int(values.max()).bit_length() - FEATURE_BITS, 0)  # keeps the weighted squares inside 64 bits
    centred = (values - mean) >> spare
    return mean, math.isqrt(int((centred * centred) @ shares) >> WEIGHT_BITS) << spare


def _moments(values: np.ndarray) -> tuple[int, int, int]:
    """The deviation, skewness and kurtosis of values from 0 to ONE. Constant values have 0 for each."""
    count = len(values)
    centred = values - (int(values.sum()) + count // 2) // count
    deviation = math.isqrt((int(centred @ centred) << FEATURE_BITS) // count)  # with half as many bits again
    scores = (centred << (FEATURE_BITS + FEATURE_BITS // 2)) // max(deviation, 1)
    squares = scores * scores >> FEATURE_BITS
    third, fourth = (int(squares @ factor) // count >> FEATURE_BITS for factor in (scores, squares))
    return deviation >> FEATURE_BITS // 2, third, fourth
