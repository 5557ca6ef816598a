"""Statistics of a waveform, whatever carried it. Each works along the last axis."""

from typing import NamedTuple

import numpy as np

TINY = 1e-100  # stands in for a zero divisor; its square is still a float


class Moments(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray
    skewness: np.ndarray
    kurtosis: np.ndarray  # 3 for a Gaussian


def moments(values: np.ndarray) -> Moments:
    """Population moments. Constant values have a skewness and kurtosis of 0."""
    count = values.shape[-1]
    mean = values.sum(-1, dtype=float) / count
    centred = values - mean[..., None]
    squares = centred * centred
    variance = squares.sum(-1) / count + TINY
    skewness = np.vecdot(squares, centred) / count / variance**1.5
    return Moments(mean, np.sqrt(variance), skewness, np.vecdot(squares, squares) / count / variance**2)


def mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of delays weighted by power, these are the mean excess delay and the RMS delay spread."""
    total = weights.sum(-1, dtype=float) + TINY
    mean = np.vecdot(values, weights) / total
    centred = values - mean[..., None]
    return mean, np.sqrt(np.vecdot(centred * centred, weights) / total)
