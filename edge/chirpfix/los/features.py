"""What a classifier sees of a channel: the nine features of Zhang et al. 2017, and the envelope's shape.

Every level is a ratio, so none depends on the microphone's gain. Any change here needs a new FEATURES_VERSION.
"""

from functools import lru_cache

import numpy as np

from chirpfix.los.statistics import mean_and_spread, moments
from chirpfix.sound.channel import Channel, relative_paths

FEATURES_VERSION = 1
NINE = (
    "mean_delay_ms",
    "rms_delay_ms",
    "kurtosis",
    "skewness",
    "rician_k_db",
    "gain_mean",
    "gain_rms",
    "gain_kurtosis",
    "gain_skewness",
)
GAIN_BINS = 20  # of the histogram of relative gains; the paper does not say
GAIN_EDGES = np.arange(1, GAIN_BINS + 1) / GAIN_BINS

PULSE_CELLS = np.array([-3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3])  # a cell is one over the bandwidth
SPAN_STARTS_MS = (-10, -5, -2.5, -1, 0.5, 1, 1.5, 2.25, 3.25, 4.5, 6.5, 9, 13, 18, 24, 31)
FLOOR_SPANS = 5  # equal parts of the envelope; a low quantile of each is the diffuse sound between the echoes
FLOOR_QUANTILE = 0.3
FAINTEST_DB = -45  # under the first path; lower levels tell only how clean the devices and the room's air are
SHAPE = (
    "octaves",
    "speed_mps",
    "strongest_ms",
    "noise_db",
    *(f"pulse_db@{cells:g}" for cells in PULSE_CELLS),
    *(f"mean_db@{start_ms:g}" for start_ms in SPAN_STARTS_MS),
    *(f"peak_db@{start_ms:g}" for start_ms in SPAN_STARTS_MS),
    *(f"floor_db@{span}" for span in range(FLOOR_SPANS)),
)
COLUMNS = NINE + SHAPE
# The model is given the rounded numbers, so that logged arrivals hold exactly what it saw.
STEPS_PER_UNIT = np.array([10 if "_db" in name else 10_000 if name.startswith("gain") else 100 for name in COLUMNS])
TINY = 1e-30


def feature_row(channel: Channel, radial_mps: float) -> np.ndarray:
    """The values of COLUMNS."""
    row = np.concatenate([_nine(channel), _shape(channel, radial_mps)])
    return np.rint(row * STEPS_PER_UNIT) / STEPS_PER_UNIT


def _nine(channel: Channel) -> np.ndarray:
    gains, delays_s = relative_paths(channel)
    after = channel.envelope[channel.first :]
    waveform = moments(after / after.max())
    counts = np.bincount(GAIN_EDGES[:-1].searchsorted(gains), minlength=GAIN_BINS)
    shares = counts / len(gains)
    histogram = moments(shares)
    return np.array(
        [
            *mean_and_spread(delays_s * 1000, gains * gains),
            waveform.kurtosis,
            waveform.skewness,
            10 * np.log10(gains[0] ** 2 / (2 * waveform.deviation**2) + TINY),
            *mean_and_spread(shares, GAIN_EDGES**2),
            histogram.kurtosis,
            histogram.skewness,
        ]
    )


def _shape(channel: Channel, radial_mps: float) -> np.ndarray:
    first, amplitude = channel.first, float(channel.envelope[channel.first]) + TINY
    envelope = channel.envelope.astype(float) / amplitude
    power = envelope * envelope
    steps, starts, lengths = _spans(len(power), first, channel.step_s)
    pulse = np.interp(first + PULSE_CELLS / (channel.width_hz * channel.step_s), steps, envelope)
    parts = np.sort(power[: len(power) // FLOOR_SPANS * FLOOR_SPANS].reshape(FLOOR_SPANS, -1))
    levels = np.concatenate(
        [
            [(channel.noise / amplitude) ** 2],
            pulse * pulse,
            np.add.reduceat(power, starts) / lengths,
            np.maximum.reduceat(power, starts),
            parts[:, int(FLOOR_QUANTILE * parts.shape[1])],
        ]
    )
    strongest_ms = power[first:].argmax() * channel.step_s * 1000
    levels_db = 10 * np.log10(levels + 10 ** (FAINTEST_DB / 10))
    return np.concatenate([[np.log2(channel.width_hz / 1000), abs(radial_mps), strongest_ms], levels_db])


@lru_cache(16)
def _spans(size: int, first: int, step_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every index of an envelope, and where each span starts and how long it is."""
    starts = (first + np.rint(np.array(SPAN_STARTS_MS) / 1000 / step_s).astype(int)).clip(0, size - 1)
    return np.arange(size, dtype=float), starts, np.diff(starts, append=size).clip(min=1)
