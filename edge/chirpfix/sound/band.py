"""Reads a channel's first path from its spectrum, whatever sound it was measured with."""

from functools import cache

import numpy as np

from chirpfix.sound.arrays import kaiser, lone_signal, peaks_above, power, turn
from chirpfix.sound.channel import AFTER_S, BEFORE_S, Channel
from chirpfix.sound.leading_edge import SAMPLED_CELLS, leading_edge
from chirpfix.sound.ping import Sweep

PATH_OVER_NOISE = 14  # in power; noise ahead of the first path reaches this once in several thousand pings
# Shares are whole thousandths and are cross-multiplied, so that the integer path makes these very comparisons.
FAINTEST_PER_MILLE = 8  # of the strongest path's power; well above the taper's side lobes
LOBES = ((2.5, 120), (4.5, 25))  # within this many cells ahead of a path, a loudspeaker's ripple puts this per mille
TAPER = 4.0  # Kaiser's beta

Lobes = tuple[tuple[int, int], ...]


@cache
def lobes_in_samples(cell: float) -> Lobes:
    return tuple((round(cells * cell) + 1, per_mille) for cells, per_mille in LOBES)


def first_peak(response: np.ndarray, noise: np.ndarray | float, strongest: float, cell: float) -> int | None:
    """`earliest_path`, for a `cell` of so many samples."""
    return earliest_path(response, noise, strongest, lobes_in_samples(cell))


def earliest_path(response: np.ndarray, noise: np.ndarray | float, strongest: float, lobes: Lobes) -> int | None:
    """The earliest peak of a power response that is neither noise nor a side lobe."""
    for peak in possible_paths(response, PATH_OVER_NOISE * noise, strongest).tolist():
        ahead = response[peak:]
        if all(1000 * ahead[0] > per_mille * ahead[:length].max() for length, per_mille in lobes):
            return peak
    return None


def possible_paths(response: np.ndarray, least: np.ndarray | float, strongest: float) -> np.ndarray:
    peaks = peaks_above(response, least)
    return peaks[1000 * response[peaks] > FAINTEST_PER_MILLE * strongest]


class Band:
    """A sweep's share of the bins of one baseband FFT."""

    def __init__(self, sweep: Sweep, rate: int, size: int):
        self._rate, self._width_hz = rate, sweep.width_hz
        self.cell = rate / sweep.width_hz  # samples per resolvable path
        self._cycles = np.fft.fftfreq(size)
        across = 2 * (self._cycles * rate + sweep.centre_hz - sweep.low_hz) / sweep.width_hz - 1
        self.inside = (np.abs(across) <= 1).astype(np.float32)
        self.mean_inside = self.inside / self.inside.sum()  # a spectrum times this gives its mean in the band
        taper = kaiser(across, TAPER) * self.inside
        self.taper = (taper / taper.mean()).astype(np.float32)  # a path of gain 1 keeps a peak of 1
        self.taper_loss = float(np.mean(self.taper**2) * self.inside.mean())
        self.bins = self.inside.nonzero()[0]
        self.cell_cycles = SAMPLED_CELLS[:, None] * across[self.bins] / 2
        self._to_cells = turn(self.cell_cycles) / len(self.bins)
        self.channel_steps = np.arange(-round(BEFORE_S * rate), round(AFTER_S * rate))

    def advance(self, samples: float) -> np.ndarray:
        """Multiply a spectrum by this to bring the path at `samples` to 0."""
        return turn(self._cycles * samples)

    def leading_edge(self, centred: np.ndarray, noise: float) -> tuple[float, float]:
        """For a spectrum with its first peak at 0: that path's offset in samples, and its deviation in seconds.

        `noise` is the power of the tapered response where there is no path.
        """
        cells, sigma = leading_edge(self._to_cells @ centred[self.bins], noise / self.taper_loss)
        return cells * self.cell, sigma / self._width_hz

    def power_around(self, centred: np.ndarray) -> np.ndarray:
        return power(lone_signal(centred * self.taper)[self.channel_steps])

    def channel(self, response: np.ndarray, noise: float) -> Channel:
        """From powers at `channel_steps`."""
        first = -int(self.channel_steps[0])
        return Channel(np.sqrt(response), 1 / self._rate, first, float(np.sqrt(noise)), self._width_hz)
