"""Finds pairs of chirps in a stretch of sound, and reads the signature between each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import median, peaks_above, power, refine_peaks, sample_between, spectrum, turn
from chirpfix.sound.ping import CHIRP_S, PING_S, SIGNATURE_S, Sweep, baseband_chirps, baseband_signatures

WINDOW_S = 0.384  # a ping, a weaker one that it hid, and the wait for their echoes
FLOOR_BLOCK_S = 0.024
FASTEST_MPS = 4.5
CHIRP_OVER_NOISE = 6.0
PAIR_OVER_NOISE = 17.0  # both chirps together
MOST_PEAKS = 14
PARTNERS = 3  # down-chirps tried per up-chirp; echoes make the pairing ambiguous
RAKE_SPAN_S = (-0.008, 0.028)  # most of a room's echo, around one strong path
RAKE_FFT_S = 0.096
CHIRP_TAPER = 2.5  # Kaiser's beta; keeps side lobes from passing for paths


@dataclass(frozen=True)
class Paths:
    """Candidate paths. Several may share an up-chirp, of which one at most is real."""

    start: np.ndarray  # fractional index of the ping's first sample
    stretch: np.ndarray  # radial speed over the speed of sound
    chirp_snr: np.ndarray  # both chirps' power over the noise
    match: np.ndarray  # (paths, codes): power of each code's signature over the noise
    peaks: np.ndarray  # (2, paths): fractional index of each chirp's peak
    correlated: np.ndarray  # (2, samples): the sound after each chirp's matched filter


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
        self._taps = np.arange(*(round(edge_s * rate) for edge_s in RAKE_SPAN_S))
        self._raked_at = np.arange(round(RAKE_FFT_S * rate)) + round((CHIRP_S - 0.002) * rate)
        # Half the baseband rate still holds the whole signature, and halves the cost of 250 codes.
        self._signature_at = CHIRP_S * rate + 2 * np.arange(round(SIGNATURE_S * rate / 2))
        signatures = baseband_signatures(codes, sweep, rate // 2)
        self._signatures = (signatures.conj().T * np.sqrt(2 * sweep.width_hz / rate)).astype(np.complex64)

    def scan(self, sound: np.ndarray) -> tuple[Paths | None, np.ndarray]:
        """The paths of pings that have ended, and the start of each up-chirp whose ping has not."""
        usable = self.size - round(CHIRP_S * self._rate)
        correlated = np.fft.ifft(spectrum(sound) * self._filters)
        response = power(correlated)
        floor = median(response.reshape(2, -1, self._block)[:, :, ::2]) / np.float32(np.log(2)) + np.float32(1e-24)
        floor[:, 1:] = np.minimum(floor[:, 1:], 1.5 * floor[:, :-1])  # echoes follow a path; noise is on both sides
        snr = (response.reshape(2, -1, self._block) / floor[:, :, None]).reshape(2, -1)
        ended = self.size - self._length
        ups = peaks_above(response[0, :usable], floor[0].repeat(self._block)[:usable] * CHIRP_OVER_NOISE)
        downs = peaks_above(response[1, :ended], floor[1].repeat(self._block)[:ended] * CHIRP_OVER_NOISE)
        unfinished = ups[(ups >= ended) & (snr[0, ups] > PAIR_OVER_NOISE)]
        ups = ups[ups < ended]
        ups, downs = self._pair(ups, downs, response, snr)
        if not len(ups):
            return None, unfinished
        magnitude = np.sqrt(response[:, : ended + 1])
        peaks = np.array([refine_peaks(magnitude[0], ups), refine_peaks(magnitude[1], downs)])
        stretch = (peaks[0] - peaks[1]) / (self._pivots[0] - self._pivots[1])
        start = peaks[0] - stretch * self._pivots[0]
        match = self._read_signatures(sound, start, stretch)
        return Paths(start, stretch, snr[0, ups] + snr[1, downs], match, peaks, correlated), unfinished

    def rake(self, sound: np.ndarray, paths: Paths, rows: np.ndarray) -> np.ndarray:
        """`match` for those rows, after each path's echoes have been gathered back onto it."""
        echoes = _echoes(*map(sample_between, paths.correlated, paths.peaks[:, rows, None] + self._taps))
        whole, size = paths.start[rows].astype(np.intp), len(self._raked_at)
        heard = sound.take(whole[:, None] + (self._raked_at + self._taps[0]), mode="clip")
        gathered = np.fft.ifft(spectrum(heard) * spectrum(echoes, size).conj())
        row_starts = size * np.arange(len(rows)) - self._raked_at[0]
        return self._read_signatures(gathered.ravel(), row_starts + paths.start[rows] - whole, paths.stretch[rows])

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
        rows, columns = np.isfinite(unlike[np.arange(len(ups))[:, None], partners]).nonzero()
        return ups[rows], downs[partners[rows, columns]]

    def _read_signatures(self, sound: np.ndarray, start: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        lag = stretch[:, None] * self._signature_at
        heard = sample_between(sound, start[:, None] + self._signature_at + lag)
        heard *= turn(lag * (self._sweep.centre_hz / self._rate))
        return power(heard @ self._signatures) / (power(heard).sum(axis=1, keepdims=True) + np.float32(1e-24))


def _echoes(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(paths, taps): the channel on which the two chirps agree, in any scale."""
    down = down * np.sign((up * down.conj()).sum(axis=1, keepdims=True))
    both = up + down
    strength = power(both) + np.float32(1e-24)
    both *= (1 - power(up - down).mean(axis=1, keepdims=True) / strength).clip(min=0)
    return both * (len(both[0]) ** 2 / np.sqrt(strength.max(axis=1, keepdims=True)))
