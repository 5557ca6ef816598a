"""Finds any one known sound, such as a plain chirp, in someone else's recording."""

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.sound.arrays import median, peaks_above, power, refine_peaks, spectrum
from chirpfix.sound.band import Band, first_peak
from chirpfix.sound.baseband import FRAME_S, MARGIN_S, Baseband
from chirpfix.sound.channel import Detection
from chirpfix.sound.matched import MatchedFilter
from chirpfix.sound.ping import Sweep

SHORTEST_S, LONGEST_S = 0.002, 10.0
NARROWEST_HZ = 500  # below this, paths 70 cm apart merge, and the channel's features mean nothing
BAND_SHARE = 0.99  # of a template's energy
SIDE_S = 0.064  # of response that is read on each side of a peak
LEAD_S = 0.025
PEAK_OVER_NOISE = 32  # noise reaches this about once a year
ONE_ARRIVAL_S = 0.04  # weaker peaks this close are its echoes
TAIL_S, TAIL_SHARE = 0.3, 0.03  # and so are much weaker ones for this long


def linear_chirp(first_hz: float, last_hz: float, length_s: float, rate: int) -> np.ndarray:
    t = np.arange(round(length_s * rate)) / rate
    return np.cos(2 * np.pi * t * (first_hz + (last_hz - first_hz) * t / (2 * length_s))).astype(np.float32)


def occupied_band(template: np.ndarray, rate: int) -> Sweep:
    energy = power(np.fft.rfft(template - template.mean(), max(len(template), rate))).cumsum(dtype=float)
    if not energy[-1] > 0:
        raise ChirpfixError("the template is silent. Give a file that holds the sound as it was played.")
    edges = np.searchsorted(energy / energy[-1], [(1 - BAND_SHARE) / 2, (1 + BAND_SHARE) / 2])
    return Sweep(*(edges * rate / 2 / (len(energy) - 1)).tolist())


class PlainDetector:
    """One sweep cannot tell delay from Doppler, so a moving source is timed wrong and the radial speed is 0."""

    def __init__(self, template: np.ndarray, template_rate: int, sweep: Sweep, rate: int):
        self._length_s = len(template) / template_rate
        if not SHORTEST_S <= self._length_s <= LONGEST_S:
            raise ChirpfixError(
                f"the sound to look for must last {SHORTEST_S:g} to {LONGEST_S:g} s. Cut it to one chirp."
            )
        if sweep.width_hz < NARROWEST_HZ:
            raise ChirpfixError(
                f"the sound to look for is under {NARROWEST_HZ} Hz wide, too narrow to time. Use a chirp."
            )
        self._baseband, self._input_rate = Baseband(sweep, rate), rate
        self._rate = self._baseband.rate
        copy = Baseband(sweep, template_rate).convert(np.pad(template, (0, round(2 * FRAME_S * template_rate))))
        copy = copy.ravel()[: round((self._length_s + 2 * MARGIN_S) * self._rate)]
        self._side = round(SIDE_S * self._rate)
        self._band = Band(sweep, self._rate, 2 * self._side)
        self._filter = MatchedFilter(copy[None])
        self._reach = max(len(copy), round(TAIL_S * self._rate))
        self._ahead = max(len(copy), self._side)
        self._response = np.zeros(self._reach, np.complex64)
        self._first = -self._reach - (len(copy) - 1)  # the template's start, in samples, that gives `_response[0]`

    def hear(self, samples: np.ndarray) -> list[Detection]:
        if len(hops := self._baseband.convert(samples)):
            self._response = np.concatenate([self._response, self._filter.correlate(hops.ravel())[0]])
        settled = len(self._response) - self._ahead
        if settled <= self._reach:
            return []
        strength, near = power(self._response), round(ONE_ARRIVAL_S * self._rate)
        blocks = np.maximum.reduceat(strength, np.arange(0, len(strength), near))
        peaks = peaks_above(strength, 0.999 * blocks.repeat(near)[: len(strength)])  # each block's best
        found = [self._read(peak, strength) for peak in peaks[(peaks >= self._reach) & (peaks < settled)].tolist()]
        self._response, self._first = self._response[settled - self._reach :], self._first + settled - self._reach
        return [detection for detection in found if detection]

    def finish(self) -> list[Detection]:
        return self.hear(np.zeros(round((self._ahead / self._rate + 2 * FRAME_S) * self._input_rate), np.float32))

    def _read(self, peak: int, strength: np.ndarray) -> Detection | None:
        near, lead, band = round(ONE_ARRIVAL_S * self._rate), round(LEAD_S * self._rate), self._band
        # A click is spread over the template's length, so the floor is taken from within that.
        around = round(min(max(self._length_s / 2, 0.005), SIDE_S) * self._rate)
        floor = float(median(strength[peak - around : peak + around])) / np.log(2)
        if strength[peak] < PEAK_OVER_NOISE * floor or strength[peak] < strength[peak - near : peak + near].max():
            return None
        if strength[peak] < TAIL_SHARE * strength[peak - self._reach : peak + self._ahead].max():
            return None
        heard = spectrum(self._response[peak - self._side : peak + self._side]) * (2 * self._side) / band.cell
        response = power(np.fft.ifft(heard * band.taper))[self._side - lead : self._side + round(2 * band.cell)]
        noise = float(median(response)) / np.log(2) + 1e-24
        if (first := first_peak(response, noise, float(response.max()), band.cell)) is None:
            return None
        tap = self._side - lead + float(refine_peaks(np.sqrt(response), np.array([first]))[0])
        heard *= band.advance(tap)
        shift, sigma_s = band.leading_edge(heard, noise)
        t_s = (self._first + peak - self._side + tap + shift) / self._rate
        return Detection(
            code=0,
            t_s=t_s,
            decided_s=t_s + self._length_s + SIDE_S,
            sigma_s=sigma_s,
            radial_mps=0.0,
            snr_db=float(10 * np.log10(response[first] / noise)),
            channel=band.channel(band.power_around(heard), noise),
        )
