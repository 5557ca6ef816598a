"""A ping as it arrives from a moving source, and the filters that go with it."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import power, sample_between, spectrum, turn
from chirpfix.sound.band import Band
from chirpfix.sound.ping import CHIRP_S, PING_S, Sweep, baseband_ping

WINDOW_S = 0.256  # a ping and 100 ms of channel
PAD_S = 0.002  # room at each end for a stretched ping
OVERSAMPLE = 8  # with linear interpolation, a strong ping can then be cancelled by over 50 dB
CACHED_CODES = 20  # bounds memory; few more sources than this can share one room's air
CHUNKS = 14  # the phase is nearly constant within one, for any motion on the grid below
DOPPLER_SPAN_HZ, DOPPLER_SPAN_MPS = 15, 1.0  # the chirps' peaks give the Doppler shift to within both
HARDEST_MPS2 = 7  # a swung arm


@dataclass(frozen=True)
class Motion:
    """The path's delay grows by `stretch * t + bend * t**2`, with `t` from the middle of the ping."""

    stretch: float
    bend: float = 0.0

    def __add__(self, other: "Motion") -> "Motion":
        return Motion(self.stretch + other.stretch, self.bend + other.bend)


class Templates:
    def __init__(self, sweep: Sweep, rate: int):
        self.sweep, self.rate = sweep, rate
        self.size = round(WINDOW_S * rate)
        self.length = round((PING_S + 2 * PAD_S) * rate)
        self.middle = self.length // 2
        self.half_ping = PING_S / 2 * rate
        self.taps = self.size - self.length
        self.band = Band(sweep, rate, self.size)
        self._t_s = (np.arange(self.length) - self.middle) / rate
        first, second = (round((PAD_S + end_s) * rate) for end_s in (CHIRP_S, PING_S - CHIRP_S))
        self._parts = slice(first), slice(first, second), slice(second, self.length), slice(self.length)
        self._fine = partial(_oversampled, sweep=sweep, rate=rate)
        self._chunk_starts = np.arange(CHUNKS) * self.length // CHUNKS
        chunk_s = self._t_s[self._chunk_starts + self.length // CHUNKS // 2]
        stretch, bend = np.meshgrid(
            np.linspace(-1, 1, 31) * min(DOPPLER_SPAN_HZ / sweep.centre_hz, DOPPLER_SPAN_MPS / NOMINAL_SOUND_MPS),
            np.linspace(-HARDEST_MPS2, HARDEST_MPS2, 11) / (2 * NOMINAL_SOUND_MPS),
        )
        self._grid = np.column_stack([stretch.ravel(), bend.ravel()])
        self._grid_phasors = turn(sweep.centre_hz * self._grid @ [chunk_s, chunk_s**2])
        parabola = np.vander(chunk_s, 3, increasing=True)
        self._chunk_fit = np.linalg.solve(parabola.T @ parabola, parabola.T)[1:]  # `pinv` would page in more of LAPACK
        self._powers_of_t = np.vander(self._t_s, 5, increasing=True).astype(np.float32)
        self._t_and_square = self._powers_of_t.T[1:3].copy()
        self._sent = ((self._t_s + PING_S / 2) * (rate * OVERSAMPLE)).astype(np.float32)

    def ping(self, code: int, motion: Motion) -> np.ndarray:
        """(length,) complex64, with the ping's middle at `middle`."""
        sent, phasors = self._warp(motion)
        return sample_between(self._fine(code), sent) * phasors

    def part_spectra(self, ping: np.ndarray) -> np.ndarray:
        """(4, size): the up-chirp, the signature and the down-chirp, each in its place, and then the whole."""
        parts = np.zeros((4, self.size), np.complex64)  # four rows share one SIMD pass, and cost less than three
        ping = ping * self.size
        for row, span in enumerate(self._parts):
            parts[row, span] = ping[span]
        return spectrum(parts)

    def motion_of(self, code: int, heard: np.ndarray, rough: Motion) -> Motion:
        """The motion that best lines the ping up with `heard`: from a grid around `rough`, then refined."""
        sent, phasors = self._warp(rough)
        phasors *= self._fine(code).take((sent + 0.5).astype(np.intp), mode="clip")
        chunks = np.add.reduceat(heard * phasors.conj(), self._chunk_starts)
        best = int(np.abs(self._grid_phasors @ chunks).argmax())
        chunks *= self._grid_phasors[best]
        mean = sum(chunks.tolist()) / CHUNKS
        radians = self._chunk_fit @ (chunks * (mean.conjugate() / (abs(mean) ** 2 + 1e-24))).imag
        return rough + Motion(*(self._grid[best] - radians / (2 * np.pi * self.sweep.centre_hz)).tolist())

    def fine_correction(self, model: np.ndarray, misfit: np.ndarray) -> Motion:
        """The change of motion that best explains `misfit` as a small turn of `model`'s phase."""
        m0, m1, m2, m3, m4 = (power(model) @ self._powers_of_t).tolist()
        d0, d1, d2 = ((misfit * model.conj()).imag @ self._powers_of_t).tolist()[:3]
        # A weighted fit of a parabola to the phase. Written out, it takes a tenth of `np.linalg.solve`'s time.
        linear, cross, square = m0 * m2 - m1 * m1, m0 * m3 - m1 * m2, m0 * m4 - m2 * m2
        slope, curve = m0 * d1 - m1 * d0, m0 * d2 - m2 * d0
        scale = (linear * square - cross * cross) * -2 * np.pi * self.sweep.centre_hz
        if not scale:
            return Motion(0)
        return Motion((slope * square - curve * cross) / scale, (curve * linear - slope * cross) / scale)

    def mismatch(self, error: Motion) -> float:
        """The share of a ping's energy that a small error in its motion leaves unexplained."""
        return (2 * np.pi * self.sweep.centre_hz * PING_S) ** 2 * (
            error.stretch**2 / 12 + (error.bend * PING_S) ** 2 / 180
        )

    def _warp(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Per sample: where in the oversampled ping it was sent, and the turn of the carrier."""
        delay_s = np.array([motion.stretch / (1 + motion.stretch), motion.bend], np.float32) @ self._t_and_square
        return self._sent - delay_s * (self.rate * OVERSAMPLE), turn(delay_s * -self.sweep.centre_hz)


@lru_cache(CACHED_CODES)
def _oversampled(code: int, sweep: Sweep, rate: int) -> np.ndarray:
    """Shared by both microphones, by every epoch, and offline by all the anchors."""
    return np.pad(baseband_ping(code, sweep, rate * OVERSAMPLE), (0, 1)).astype(np.complex64)
