"""The ping: an up-chirp, a signature that names its source, and a down-chirp.

Tags store this waveform, so any change to it makes every flashed tag unheard.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SAMPLE_RATE = 48_000
CHIRP_S = 0.05
SIGNATURE_S = 0.05
PING_S = 2 * CHIRP_S + SIGNATURE_S
RAMP_S = 0.002  # long enough that the ends of each part do not click
PEAK = 0.9
WIDEST_HZ = 8000  # a wider ping costs more to hear and gains little against the other errors
WIDEST_RATIO = 2  # at 3, Doppler would shift both chirps' peaks alike, and could not be measured
CREST_ROUNDS = 12


@dataclass(frozen=True)
class Sweep:
    """The frequencies that a ping covers. Baseband signals are shifted down by `centre_hz`."""

    low_hz: float
    high_hz: float

    @classmethod
    def in_band(cls, band_hz: tuple[float, float]) -> "Sweep":
        spare_hz = max(0, band_hz[1] - band_hz[0] - WIDEST_HZ) / 2
        high_hz = band_hz[1] - spare_hz
        return cls(max(band_hz[0] + spare_hz, high_hz / WIDEST_RATIO), high_hz)

    @property
    def width_hz(self) -> float:
        return self.high_hz - self.low_hz

    @property
    def centre_hz(self) -> float:
        """A multiple of 100 Hz, so that it falls on a bin of any FFT over a multiple of 10 ms."""
        return round((self.low_hz + self.high_hz) / 200) * 100

    @property
    def pivots_s(self) -> tuple[float, float]:
        """A ping stretched by 1 + e moves its up- and down-chirp's peaks by e times these."""
        per_hz_s = CHIRP_S / self.width_hz
        return self.high_hz * per_hz_s, PING_S - CHIRP_S - self.low_hz * per_hz_s


def ping_waveform(code: int, band_hz: tuple[float, float], rate: int = SAMPLE_RATE) -> np.ndarray:
    """The samples that a source plays: float32, (PING_S * rate,), peaking at PEAK."""
    sweep = Sweep.in_band(band_hz)
    baseband = baseband_ping(code, sweep, rate)
    samples = (baseband * np.exp(2j * np.pi * sweep.centre_hz * np.arange(len(baseband)) / rate)).real
    return (samples * PEAK / np.abs(baseband).max()).astype(np.float32)


def baseband_ping(code: int, sweep: Sweep, rate: int) -> np.ndarray:
    up, down = baseband_chirps(sweep, rate)
    return np.concatenate([up, baseband_signatures([code], sweep, rate)[0], down])


def baseband_chirps(sweep: Sweep, rate: int) -> np.ndarray:
    """(2, samples): up, then down. They are hyperbolic, so Doppler shifts their peaks and does not blur them."""
    t = np.arange(round(CHIRP_S * rate)) / rate
    first_hz = np.array([[sweep.low_hz], [sweep.high_hz]])
    period_slope = (1 / first_hz[::-1] - 1 / first_hz) / CHIRP_S
    cycles = np.log1p(period_slope * first_hz * t) / period_slope - sweep.centre_hz * t
    return np.exp(2j * np.pi * cycles) * _ramps(t, CHIRP_S)


def baseband_signatures(codes: Sequence[int], sweep: Sweep, rate: int) -> np.ndarray:
    """(codes, samples): tones of equal level across the sweep, with phases drawn from a hash of the code."""
    edges = (np.array([sweep.low_hz, sweep.high_hz]) - sweep.centre_hz) * SIGNATURE_S
    bins = np.arange(int(np.floor(edges[0])) + 2, int(np.ceil(edges[1])) - 1)
    drawn = b"".join(hashlib.shake_128(b"chirpfix ping %d" % code).digest(len(bins)) for code in codes)
    tones = np.exp(2j * np.pi / 256 * np.frombuffer(drawn, np.uint8).reshape(len(codes), len(bins)))

    def sound(samples: int) -> np.ndarray:
        spectrum = np.zeros((len(codes), samples), complex)
        spectrum[:, bins] = tones
        return np.fft.ifft(spectrum, norm="forward", out=spectrum)

    for _ in range(CREST_ROUNDS):  # evens out the envelope, so that a small amplifier can play it as loud as a chirp
        tones = _phases(np.fft.fft(_phases(sound(2 << len(bins).bit_length()))).take(bins, axis=1))
    t = np.arange(round(SIGNATURE_S * rate)) / rate
    return sound(len(t)) * (_ramps(t, SIGNATURE_S) / np.sqrt(len(bins)))


def _phases(values: np.ndarray) -> np.ndarray:
    """`np.sign` in place, and several times faster."""
    values *= 1 / np.abs(values)
    return values


def _ramps(t: np.ndarray, length_s: float) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip(np.minimum(t, length_s - t) / RAMP_S, 0, 1)) ** 2
