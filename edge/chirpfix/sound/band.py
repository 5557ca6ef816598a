"""Reads a channel's first path from its spectrum, whatever sound it was measured with."""

import numpy as np

from chirpfix.sound.arrays import peaks_above, power, turn
from chirpfix.sound.channel import AFTER_S, BEFORE_S, Channel
from chirpfix.sound.leading_edge import SAMPLED_CELLS, leading_edge
from chirpfix.sound.ping import Sweep

PATH_OVER_NOISE = 14  # in power; noise ahead of the first path reaches this once in several thousand pings
FAINTEST_SHARE = 0.008  # of the strongest path's power; well above the taper's side lobes
LOBES = ((2.5, 0.12), (4.5, 0.025))  # within this many cells ahead of a path, a loudspeaker's ripple puts this share
TAPER = 4.0  # Kaiser's beta


def first_peak(response: np.ndarray, noise: np.ndarray | float, strongest: float, cell: float) -> int | None:
    """The earliest peak of a power response that is neither noise nor a side lobe. `cell` is in samples."""
    for peak in peaks_above(response, np.maximum(PATH_OVER_NOISE * noise, FAINTEST_SHARE * strongest)).tolist():
        ahead = response[peak:]
        if all(ahead[0] > share * ahead[: round(cells * cell) + 1].max() for cells, share in LOBES):
            return peak
    return None


class Band:
    """A sweep's share of the bins of one baseband FFT."""

    def __init__(self, sweep: Sweep, rate: int, size: int):
        self._rate, self._width_hz = rate, sweep.width_hz
        self.cell = rate / sweep.width_hz  # samples per resolvable path
        self._cycles = np.fft.fftfreq(size)
        across = 2 * (self._cycles * rate + sweep.centre_hz - sweep.low_hz) / sweep.width_hz - 1
        self.inside = (np.abs(across) <= 1).astype(np.float32)
        taper = np.i0(TAPER * np.sqrt(np.clip(1 - across**2, 0, 1))) * self.inside
        self.taper = (taper / taper.mean()).astype(np.float32)  # a path of gain 1 keeps a peak of 1
        self._taper_loss = float(np.mean(self.taper**2) * self.inside.mean())
        self._bins = self.inside.nonzero()[0]
        self._to_cells = turn(SAMPLED_CELLS[:, None] * across[self._bins] / 2) / len(self._bins)
        self.channel_steps = np.arange(-round(BEFORE_S * rate), round(AFTER_S * rate))

    def advance(self, samples: float) -> np.ndarray:
        """Multiply a spectrum by this to bring the path at `samples` to 0."""
        return turn(self._cycles * samples)

    def leading_edge(self, centred: np.ndarray, noise: float) -> tuple[float, float]:
        """For a spectrum with its first peak at 0: that path's offset in samples, and its deviation in seconds.

        `noise` is the power of the tapered response where there is no path.
        """
        cells, sigma = leading_edge(self._to_cells @ centred[self._bins], noise / self._taper_loss)
        return cells * self.cell, sigma / self._width_hz

    def power_around(self, centred: np.ndarray) -> np.ndarray:
        return power(np.fft.ifft(centred * self.taper)[self.channel_steps])

    def channel(self, response: np.ndarray, noise: float) -> Channel:
        """From powers at `channel_steps`."""
        first = -int(self.channel_steps[0])
        return Channel(np.sqrt(response), 1 / self._rate, first, float(np.sqrt(noise)), self._width_hz)
