"""Finds any one known sound, such as a plain chirp, in someone else's recording."""

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.sound.arithmetic import POSITION_BITS, Arithmetic
from chirpfix.sound.arrays import power
from chirpfix.sound.baseband import FRAME_S, MARGIN_S, Baseband
from chirpfix.sound.ping import Sweep
from chirpfix.sound.receiver import SIDE_S, Reading, Receiver

SHORTEST_S, LONGEST_S = 0.002, 10.0
NARROWEST_HZ = 500  # below this, paths 70 cm apart merge, and the channel's features mean nothing
BAND_SHARE = 0.99  # of a template's energy
PEAK_OVER_NOISE = 32  # noise reaches this about once a year
TAIL_S, TAIL_PER_MILLE = 0.3, 30  # for this long after an arrival, peaks under this share of it are its echoes


def linear_chirp(first_hz: float, last_hz: float, length_s: float, rate: int) -> np.ndarray:
    t = np.arange(round(length_s * rate)) / rate
    return np.cos(2 * np.pi * t * (first_hz + (last_hz - first_hz) * t / (2 * length_s))).astype(np.float32)


def occupied_band(template: np.ndarray, rate: int) -> Sweep:
    energy = power(np.fft.rfft(template - template.mean(), max(len(template), rate))).cumsum(dtype=float)
    if not energy[-1] > 0:
        raise ChirpfixError("the template is silent. Give a file that holds the sound as it was played.")
    edges = np.searchsorted(energy / energy[-1], [(1 - BAND_SHARE) / 2, (1 + BAND_SHARE) / 2])
    return Sweep(*(edges * rate / 2 / (len(energy) - 1)).tolist())


class PlainDetector(Receiver):
    """One sweep cannot tell delay from Doppler, so a moving source is timed wrong and the radial speed is 0."""

    def __init__(
        self, template: np.ndarray, template_rate: int, sweep: Sweep, rate: int, arithmetic: Arithmetic | None = None
    ):
        length_s = len(template) / template_rate
        if not SHORTEST_S <= length_s <= LONGEST_S:
            raise ChirpfixError(
                f"the sound to look for must last {SHORTEST_S:g} to {LONGEST_S:g} s. Cut it to one chirp."
            )
        if sweep.width_hz < NARROWEST_HZ:
            raise ChirpfixError(
                f"the sound to look for is under {NARROWEST_HZ} Hz wide, too narrow to time. Use a chirp."
            )
        super().__init__(sweep, rate, length_s, max(length_s + 2 * MARGIN_S, SIDE_S), arithmetic)
        copy = Baseband(sweep, template_rate).convert(np.pad(template, (0, round(2 * FRAME_S * template_rate))))
        copy = copy.ravel()[: round((length_s + 2 * MARGIN_S) * self._rate)]
        self._filter = self._sums.correlator(copy)
        self._reach = max(len(copy), round(TAIL_S * self._rate))
        self._ahead = max(len(copy), self._side)
        # A click is spread over the template's length, so the floor is taken from within that.
        self._around = round(min(max(length_s / 2, 0.005), SIDE_S) * self._rate)
        self._response = self._sums.silence(self._reach)
        self._first = -self._reach - (len(copy) - 1)  # the template's start, in samples, that gives `_response[0]`

    def _search(self, baseband: np.ndarray) -> list[Reading]:
        self._response = np.concatenate([self._response, self._filter.stream(baseband)])
        settled = len(self._response) - self._ahead
        if settled <= self._reach:
            return []
        strength = self._sums.power(self._response)
        found = [self._read(peak, strength) for peak in self._strongest_peaks(strength, self._reach, settled)]
        self._response, self._first = self._response[settled - self._reach :], self._first + settled - self._reach
        return [reading for reading in found if reading]

    def _read(self, peak: int, strength: np.ndarray) -> Reading | None:
        if strength[peak] < PEAK_OVER_NOISE * self._sums.noise(strength[peak - self._around : peak + self._around]):
            return None
        if 1000 * strength[peak] < TAIL_PER_MILLE * strength[peak - self._reach : peak + self._ahead].max():
            return None
        path = self._first_path(self._response[peak - self._side : peak + self._side])
        return path._replace(start=path.start + ((self._first + peak) << POSITION_BITS)) if path else None
