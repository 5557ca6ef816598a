"""The magnetic paper's 45 features of a walk, from the field's magnitude."""

import numpy as np

from chirpfix.los.statistics import moments
from chirpfix.magnetic.walk import RATE_HZ

PERCENTILES = (25, 50, 75, 1, 5, 95, 99)
TRIMMED = 0.1  # from each end
COMPONENTS = 10
SPECTRUM_S = 10  # the paper's walk; at any length, component k is at k / 10 Hz
NEGLIGIBLE = 1e-9

_STATISTICS = ("kurtosis", "mean", "median", "deviation", "variance", "cv", "inverse_cv", "trimmed_mean")
_SUMMARY = (*_STATISTICS, *(f"percentile_{percent}" for percent in PERCENTILES))
_SHAPE = ("entropy", "slope", "flatness", "centroid", "skewness", *(f"component_{k + 1}" for k in range(COMPONENTS)))
FEATURES = (*(f"time_{name}" for name in _SUMMARY), *(f"spectrum_{name}" for name in (*_SUMMARY, *_SHAPE)))


def walk_features(trace_ut: np.ndarray, z_scored: bool) -> np.ndarray:
    """`FEATURES`. Z-scoring, which the paper does, makes five of them constant or undefined; those are 0 or 1."""
    magnitude = np.linalg.norm(trace_ut, axis=1)
    varying = magnitude - magnitude.mean()
    if z_scored:
        magnitude = varying = _ratio(varying, varying.std())
    spectrum = np.abs(np.fft.rfft(varying))[1:] / len(varying) + NEGLIGIBLE
    frequencies_hz = np.fft.rfftfreq(len(varying), 1 / RATE_HZ)[1:]
    shares = spectrum**2 / np.sum(spectrum**2)
    shape = [
        -shares @ np.log2(shares),
        np.polyfit(frequencies_hz, spectrum, 1)[0],
        np.exp(np.log(shares).mean()) / shares.mean(),
        np.average(frequencies_hz, weights=spectrum),
        moments(spectrum).skewness,
    ]
    components = np.interp(np.arange(1, COMPONENTS + 1) / SPECTRUM_S, frequencies_hz, spectrum)
    return np.concatenate([_summary(magnitude), _summary(spectrum), shape, components]).round(8)


def percentile_ranks(features: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each value's rank among the training walks, from 0 to 1, so that a new walk does not move the others."""
    ordered = np.sort(training, axis=0).T
    ranks = [np.searchsorted(known, values, side="right") for known, values in zip(ordered, features.T, strict=True)]
    return np.column_stack(ranks) / len(training)


def _summary(values: np.ndarray) -> list[np.ndarray]:
    mean, deviation, _, kurtosis = moments(values)
    cut = int(TRIMMED * len(values))
    trimmed_mean = np.sort(values)[cut : len(values) - cut].mean()
    ratios = _ratio(deviation, mean), _ratio(mean, deviation)
    percentiles = np.percentile(values, PERCENTILES)
    return [kurtosis, mean, np.median(values), deviation, deviation**2, *ratios, trimmed_mean, *percentiles]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / below if abs(below) > NEGLIGIBLE else 0 * above
