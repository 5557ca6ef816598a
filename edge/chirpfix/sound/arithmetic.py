"""The sums that a `Receiver` needs, in floating point. `chirpfix.sound.integer` has the same in whole numbers.

A signal is complex, with time on its first axis. Positions, phases and ratios are whole numbers in both arithmetics,
so that the code which decides with them is written once.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from chirpfix.sound import arrays
from chirpfix.sound.band import Band
from chirpfix.sound.baseband import Baseband
from chirpfix.sound.matched import MatchedFilter
from chirpfix.sound.ping import Sweep

POSITION_BITS = 16  # fractional bits of a position, in baseband samples
PHASE_BITS = 32  # of a phase, in cycles
RATIO_BITS = 20
HALF_SAMPLE = 1 << (POSITION_BITS - 1)
KERNEL_BITS = 8  # a signal is interpolated to a 256th of a sample
KERNEL_TAPS = np.arange(-3, 5)
KERNEL_TAPER = 6.0  # Kaiser's beta
MEDIAN_OF_NOISE = np.log(2)  # of its power, over the mean


class Edge(NamedTuple):
    """A first path, read closely."""

    shift: int  # from its peak to its leading edge, as a position
    sigma: int  # the deviation of that
    envelope: np.ndarray  # as in a Channel, in any scale
    envelope_noise: float
    nine: tuple[int, ...] = ()  # the features, with 16 fractional bits, if the arithmetic works them out itself


class Converter(Protocol):
    def convert(self, samples: np.ndarray) -> np.ndarray:
        """The baseband of the hops that `samples` completes."""


class Correlator(Protocol):
    def stream(self, signal: np.ndarray) -> np.ndarray:
        """One output per sample. A copy of the template peaks at its last sample."""

    def lags(self, signal: np.ndarray) -> np.ndarray:
        """One output per place at which the template lies inside `signal`."""


class Spectra(Protocol):
    def spectrum(self, response: np.ndarray) -> np.ndarray: ...

    def profile(self, spectrum: np.ndarray) -> np.ndarray:
        """The power of the tapered response."""

    def edge(self, spectrum: np.ndarray, position: int, noise: Any) -> Edge:
        """Of the path that peaks at `position` in the profile."""


class Arithmetic(Protocol):
    def samples(self, sound: np.ndarray) -> np.ndarray:
        """From floats with full scale at 1."""

    def converter(self, sweep: Sweep, rate: int) -> Converter: ...

    def correlator(self, template: np.ndarray) -> Correlator: ...

    def spectra(self, sweep: Sweep, rate: int, size: int) -> Spectra: ...

    def table(self, values: np.ndarray) -> Any:
        """Complex constants, ready for `times` and `dot`."""

    def silence(self, count: int) -> np.ndarray: ...

    def power(self, signal: np.ndarray) -> np.ndarray: ...

    def noise(self, powers: np.ndarray) -> Any:
        """The mean power of the noise between the peaks. It is never 0."""

    def ratio(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """Of two powers, with RATIO_BITS."""

    def between(self, powers: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        """Positions, from a parabola through the amplitudes at each peak and its neighbours."""

    def resample(self, signal: np.ndarray, positions: np.ndarray, phases: np.ndarray) -> np.ndarray:
        """The signal at those positions, turned by those phases."""

    def times(self, signal: np.ndarray, table: Any) -> np.ndarray: ...

    def dot(self, signals: np.ndarray, table: Any) -> np.ndarray:
        """(..., n) by (n, m)."""


def interpolation_kernels() -> np.ndarray:
    """(fractions, KERNEL_TAPS)."""
    distance = KERNEL_TAPS - (np.arange(1 << KERNEL_BITS)[:, None] + 0.5) / (1 << KERNEL_BITS)
    return np.sinc(distance) * arrays.kaiser(distance / KERNEL_TAPS[-1], KERNEL_TAPER)


def neighbours(signal: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples under each position's kernel, and which kernel that is."""
    taken = signal.take((positions >> POSITION_BITS)[..., None] + KERNEL_TAPS, axis=0, mode="clip")
    return taken, (positions >> (POSITION_BITS - KERNEL_BITS)) & ((1 << KERNEL_BITS) - 1)


class _FloatConverter(Baseband):
    def convert(self, samples: np.ndarray) -> np.ndarray:
        return super().convert(samples).ravel()


class _FloatCorrelator:
    def __init__(self, template: np.ndarray):
        self._filter = MatchedFilter(template[None])
        self._template = (template / arrays.power(template).sum()).astype(np.complex64)

    def stream(self, signal: np.ndarray) -> np.ndarray:
        return self._filter.correlate(signal)[0]

    def lags(self, signal: np.ndarray) -> np.ndarray:
        return np.correlate(signal, self._template)


class _FloatSpectra(Band):
    def spectrum(self, response: np.ndarray) -> np.ndarray:
        return arrays.spectrum(response) * len(response) / self.cell

    def profile(self, spectrum: np.ndarray) -> np.ndarray:
        return arrays.power(np.fft.ifft(spectrum * self.taper))

    def edge(self, spectrum: np.ndarray, position: int, noise: float) -> Edge:
        one = 1 << POSITION_BITS
        centred = spectrum * self.advance(position / one)
        shift, sigma_s = self.leading_edge(centred, noise)
        channel = self.channel(self.power_around(centred), noise)
        return Edge(round(shift * one), round(sigma_s * self._rate * one), channel.envelope, channel.noise)


class FloatArithmetic:
    converter, correlator, spectra = _FloatConverter, _FloatCorrelator, _FloatSpectra

    def __init__(self) -> None:
        self._kernels = interpolation_kernels().astype(np.float32)

    def samples(self, sound: np.ndarray) -> np.ndarray:
        return sound

    def table(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.complex64)

    def silence(self, count: int) -> np.ndarray:
        return np.zeros(count, np.complex64)

    def power(self, signal: np.ndarray) -> np.ndarray:
        return arrays.power(signal)

    def noise(self, powers: np.ndarray) -> float:
        return float(arrays.median(powers) / MEDIAN_OF_NOISE) + 1e-24

    def ratio(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return (above / (below + 1e-24) * (1 << RATIO_BITS)).astype(np.int64)

    def between(self, powers: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        before, at, after = np.sqrt(powers[[peaks - 1, peaks, peaks + 1]])
        offsets = (after - before) / np.maximum(2 * at - before - after, 1e-24)
        return (peaks << POSITION_BITS) + np.rint(offsets.clip(-1, 1) * HALF_SAMPLE).astype(np.int64)

    def resample(self, signal: np.ndarray, positions: np.ndarray, phases: np.ndarray) -> np.ndarray:
        taken, kernels = neighbours(signal, positions)
        return np.einsum("...k,...k", taken, self._kernels[kernels]) * arrays.turn(phases / (1 << PHASE_BITS) % 1)

    def times(self, signal: np.ndarray, table: np.ndarray) -> np.ndarray:
        return signal * table

    def dot(self, signals: np.ndarray, table: np.ndarray) -> np.ndarray:
        return signals @ table
