"""Times a first path to a fraction of a sample, even when an echo merges with it.

Time is in cells: one over the bandwidth, which is 8.6 cm of path at 4 kHz. The response is sampled a cell apart
around the peak. Each pairing of a first-path time with a gap to the next echo predicts those samples' covariance.
The answer is the mean of the times, weighted by likelihood, and their spread is its uncertainty.
"""

from bisect import bisect
from functools import cache

import numpy as np

SAMPLED_CELLS = np.arange(-4, 5)
PAIRS = np.triu_indices(2 * len(SAMPLED_CELLS))  # of the samples' real and imaginary parts
TIMES = np.linspace(-0.72, 0.4, 29)
GAP_ODDS = {0.4: 0.04, 0.65: 0.05, 0.95: 0.06, 1.3: 0.08, 1.8: 0.1, 2.5: 0.15, 3.5: 0.15, 6.0: 0.37}
ECHO_POWER = 0.5  # over the first path's
TAIL_POWER = 0.03  # per cell after that echo
# The spread of the devices' response across the band, by power of frequency. Imaginary terms are phase.
DEVICE_RESPONSE = ((1, 0.4), (2, 0.35), (3, 0.3), (4, 0.25), (2, 0.25j), (3, 0.08j), (4, 0.1j))
SNRS_DB = range(8, 33, 4)  # above these, the devices' own phase response is the limit
SNR_BITS = 16
SNR_EDGES = [round(10 ** ((snr_db + SNRS_DB.step / 2) / 10) * 2**SNR_BITS) for snr_db in SNRS_DB[:-1]]
GRID_VARIANCE = (TIMES[1] - TIMES[0]) ** 2 / 12


def nearest_snr_db(snr: float) -> int:
    """Which of SNRS_DB to assume, for a ratio of powers times 2**SNR_BITS."""
    return SNRS_DB[bisect(SNR_EDGES, snr)]


def leading_edge(samples: np.ndarray, noise_power: float) -> tuple[float, float]:
    """The first path's time from the middle of `samples`, and its standard deviation, in cells."""
    peak = complex(samples[len(samples) // 2])
    forms, log_odds = _quadratic_forms(nearest_snr_db(abs(peak) ** 2 / noise_power * 2**SNR_BITS))
    scaled = (samples / (peak or 1)).astype(np.complex64).view(np.float32)
    log_odds = log_odds - forms @ (scaled[PAIRS[0]] * scaled[PAIRS[1]])
    weights = np.exp(log_odds - log_odds.max()).reshape(len(TIMES), -1).sum(axis=1)
    weights /= weights.sum()
    mean = float(weights @ TIMES)
    return mean, float(np.sqrt(weights @ (TIMES - mean) ** 2 + GRID_VARIANCE))


@cache
def _quadratic_forms(snr_db: int) -> tuple[np.ndarray, np.ndarray]:
    """`hypotheses` in half the memory: the weight of each of PAIRS in half the whitened samples' energy."""
    whiteners, log_odds = hypotheses(snr_db)
    squares = whiteners.reshape(len(log_odds), whiteners.shape[1], -1)
    return (squares.mT @ squares)[:, *PAIRS] / np.float32(1 + (PAIRS[0] == PAIRS[1])), log_odds


def hypotheses(snr_db: int) -> tuple[np.ndarray, np.ndarray]:
    """Whitening matrices, stacked, for samples scaled to a real peak of 1; and each one's log prior and volume."""
    size = 2 * len(SAMPLED_CELLS)
    whiteners, log_odds = np.empty((len(TIMES), len(GAP_ODDS), size, size), np.float32), []
    for row, time in enumerate(TIMES):  # one at a time, to keep an anchor's peak memory down
        roots = np.linalg.cholesky(_path_covariances(time) + np.eye(size) / (2 * 10 ** (snr_db / 10)))
        whiteners[row] = np.linalg.inv(roots)
        log_odds.append(np.log(list(GAP_ODDS.values())) - np.log(np.einsum("hii->hi", roots)).sum(axis=1))
    return whiteners.reshape(-1, size), np.concatenate(log_odds)


def _path_covariances(time: float) -> np.ndarray:
    """(gaps, 2n, 2n), with real and imaginary parts interleaved."""
    across_band = np.linspace(-1, 1, 65)[1::2]
    tones = np.exp(1j * np.pi * (SAMPLED_CELLS[:, None] - time) * across_band) / len(across_band)

    def any_phase(gaps: np.ndarray, level: float) -> np.ndarray:
        shapes = np.exp(-1j * np.pi * gaps[:, None] * across_band) @ tones.T
        return np.sqrt(level / 2) * np.concatenate([shapes, 1j * shapes])

    devices = np.array([spread * across_band**order for order, spread in DEVICE_RESPONSE]) @ tones.T
    first = np.concatenate([any_phase(np.zeros(1), 1.0), devices])
    covariances = []
    for gap in GAP_ODDS:
        echo = any_phase(gap * np.array([0.87, 1, 1.15]), ECHO_POWER / 3)
        tail = any_phase(gap + np.arange(1, 9, 0.5), TAIL_POWER / 2)
        shapes = np.concatenate([first, echo, tail]).view(float)
        covariances.append(shapes.T @ shapes)
    return np.array(covariances)
