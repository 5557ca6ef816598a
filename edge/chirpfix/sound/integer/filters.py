"""The band filter and the matched filter. Both are direct sums, so their output is exact up to its one rounding."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chirpfix.errors import ChirpfixError
from chirpfix.sound.baseband import HOP_S, MARGIN_S, Baseband, band_taps
from chirpfix.sound.integer.words import SAMPLE_BITS, SIGNAL_BITS, SIGNAL_WIDTH, Table, narrow, pair, saturate, times
from chirpfix.sound.ping import Sweep

RINGING_S, TAPER = 0.004, 7.0  # each side of the band filter's middle, and Kaiser's beta: 70 dB down past the roll-off
MOST_TAPS = 8192  # a direct sum's cost grows with the template's length


class BandFilter:
    """Q15 samples in, and out the baseband that `Baseband` gives, on the same grid of hops."""

    def __init__(self, sweep: Sweep, rate: int):
        slow = Baseband(sweep, rate).rate
        self._hop, self._slow_hop, ringing = round(HOP_S * rate), round(HOP_S * slow), round(RINGING_S * rate)
        # After `_stride` samples, the outputs fall on the input's grid in the same way again.
        self._stride, phases = rate // math.gcd(rate, slow), slow // math.gcd(rate, slow)
        lead = round((HOP_S - 2 * MARGIN_S) * rate)
        at = lead + (np.arange(phases) / slow - MARGIN_S) * rate
        self._starts = np.rint(at).astype(np.int64) - ringing
        age_s = ((at - self._starts)[:, None] - np.arange(2 * ringing + 1)) / rate
        self._taps = Table.prepare(band_taps(sweep, rate, age_s, RINGING_S, TAPER))
        hop_s = np.arange(self._slow_hop) / slow - MARGIN_S
        self._mixer = Table.prepare(np.exp(-2j * np.pi * sweep.centre_hz * hop_s))
        self._lead, self._waiting = lead, np.zeros(lead, np.int64)

    def convert(self, samples: np.ndarray) -> np.ndarray:
        waiting = np.concatenate([self._waiting, samples], dtype=np.int64)
        hops = (len(waiting) - self._lead) // self._hop
        self._waiting = waiting[hops * self._hop :].copy()
        if not hops:
            return np.zeros((0, 2), np.int64)
        windows = sliding_window_view(waiting, self._taps.words.shape[1])
        sums = [
            windows[start : start + hops * self._hop : self._stride] @ taps
            for start, taps in zip(self._starts, self._taps.words, strict=True)
        ]
        band = narrow(np.stack(sums, axis=1), self._taps.bits + SAMPLE_BITS - SIGNAL_BITS)
        return saturate(times(band.reshape(hops, -1, 2), self._mixer), SIGNAL_WIDTH).reshape(-1, 2)


class MatchedFilter:
    def __init__(self, template: np.ndarray):
        if len(template) > MOST_TAPS:
            raise ChirpfixError(
                f"the sound to look for needs {len(template)} taps, and the integer path has {MOST_TAPS}. "
                "Use a shorter or narrower one, or floating point."
            )
        # In this scale the output is never more than the input's RMS, however loud the template is.
        template = template.astype(complex)
        self._taps = Table.prepare(template / np.linalg.norm(template) / np.sqrt(len(template)))
        self._history = np.zeros((len(template) - 1, 2), np.int64)

    def stream(self, signal: np.ndarray) -> np.ndarray:
        joined = np.concatenate([self._history, signal])
        self._history = joined[len(signal) :].copy()
        return self.lags(joined)

    def lags(self, signal: np.ndarray) -> np.ndarray:
        (a, b), (c, d) = signal.T, self._taps.words.T
        both = np.correlate(a + b, c)  # three real products make a complex one
        sums = pair(both + np.correlate(b, d - c), both - np.correlate(a, c + d))
        return narrow(sums, self._taps.bits, SIGNAL_WIDTH)
