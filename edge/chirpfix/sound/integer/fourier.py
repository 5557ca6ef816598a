"""Phasors, and a Fourier transform of any smooth length."""

import math

import numpy as np

from chirpfix.sound.arithmetic import PHASE_BITS
from chirpfix.sound.integer.words import Table, dot, times

CIRCLE_BITS = 12  # rounding a phase to this leaves errors 67 dB down
CIRCLE = Table.prepare(np.exp(2j * np.pi * np.arange(1 << CIRCLE_BITS) / (1 << CIRCLE_BITS)))


def turn(signal: np.ndarray, phases: np.ndarray) -> np.ndarray:
    steps = ((phases >> (PHASE_BITS - CIRCLE_BITS - 1)) + 1) >> 1
    return times(signal, Table(CIRCLE.words[steps & ((1 << CIRCLE_BITS) - 1)], CIRCLE.bits))


class Fourier:
    """One Cooley-Tukey split into two matrix products. It keeps the signal's energy, so nothing is rescaled."""

    def __init__(self, size: int):
        self._rows = max(rows for rows in range(1, math.isqrt(size) + 1) if size % rows == 0)
        columns = size // self._rows

        def phasors(first: int, second: int, period: int) -> np.ndarray:
            return np.exp(-2j * np.pi * np.outer(np.arange(first), np.arange(second)) / period)

        self._down, self._across = (Table.prepare(phasors(n, n, n) / np.sqrt(n)) for n in (self._rows, columns))
        self._twiddles = Table.prepare(phasors(columns, self._rows, size))

    def forward(self, signal: np.ndarray) -> np.ndarray:
        partial = times(dot(signal.reshape(self._rows, -1, 2).swapaxes(0, 1), self._down), self._twiddles)
        return dot(partial.swapaxes(0, 1), self._across).swapaxes(0, 1).reshape(-1, 2)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        """The forward transform, with the real and imaginary parts swapped before and after."""
        return self.forward(spectrum[:, ::-1])[:, ::-1]
