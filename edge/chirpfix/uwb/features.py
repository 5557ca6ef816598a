"""The UWB paper's six waveform features, and three about the first path, all in the log domain."""

from dataclasses import dataclass

import numpy as np

from chirpfix.los.statistics import mean_and_spread, moments

FEATURES_VERSION = 1
PAPER_FEATURES = ("energy", "peak", "kurtosis", "mean_delay", "delay_spread", "rise_time")
FEATURES = (*PAPER_FEATURES, "first_path", "first_share", "early_share")

# In samples, which are 1.0016 ns apart.
BEFORE, AFTER = 5, 100  # the window about the first path; indoors, only noise is left after it
NOISE_SPAN = (-60, -10)
FIRST_PATH = 4  # the pulse's width
EARLY = 12  # the direct path, and the echoes from the floor and ceiling
RISE_FROM_NOISE = 6  # in deviations of the noise
RISE_TO_PEAK = 0.6
LARGEST_MAGNITUDE = 1e7  # the DW1000's are under 46,341 and the DW3000's under 185,364
MOST_SYMBOLS = 4096 + 64  # the longest preamble and its delimiter


@dataclass(frozen=True)
class Responses:
    magnitudes: np.ndarray  # (rows, samples)
    first_path: np.ndarray  # (rows,): FP_IDX, in samples
    symbols: np.ndarray  # (rows,): RXPACC, the number of preamble symbols that were summed

    def possible(self) -> np.ndarray:
        """Which rows hold a signal, with room before and after their first path."""
        samples = self.magnitudes.shape[1]
        inside = (self.first_path >= -NOISE_SPAN[1]) & (self.first_path < samples - EARLY)
        in_range = (self.magnitudes.min(axis=1) >= 0) & (self.magnitudes.max(axis=1) <= LARGEST_MAGNITUDE)
        good = inside & in_range & (self.symbols >= 1) & (self.symbols <= MOST_SYMBOLS)
        good[good] = np.ptp(self.rows(good).about_first_path(0, EARLY), axis=1) > 0
        return good

    def rows(self, picked: np.ndarray) -> "Responses":
        return Responses(self.magnitudes[picked], self.first_path[picked], self.symbols[picked])

    def about_first_path(self, start: int, stop: int) -> np.ndarray:
        """Magnitudes per symbol, which do not depend on how soon the receiver locked."""
        at = (self.first_path.astype(int)[:, None] + np.arange(start, stop)).clip(0, self.magnitudes.shape[1] - 1)
        return np.take_along_axis(self.magnitudes, at, axis=1) / self.symbols[:, None]


def waveform_features(responses: Responses) -> np.ndarray:
    """(rows, FEATURES), of rows that are all possible."""
    window = responses.about_first_path(-BEFORE, AFTER)
    power, peak = window**2, window.max(axis=1)
    energy = power.sum(axis=1)
    mean_delay, delay_spread = mean_and_spread(np.arange(window.shape[1], dtype=float), power)
    noise = np.sqrt(np.mean(responses.about_first_path(*NOISE_SPAN) ** 2, axis=1) / 2)  # a magnitude has two parts
    rising = (window >= np.minimum(RISE_FROM_NOISE * noise, RISE_TO_PEAK * peak)[:, None]).argmax(axis=1)
    rise_time = (window >= RISE_TO_PEAK * peak[:, None]).argmax(axis=1) - rising + 1  # one more, since it can be zero
    first, early = (power[:, BEFORE : BEFORE + samples].sum(axis=1) for samples in (FIRST_PATH, EARLY))
    paper = energy, peak, moments(window).kurtosis, mean_delay, delay_spread, rise_time
    return np.log(np.column_stack([*paper, first, first / energy, early / energy]).clip(min=1e-9))
