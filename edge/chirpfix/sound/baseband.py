"""Cuts the band out of a stream of samples and slows it to a few thousand complex samples a second."""

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.sound.arrays import frames_of, kaiser
from chirpfix.sound.ping import Sweep

HOP_S = 0.04  # all work is done on this grid, so results do not depend on how the stream is cut
MARGIN_S = 0.005  # the filter rings for this long on each side
TAPER = 8.6  # Kaiser's beta: 85 dB down past the roll-off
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


def band_taps(sweep: Sweep, rate: int, age_s: np.ndarray, ringing_s: float, taper: float) -> np.ndarray:
    """The band filter's complex taps at those times from its middle. It keeps a real tone's amplitude."""
    width_hz = sweep.width_hz + 2 * DOPPLER_ROOM_HZ + ROLL_OFF_HZ
    low_pass = 2 * width_hz / rate * np.sinc(width_hz * age_s) * kaiser(age_s / ringing_s, taper)
    return low_pass * np.exp(1j * np.pi * (sweep.low_hz + sweep.high_hz) * age_s)


class Baseband:
    """One real FFT per hop, then a short inverse FFT of the band's bins. Output starts at `-MARGIN_S`."""

    def __init__(self, sweep: Sweep, rate: int):
        check_rate(rate, sweep.high_hz)
        if rate % 50:
            raise ChirpfixError(f"{rate} Hz is not a usual sample rate. Resample the sound to 48000 Hz.")
        self.rate = baseband_rate(sweep)
        frame_s = FRAME_S if rate % 20 == 0 else FRAME_S + 0.01  # whole samples at 22,050 Hz too
        self._frame, self._hop, size = round(frame_s * rate), round(HOP_S * rate), round(frame_s * self.rate)
        self._waiting = np.zeros(self._frame - self._hop, np.float32)
        bins = np.fft.ifftshift(np.arange(size) - size // 2) + round(sweep.centre_hz * frame_s)
        ages = np.arange(-int(MARGIN_S * rate), int(MARGIN_S * rate) + 1)
        taps = np.zeros(self._frame, complex)
        taps[ages] = band_taps(sweep, rate, ages / rate, MARGIN_S, TAPER)
        self._bins = np.clip(bins, 0, self._frame // 2)
        self._gain = (size * np.fft.fft(taps)[self._bins] * (bins == self._bins)).astype(np.complex64)
        self._kept = slice(size - round((MARGIN_S + HOP_S) * self.rate), size - round(MARGIN_S * self.rate))

    def convert(self, samples: np.ndarray) -> np.ndarray:
        """(hops, samples per hop) complex64, for the hops that `samples` completes."""
        waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        frames = frames_of(waiting, self._frame, self._hop)
        self._waiting = waiting[len(frames) * self._hop :].copy()
        if not len(frames):
            return np.zeros((0, self._kept.stop - self._kept.start), np.complex64)
        band = np.fft.rfft(frames, norm="forward").take(self._bins, axis=1, mode="clip")
        band *= self._gain
        return np.fft.ifft(band, out=band)[:, self._kept]
