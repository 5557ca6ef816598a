"""Finds pairs of chirps in a stretch of sound, and reads the signature between each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import median, peaks_above, power, refine_peaks, sample_between, spectrum, turn
from chirpfix.sound.ping import CHIRP_S, PING_S, SIGNATURE_S, Sweep, baseband_chirps, baseband_signatures

WINDOW_S = 0.48  # a ping, a weaker one that it hid, and the wait for their echoes
FLOOR_BLOCK_S = 0.02
FASTEST_MPS = 4.5
CHIRP_OVER_NOISE = 6.0
PAIR_OVER_NOISE = 17.0  # both chirps together
MOST_PEAKS = 14
PARTNERS = 3  # down-chirps tried per up-chirp; echoes make the pairing ambiguous
CHIRP_TAPER = 2.5  # Kaiser's beta; keeps side lobes from passing for paths


@dataclass(frozen=True)
class Paths:
    """Candidate paths. Several may share an up-chirp, of which one at most is real."""

    start: np.ndarray  # fractional index of the ping's first sample
    stretch: np.ndarray  # radial speed over the speed of sound
    amplitude: np.ndarray
    chirp_snr: np.ndarray  # both chirps' power over the noise
    up_chirp: np.ndarray  # index of the up-chirp's peak
    match: np.ndarray  # (paths, codes): power of each code's signature over the noise


class Search:
    def __init__(self, sweep: Sweep, rate: int, codes: Sequence[int]):
        self.size = round(WINDOW_S * rate)
        self._rate, self._sweep = rate, sweep
        self._length, self._block = round(PING_S * rate), round(FLOOR_BLOCK_S * rate)
        chirps = baseband_chirps(sweep, rate) * np.kaiser(round(CHIRP_S * rate), CHIRP_TAPER)
        placed = np.zeros((2, self.size), complex)
        placed[0, : chirps.shape[1]], placed[1, self._length - chirps.shape[1] : self._length] = chirps
        self._filters = (np.fft.fft(placed).conj() * self.size / np.abs(placed[0]).sum()).astype(np.complex64)
        self._pivots = np.array(sweep.pivots_s) * rate
        self._reach = FASTEST_MPS / NOMINAL_SOUND_MPS * (self._pivots[0] - self._pivots[1])
        # Half the baseband rate still holds the whole signature, and halves the cost of 250 codes.
        self._signature_at = CHIRP_S * rate + 2 * np.arange(round(SIGNATURE_S * rate / 2))
        signatures = baseband_signatures(codes, sweep, rate // 2)
        self._signatures = (signatures.conj().T * np.sqrt(2 * sweep.width_hz / rate)).astype(np.complex64)

    def scan(self, sound: np.ndarray) -> tuple[Paths, np.ndarray]:
        """The paths of pings that have ended, and the start of each up-chirp whose ping has not."""
        usable = self.size - round(CHIRP_S * self._rate)
        response = power(np.fft.ifft(spectrum(sound) * self._filters))
        floor = median(response.reshape(2, -1, self._block)[:, :, ::2]) / np.float32(np.log(2)) + np.float32(1e-24)
        floor[:, 1:] = np.minimum(floor[:, 1:], 1.5 * floor[:, :-1])  # echoes follow a path; noise is on both sides
        snr = (response.reshape(2, -1, self._block) / floor[:, :, None]).reshape(2, -1)
        ended = self.size - self._length
        ups = peaks_above(response[0, :usable], floor[0].repeat(self._block)[:usable] * CHIRP_OVER_NOISE)
        downs = peaks_above(response[1, :ended], floor[1].repeat(self._block)[:ended] * CHIRP_OVER_NOISE)
        unfinished = ups[(ups >= ended) & (snr[0, ups] > PAIR_OVER_NOISE)]
        ups = ups[ups < ended]
        ups, downs = self._pair(ups, downs, response, snr)
        magnitude = np.sqrt(response[:, : ended + 1])
        up_at, down_at = refine_peaks(magnitude[0], ups), refine_peaks(magnitude[1], downs)
        stretch = (up_at - down_at) / (self._pivots[0] - self._pivots[1])
        start = up_at - stretch * self._pivots[0]
        amplitude = np.sqrt(magnitude[0, ups] * magnitude[1, downs])
        match = self._read_signatures(sound, start, stretch)
        return Paths(start, stretch, amplitude, snr[0, ups] + snr[1, downs], ups, match), unfinished

    def _pair(
        self, ups: np.ndarray, downs: np.ndarray, response: np.ndarray, snr: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The strongest up-chirps, each with the nearby down-chirps that are most like it."""
        possible = np.abs(ups[:, None] - downs) <= self._reach
        possible &= snr[0, ups, None] + snr[1, downs] > PAIR_OVER_NOISE
        paired = possible.any(axis=1).nonzero()[0]
        paired = paired[np.argsort(-response[0, ups[paired]], kind="stable")[:MOST_PEAKS]]
        ups = ups[paired]
        unlike = np.where(possible[paired], np.abs(np.log(response[0, ups, None] / response[1, downs])), np.inf)
        partners = np.argsort(unlike, axis=1, kind="stable")[:, :PARTNERS]
        rows, columns = np.isfinite(np.take_along_axis(unlike, partners, axis=1)).nonzero()
        return ups[rows], downs[partners[rows, columns]]

    def _read_signatures(self, sound: np.ndarray, start: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        lag = stretch[:, None] * self._signature_at
        heard = sample_between(sound, start[:, None] + self._signature_at + lag)
        heard *= turn(lag * (self._sweep.centre_hz / self._rate))
        return power(heard @ self._signatures) / (power(heard).sum(axis=1, keepdims=True) + np.float32(1e-24))
