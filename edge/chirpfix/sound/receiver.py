"""What the one-template and the paired-chirp detectors share. They run in either arithmetic, and cancel nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arithmetic import POSITION_BITS, Arithmetic, Edge, FloatArithmetic
from chirpfix.sound.arrays import peaks_above
from chirpfix.sound.band import earliest_path, lobes_in_samples
from chirpfix.sound.baseband import FRAME_S, baseband_rate
from chirpfix.sound.channel import BEFORE_S, Channel, Detection
from chirpfix.sound.ping import Sweep

SIDE_S = 0.064  # of response that is read on each side of a peak
LEAD_S = 0.025
ONE_ARRIVAL_S = 0.04  # weaker peaks this close are its echoes
STRETCH_BITS = 24
FEATURE_BITS = 16


class Reading(NamedTuple):
    """An arrival, still in its arithmetic's own numbers."""

    code: int
    start: int  # the position of its first sample
    stretch: int  # with STRETCH_BITS; positive when the source moves away
    peak: float  # the first path's power
    noise: float
    edge: Edge


@dataclass(frozen=True)
class ReadDetection(Detection):
    nine: tuple[float, ...]  # in the order of `features.NINE`; empty from floating point, where the classifier does it


class Receiver(ABC):
    """Takes blocks of any size, and finds the same arrivals however the sound is cut."""

    def __init__(self, sweep: Sweep, rate: int, length_s: float, ahead_s: float, arithmetic: Arithmetic | None):
        """A sound of `length_s` is read once `ahead_s` more has been heard."""
        self._sums: Arithmetic = arithmetic or FloatArithmetic()
        self._converter = self._sums.converter(sweep, rate)
        self._rate, self._width_hz, self._delay_s = baseband_rate(sweep), sweep.width_hz, length_s + ahead_s
        self._side, self._lead, self._near = (round(s * self._rate) for s in (SIDE_S, LEAD_S, ONE_ARRIVAL_S))
        self._spectra = self._sums.spectra(sweep, self._rate, 2 * self._side)
        cell = self._rate / sweep.width_hz
        self._lobes, self._past = lobes_in_samples(cell), round(2 * cell)
        self._last_silence = self._sums.samples(np.zeros(round((ahead_s + 2 * FRAME_S) * rate), np.float32))

    def hear(self, samples: np.ndarray) -> list[ReadDetection]:
        """`samples` is mono, with full scale at 1."""
        return [self._detection(reading) for reading in self.read(self._sums.samples(samples))]

    def finish(self) -> list[ReadDetection]:
        return [self._detection(reading) for reading in self.flush()]

    def read(self, samples: np.ndarray) -> list[Reading]:
        """`hear` without the conversions on either side. The integer path takes int16, and uses no float."""
        baseband = self._converter.convert(samples)
        return self._search(baseband) if len(baseband) else []

    def flush(self) -> list[Reading]:
        """`finish` without the conversion."""
        return self.read(self._last_silence)

    @abstractmethod
    def _search(self, baseband: np.ndarray) -> list[Reading]: ...

    def _strongest_peaks(self, strength: np.ndarray, first: int, end: int) -> list[int]:
        """From `first` to before `end`, those with nothing stronger within ONE_ARRIVAL_S."""
        near = self._near
        peaks = peaks_above(strength, 0)
        best_of_block = (
            strength[peaks] == np.maximum.reduceat(strength, np.arange(0, len(strength), near))[peaks // near]
        )
        peaks = peaks[best_of_block & (peaks >= first) & (peaks < end)]
        return [peak for peak in peaks.tolist() if strength[peak] >= strength[peak - near : peak + near].max()]

    def _first_path(self, response: np.ndarray) -> Reading | None:
        """`response` has SIDE_S on each side of one path, and `start` is counted from that path."""
        spectrum, begin = self._spectra.spectrum(response), self._side - self._lead
        profile = self._spectra.profile(spectrum)[begin : self._side + self._past]
        noise = self._sums.noise(profile)
        if (first := earliest_path(profile, noise, profile.max(), self._lobes)) is None:
            return None
        position = (begin << POSITION_BITS) + int(self._sums.between(profile, np.array([first]))[0])
        edge = self._spectra.edge(spectrum, position, noise)
        return Reading(0, position + edge.shift - (self._side << POSITION_BITS), 0, profile[first].item(), noise, edge)

    def _detection(self, reading: Reading) -> ReadDetection:
        edge, per_s = reading.edge, self._rate << POSITION_BITS
        envelope, first = edge.envelope.astype(np.float32), round(BEFORE_S * self._rate)
        return ReadDetection(
            code=reading.code,
            t_s=reading.start / per_s,
            decided_s=reading.start / per_s + self._delay_s,
            sigma_s=edge.sigma / per_s,
            radial_mps=reading.stretch / (1 << STRETCH_BITS) * NOMINAL_SOUND_MPS,
            snr_db=float(10 * np.log10(reading.peak / reading.noise)),
            channel=Channel(envelope, 1 / self._rate, first, float(edge.envelope_noise), self._width_hz),
            nine=tuple(value / (1 << FEATURE_BITS) for value in edge.nine),
        )
