"""The channel response that a ping leaves at a microphone."""

import math
from dataclasses import dataclass

import numpy as np

from chirpfix.sound.arrays import peaks_above, refine_peaks

BEFORE_S = 0.01
AFTER_S = 0.04
PATH_OVER_NOISE = 3  # in amplitude; noise alone reaches this about once in forty responses


@dataclass(frozen=True)
class Channel:
    envelope: np.ndarray  # float32 amplitudes, from BEFORE_S ahead of the first path to AFTER_S behind it
    step_s: float
    first: int  # index of the first path
    noise: float  # RMS of the envelope where there is no path
    width_hz: float


@dataclass(frozen=True)
class Detection:
    code: int
    t_s: float  # when the ping's first sample arrived, from the start of the stream
    decided_s: float  # how much of the stream it took to find
    sigma_s: float
    radial_mps: float
    snr_db: float
    channel: Channel


def path_steps(after: np.ndarray, least: float, nearest: int) -> np.ndarray:
    """The paths in an envelope that starts at the first. A peak before `nearest` is the first path itself."""
    later = peaks_above(after, least)
    return np.concatenate([[0], later[later >= nearest]])


def relative_paths(channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """Each path's gain over the strongest's, and its delay after the first (Zhang et al. 2017, eq. 12)."""
    after = channel.envelope[channel.first :]
    cell = math.ceil(round(1 / (channel.step_s * channel.width_hz), 6))
    paths = path_steps(after, PATH_OVER_NOISE * channel.noise, cell)
    return after[paths] / after[paths].max(), paths * channel.step_s


def strongest_echoes(channel: Channel, most: int, span_s: float) -> tuple[list[float], list[float]]:
    """Their delays after the first path, in order, and their levels over it in dB."""
    after = channel.envelope[channel.first :][: round(span_s / channel.step_s)].astype(float)
    peaks = peaks_above(after, PATH_OVER_NOISE * channel.noise)
    peaks = np.sort(peaks[after[peaks].argsort()[-most:]])
    levels_db = (20 * np.log10(after[peaks] / (after[0] + 1e-30))).clip(-99, 99)
    return (refine_peaks(after, peaks) * channel.step_s).round(6).tolist(), levels_db.round(1).tolist()
