"""The belief-interval paper: RSS features, evidence for LOS, and fingerprints that are intervals.

It cannot run as printed; docs/bluetooth.md lists what was decided.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from chirpfix.ble.radio_map import distances_m
from chirpfix.los.evidence import Evidence
from chirpfix.los.statistics import moments

FEATURES = ("mean", "deviation", "kurtosis", "skewness", "rician_k", "log_mean")
LARGEST_K = 100.0  # readings are whole dB, so a steadier signal than this looks constant
NEARBY_M = 2.5  # the bilateral filter's reach: about one survey spacing
SIMILAR = 0.5  # both filters' reach in a feature, as a share of its deviation
STRONGEST_DBM, BELIEF_WIDTH_DB = -40.0, 25.0  # the curve from RSS to belief is steep where readings usually are
DISJOINT = -1.0  # so that one far interval cannot outvote all the other stations


def rss_features(rssi_dbm: np.ndarray) -> np.ndarray:
    """`FEATURES` of one station's readings over a few seconds."""
    level, power = moments(rssi_dbm), moments(10 ** (rssi_dbm / 10))
    steady = np.sqrt(max(0.0, 1 - (power.deviation / power.mean) ** 2))  # K / (K + 1), from two moments of power
    rician_k = min(steady / max(1 - steady, 1e-9), LARGEST_K)
    return np.array([level.mean, level.deviation, level.kurtosis, level.skewness, rician_k, 10 * np.log10(power.mean)])


def gaussian_weights(gaps: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """Eq. 9."""
    return np.exp(-0.5 * np.square(gaps / reach))


def bilateral_weights(gaps_m: np.ndarray, gaps: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """Eq. 8: close in place, and close in value."""
    return gaussian_weights(gaps_m, NEARBY_M) * gaussian_weights(gaps, reach)


@dataclass(frozen=True)
class ShadowWitness:
    """One station's examples: `FEATURES` of windows with a clear path, their places, and of windows behind a body."""

    places: np.ndarray
    clear: np.ndarray
    shadowed: np.ndarray

    def evidence(self, features: np.ndarray, place: np.ndarray) -> Evidence:
        """Each feature is a witness, and Dempster's rule joins them."""
        reach = SIMILAR * self.clear.std(axis=0) + 1e-9
        gaps_m = distances_m(self.places, place[None])
        nearby = gaussian_weights(gaps_m, NEARBY_M).sum() + 1e-12
        los = bilateral_weights(gaps_m, self.clear - features, reach).sum(axis=0) / nearby
        nlos = gaussian_weights(self.shadowed - features, reach).mean(axis=0)
        total = np.maximum(1, los + nlos)
        return reduce(Evidence.combined, map(Evidence, (los / total).tolist(), (nlos / total).tolist()))


def online_interval(rssi_dbm: np.ndarray) -> np.ndarray:
    """Eq. 20: belief from the last reading, and plausibility from the strongest."""
    return gaussian_weights(np.minimum([rssi_dbm[-1], rssi_dbm.max()], STRONGEST_DBM) - STRONGEST_DBM, BELIEF_WIDTH_DB)


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Eq. 24, made symmetric: 1 for equal intervals, 0 if they touch, less if apart. The ends are the last axis."""
    shared = np.minimum(first[..., 1], second[..., 1]) - np.maximum(first[..., 0], second[..., 0])
    half_widths = (np.diff(first) + np.diff(second))[..., 0] / 2
    return np.maximum(shared / np.maximum(half_widths, 1e-9), DISJOINT)


@dataclass(frozen=True)
class IntervalFingerprints:
    """Intervals are (places, stations, 2), and NaN where a station heard nothing."""

    places: np.ndarray
    clear: np.ndarray
    shadowed: np.ndarray

    @classmethod
    def filtered(cls, places: np.ndarray, clear: np.ndarray, shadowed: np.ndarray) -> Self:
        """Smooths the clear intervals with the bilateral filter, and the shadowed ones with the Gaussian."""
        gaps_m = distances_m(places, places)
        clear, shadowed = clear.copy(), shadowed.copy()
        for station in range(clear.shape[1]):
            heard = np.isfinite(clear[:, station, 0])
            if heard.any():
                ends = clear[heard, station]
                weights = bilateral_weights(gaps_m[heard][:, heard], *_gaps_and_reach(ends))
                clear[heard, station] = weights @ ends / weights.sum(axis=1, keepdims=True)
                ends = shadowed[heard, station]
                weights = gaussian_weights(*_gaps_and_reach(ends))
                shadowed[heard, station] = weights @ ends / weights.sum(axis=1, keepdims=True)
        return cls(places, clear, shadowed)

    def locate(self, intervals: np.ndarray) -> np.ndarray:
        """The place whose intervals overlap these (stations, 2) most, summed over stations and both conditions."""
        heard = np.isfinite(intervals[:, 0])
        overlaps = overlap(self.clear[:, heard], intervals[heard]) + overlap(self.shadowed[:, heard], intervals[heard])
        return self.places[np.nan_to_num(overlaps, nan=2 * DISJOINT).sum(axis=1).argmax()]


def _gaps_and_reach(ends: np.ndarray) -> tuple[np.ndarray, float]:
    middles = ends.mean(axis=1)
    return middles[:, None] - middles, SIMILAR * float(middles.std()) + 1e-9
