"""`Band` and `leading_edge` in whole numbers, on tables that are rounded from theirs."""

import math
from functools import cache

import numpy as np

from chirpfix.sound.arithmetic import PHASE_BITS, POSITION_BITS, Edge
from chirpfix.sound.band import Band
from chirpfix.sound.integer.features import NineFeatures
from chirpfix.sound.integer.fourier import Fourier, turn
from chirpfix.sound.integer.words import SIGNAL_BITS, Table, dot, narrow, pair, power, quotient, saturate, square_root
from chirpfix.sound.leading_edge import GRID_VARIANCE, SNR_BITS, SNRS_DB, TIMES, hypotheses, nearest_snr_db
from chirpfix.sound.ping import Sweep

SCALED_BITS, SCALED_WIDTH = 15, 24  # of the samples over their peak
WHITE_BITS, WHITE_WIDTH = 12, 28  # eighteen squares then fit 59 bits
ODDS_BITS = 8  # of a natural logarithm
WEIGHTS = Table.prepare(np.exp(-np.arange(12 << ODDS_BITS) / (1 << ODDS_BITS)))  # the last is 0


@cache
def _whole_hypotheses() -> tuple[dict[int, Table], dict[int, np.ndarray]]:
    by_snr = {snr_db: hypotheses(snr_db) for snr_db in SNRS_DB}
    return (
        {snr_db: Table.prepare(whiteners) for snr_db, (whiteners, _) in by_snr.items()},
        {snr_db: np.rint(odds * (1 << ODDS_BITS)).astype(np.int64) for snr_db, (_, odds) in by_snr.items()},
    )


class Spectra:
    def __init__(self, sweep: Sweep, rate: int, size: int):
        band = Band(sweep, rate, size)
        self._fourier, self._bins, self._channel_steps = Fourier(size), band.bins, band.channel_steps
        self._taper = Table.prepare(band.taper.astype(float)[:, None] / band.cell)
        self._to_cells = Table.prepare(np.exp(2j * np.pi * band.cell_cycles.T) * size**0.5 / band.cell / len(band.bins))
        self._phase_steps = np.rint(np.fft.fftfreq(size) * (1 << PHASE_BITS)).astype(np.int64)
        self._taper_loss = round(band.taper_loss * (1 << SNR_BITS))
        self._times = np.rint(TIMES * band.cell * (1 << POSITION_BITS)).astype(np.int64)
        self._grid_variance = round(GRID_VARIANCE * (band.cell * (1 << POSITION_BITS)) ** 2)
        self._whiteners, self._log_odds = _whole_hypotheses()
        self._features = NineFeatures(rate, sweep.width_hz)

    def spectrum(self, response: np.ndarray) -> np.ndarray:
        """The response is first shifted up to full scale, so that a quiet ping keeps as many bits as a loud one."""
        return self._fourier.forward(response << max(SIGNAL_BITS - int(np.abs(response).max()).bit_length(), 0))

    def profile(self, spectrum: np.ndarray) -> np.ndarray:
        return power(self._fourier.inverse(narrow(spectrum * self._taper.words, self._taper.bits)))

    def edge(self, spectrum: np.ndarray, position: int, noise: int) -> Edge:
        centred = turn(spectrum, self._phase_steps * position >> POSITION_BITS)
        shift, sigma = self._leading_edge(dot(centred[self._bins], self._to_cells), noise)
        envelope, envelope_noise = square_root(self.profile(centred)[self._channel_steps]), math.isqrt(noise)
        nine = self._features.of(envelope[-int(self._channel_steps[0]) :], envelope_noise)
        return Edge(shift, sigma, envelope, envelope_noise, nine)

    def _leading_edge(self, samples: np.ndarray, noise: int) -> tuple[int, int]:
        (a, b), (c, d) = samples.T, samples[len(samples) // 2]
        peak = c * c + d * d
        snr = saturate(quotient(peak, noise, SNR_BITS), 40) * self._taper_loss >> SNR_BITS
        snr_db = nearest_snr_db(int(snr))
        whiteners, log_odds = self._whiteners[snr_db], self._log_odds[snr_db]
        scaled = saturate(quotient(pair(a * c + b * d, b * c - a * d), peak, SCALED_BITS), SCALED_WIDTH)
        white = narrow(whiteners.words @ scaled.ravel(), whiteners.bits + SCALED_BITS - WHITE_BITS, WHITE_WIDTH)
        misfit = (white * white).reshape(len(log_odds), -1).sum(axis=1)
        log_odds = log_odds - narrow(misfit, 2 * WHITE_BITS + 1 - ODDS_BITS, 48)
        weights = WEIGHTS.words.take(log_odds.max() - log_odds, mode="clip").reshape(len(self._times), -1).sum(axis=1)
        total = int(weights.sum())
        mean = int(weights @ self._times) // total
        return mean, math.isqrt(int(weights @ (self._times - mean) ** 2) // total + self._grid_variance)
