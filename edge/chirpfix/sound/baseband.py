"""Cuts the band out of a stream of samples and slows it to a few thousand complex samples a second."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chirpfix.errors import ChirpfixError
from chirpfix.sound.ping import Sweep

HOP_S = 0.04  # all work is done on this grid, so results do not depend on how the stream is cut
MARGIN_S = 0.01  # the filter rings for less than this
FRAME_S = HOP_S + 2 * MARGIN_S
DOPPLER_ROOM_HZ = 350
ROLL_OFF_HZ = 550
RATES = (
    4000,
    5000,
    6000,
    8000,
    10_000,
    12_000,
    16_000,
    24_000,
    32_000,
    48_000,
    96_000,
    192_000,
)  # these keep every FFT's length smooth


def baseband_rate(sweep: Sweep) -> int:
    """Two samples or more per resolvable path, so that peaks can be interpolated."""
    return next((rate for rate in RATES if rate >= 2 * sweep.width_hz), RATES[-1])


def check_rate(rate: int, highest_hz: float) -> None:
    if rate < 2 * highest_hz:
        raise ChirpfixError(
            f"{rate} samples a second cannot hold sound at {highest_hz:g} Hz. Record at 48000, or lower the band."
        )


class Baseband:
    """One real FFT per hop, then a short inverse FFT of the band's bins. Output starts at `-MARGIN_S`."""

    def __init__(self, sweep: Sweep, rate: int):
        check_rate(rate, sweep.high_hz)
        if rate % 50:
            raise ChirpfixError(f"{rate} Hz is not a usual sample rate. Resample the sound to 48000 Hz.")
        self.rate = baseband_rate(sweep)
        self._frame, self._hop = round(FRAME_S * rate), round(HOP_S * rate)
        self._waiting = np.zeros(self._frame - self._hop, np.float32)
        bins = np.rint(np.fft.fftfreq(round(FRAME_S * self.rate), 1 / self.rate) * FRAME_S).astype(int)
        bins += round(sweep.centre_hz * FRAME_S)
        outside_hz = np.maximum(sweep.low_hz - bins / FRAME_S, bins / FRAME_S - sweep.high_hz) - DOPPLER_ROOM_HZ
        gain = np.cos(np.pi / 2 * np.clip(outside_hz / ROLL_OFF_HZ, 0, 1)) ** 2
        self._bins = np.clip(bins, 0, self._frame // 2)
        self._gain = (2 * gain * (bins == self._bins)).astype(np.complex64)
        self._kept = slice(round(MARGIN_S * self.rate), round((MARGIN_S + HOP_S) * self.rate))

    def convert(self, samples: np.ndarray) -> np.ndarray:
        """(hops, samples per hop) complex64, for the hops that `samples` completes."""
        waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        hops = (len(waiting) - self._frame) // self._hop + 1
        self._waiting = waiting[hops * self._hop :].copy()
        if not hops:
            return np.zeros((0, self._kept.stop - self._kept.start), np.complex64)
        spectra = np.fft.rfft(sliding_window_view(waiting, self._frame)[:: self._hop], norm="forward")
        band = spectra.take(self._bins, axis=1) * (self._gain * len(self._gain))
        return np.fft.ifft(band)[:, self._kept]
