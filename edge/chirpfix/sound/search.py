"""Finds pairs of chirps in a stretch of sound, and reads the signature between each pair."""

import math
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import (
    lone_signal,
    lone_spectrum,
    median,
    peaks_where,
    power,
    refine_peaks,
    sample_between,
    spectrum,
    turn,
)
from chirpfix.sound.ping import CHIRP_S, PING_S, SIGNATURE_S, Sweep, baseband_chirps

WINDOW_S = 0.384  # a ping, a weaker one that it hid, and the wait for their echoes
FLOOR_BLOCK_S = 0.024
MEDIAN_OVER_MEAN = math.log(2)  # of the power of noise
FASTEST_MPS = 4.5
CHIRP_OVER_NOISE = 6.0
PAIR_OVER_NOISE = 17.0  # both chirps together
MOST_PEAKS = 11
PARTNERS = 4  # down-chirps tried per up-chirp; echoes make the pairing ambiguous
RAKE_SPAN_S = (-0.008, 0.028)  # most of a room's echo, around one strong path
RAKE_FFT_S = 0.096
CHIRP_TAPER = 2.5  # Kaiser's beta; keeps side lobes from passing for paths


@dataclass(frozen=True)
class Paths:
    """Candidate paths. Several may share an up-chirp, of which one at most is real."""

    start: np.ndarray  # fractional index of the ping's first sample
    stretch: np.ndarray  # radial speed over the speed of sound
    chirp_snr: np.ndarray  # both chirps' power over the noise
    signature: np.ndarray  # (paths, samples): the sound between the chirps, at half the rate and with no Doppler
    peaks: np.ndarray  # (2, paths): fractional index of each chirp's peak in `correlated`
    correlated: np.ndarray  # the sound after the up-chirp's matched filter, and then after the down-chirp's


class Search:
    def __init__(self, sweep: Sweep, rate: int):
        self.size = round(WINDOW_S * rate)
        self._centre_cycles, self._chirp = sweep.centre_hz / rate, round(CHIRP_S * rate)
        self._length, self._block = round(PING_S * rate), round(FLOOR_BLOCK_S * rate)
        chirps = baseband_chirps(sweep, rate) * np.kaiser(self._chirp, CHIRP_TAPER)
        placed = np.zeros((2, self.size), complex)
        placed[0, : self._chirp], placed[1, self._length - self._chirp : self._length] = chirps
        self._filters = (np.fft.fft(placed).conj() * self.size / np.abs(placed[0]).sum()).astype(np.complex64)
        self._up_pivot, self._pivot_gap = sweep.pivots_s[0] * rate, (sweep.pivots_s[0] - sweep.pivots_s[1]) * rate
        self._reach = FASTEST_MPS / NOMINAL_SOUND_MPS * self._pivot_gap
        self._taps = np.arange(*(round(edge_s * rate) for edge_s in RAKE_SPAN_S))
        self._raked_at = np.arange(round(RAKE_FFT_S * rate)) + round((CHIRP_S - 0.002) * rate)
        # Half the baseband rate still holds the whole signature, and halves the cost of 250 codes.
        self._signature_at = self._chirp + 2 * np.arange(round(SIGNATURE_S * rate / 2), dtype=np.float32)

    def scan(self, sound: np.ndarray, earliest: float) -> tuple[Paths | None, np.ndarray]:
        """The paths of pings that began after `earliest` and have ended, and the starts of those that have not."""
        size, ended = self.size, self.size - self._length
        correlated = lone_signal(lone_spectrum(sound) * self._filters).ravel()
        response = power(correlated)
        floor = median(response.reshape(2, -1, self._block)[:, :, ::2])
        floor[:, 1:] = np.minimum(floor[:, 1:], 1.5 * floor[:, :-1])  # echoes follow a path; noise is on both sides
        snr = (response.reshape(-1, self._block) * (MEDIAN_OVER_MEAN / (floor + 1e-24)).reshape(-1, 1)).ravel()
        peaks = peaks_where(response, snr > CHIRP_OVER_NOISE)
        fresh, late, usable, first_down, last_down = peaks.searchsorted(
            [earliest, ended, size - self._chirp - 1, size + 1, size + ended - 1]
        ).tolist()
        unfinished = peaks[late:usable]
        unfinished = unfinished[snr[unfinished] > PAIR_OVER_NOISE]
        pairs = self._pair(peaks[fresh:late], peaks[first_down:last_down], response, snr)
        if not pairs.size:
            return None, unfinished
        up, down = between = refine_peaks(np.sqrt(response), pairs)
        stretch = (up - down + size) / self._pivot_gap
        start = up - stretch * self._up_pivot
        heard_at, phasors = self._signature_places(start, stretch)
        # The nearest half sample costs 0.1 dB, and a third of the time of interpolating every candidate.
        halves = sound.repeat(2)
        halves[1:-1:2] += sound[1:]
        halves[1::2] *= 0.5
        signature = halves.take((2 * heard_at + 0.5).astype(np.intp), mode="clip") * phasors
        return Paths(start, stretch, snr[pairs[0]] + snr[pairs[1]], signature, between, correlated), unfinished

    def rake(self, sound: np.ndarray, paths: Paths, rows: np.ndarray) -> np.ndarray:
        """`signature` for those rows, after each path's echoes have been gathered back onto it."""
        start, size = paths.start[rows], len(self._raked_at)
        whole = start.astype(np.intp)
        both = np.zeros((2, len(rows), size), np.complex64)
        sound.take(whole[:, None] + (self._raked_at + self._taps[0]), mode="clip", out=both[0])
        echoes = sample_between(paths.correlated, paths.peaks[:, rows, None] + self._taps)
        both[1, :, : len(self._taps)] = _echoes(*echoes)
        heard, channel = spectrum(both)
        gathered = np.fft.ifft(heard * channel.conj()).ravel()
        row_starts = size * np.arange(len(rows)) - self._raked_at[0]
        heard_at, phasors = self._signature_places(row_starts + start - whole, paths.stretch[rows])
        return sample_between(gathered, heard_at) * phasors

    def _pair(self, ups: np.ndarray, downs: np.ndarray, response: np.ndarray, snr: np.ndarray) -> np.ndarray:
        """(2, pairs): the strongest up-chirps, each with the nearby down-chirps that are most like it."""
        ups = ups[response[ups].argsort(kind="stable")[::-1], None]
        possible = np.abs(ups + self.size - downs) <= self._reach
        possible &= snr[downs] > PAIR_OVER_NOISE - snr[ups]
        paired = possible.any(axis=1).nonzero()[0][:MOST_PEAKS]
        ups, possible = ups[paired], possible[paired]
        unlike = np.where(possible, np.abs(np.log(response[ups] / response[downs])), np.inf)
        partners = unlike.argsort(kind="stable")[:, :PARTNERS]
        rows, columns = (np.arange(PARTNERS) < possible.sum(axis=1, keepdims=True)).nonzero()
        return np.array([ups[rows, 0], downs[partners[rows, columns]]])

    def _signature_places(self, start: np.ndarray, stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per path: where its signature's samples fall, and the phasors that undo its Doppler shift."""
        lag = stretch.astype(np.float32)[:, None] * self._signature_at
        return start.astype(np.float32)[:, None] + self._signature_at + lag, turn(lag * self._centre_cycles)


def _echoes(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(paths, taps): the channel on which the two chirps agree, in any scale."""
    taps = up.shape[1]
    down *= np.sign(np.vecdot(down, up))[:, None]
    both, apart = up + down, up - down
    strength = power(both) + 1e-24
    trust = np.maximum(1 - np.vecdot(apart, apart).real[:, None] / taps / strength, 0)
    both *= trust * (taps**2 / np.sqrt(strength.max(axis=1, keepdims=True)))
    return both
