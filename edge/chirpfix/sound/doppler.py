"""Measures and undoes one path's motion, in either arithmetic."""

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arithmetic import PHASE_BITS, POSITION_BITS, Arithmetic
from chirpfix.sound.ping import Sweep
from chirpfix.sound.receiver import STRETCH_BITS
from chirpfix.sound.templates import CHUNKS, DOPPLER_SPAN_HZ, HARDEST_MPS2

BEND_BITS = 40  # of a bend, in cycles per sample squared
CARRIER_BITS = 20
SHIFT_STEPS, BEND_STEPS = 16, 6  # of the grid, on each side of no correction; the outermost lie past the limits


class Doppler:
    def __init__(self, sums: Arithmetic, sweep: Sweep, rate: int, pings: np.ndarray):
        """`pings` is (codes, length), at baseband."""
        length = pings.shape[1]
        self._sums = sums
        self._carrier = round(sweep.centre_hz / rate * (1 << CARRIER_BITS))
        self._steps = np.arange(length) - length // 2
        self._chunk_starts = np.arange(CHUNKS) * length // CHUNKS
        self._unping = [sums.table(ping.conj() / CHUNKS) for ping in pings]
        shift = DOPPLER_SPAN_HZ / (SHIFT_STEPS - 1) / rate  # cycles a sample
        bend = sweep.centre_hz * HARDEST_MPS2 / (2 * NOMINAL_SOUND_MPS) / (BEND_STEPS - 1) / rate**2
        self._stretch_step = round(shift * rate / sweep.centre_hz * (1 << STRETCH_BITS))
        self._bend_step = round(bend * (1 << BEND_BITS))
        at = self._steps[self._chunk_starts + length // CHUNKS // 2, None, None]
        shifts, bends = np.ogrid[-SHIFT_STEPS : SHIFT_STEPS + 1, -BEND_STEPS : BEND_STEPS + 1]
        cycles = shifts * shift * at + bends * bend * at**2
        self._grid = sums.table(np.exp(2j * np.pi * cycles).reshape(CHUNKS, -1) * CHUNKS / length)

    def undo(
        self, sound: np.ndarray, steps: np.ndarray, middle: np.ndarray | int, stretch: np.ndarray | int, bend: int
    ) -> np.ndarray:
        """What a still source would have given, `steps` samples from the ping's `middle` position."""
        lag = steps * stretch
        positions = middle + (steps << POSITION_BITS) + (lag >> (STRETCH_BITS - POSITION_BITS))
        phases = lag * self._carrier >> (STRETCH_BITS + CARRIER_BITS - PHASE_BITS)
        return self._sums.resample(sound, positions, phases + (steps * steps * bend >> (BEND_BITS - PHASE_BITS)))

    def refine(self, sound: np.ndarray, column: int, middle: int, stretch: int) -> tuple[int, int]:
        """The stretch and the bend that keep a path in phase over the whole ping."""
        sums = self._sums
        tone = sums.times(self.undo(sound, self._steps, middle, stretch, 0), self._unping[column])
        fit = sums.power(sums.dot(np.add.reduceat(tone, self._chunk_starts), self._grid))
        fit = fit.reshape(2 * SHIFT_STEPS + 1, -1)
        shift, bend = (index + 1 for index in divmod(int(fit[1:-1, 1:-1].argmax()), 2 * BEND_STEPS - 1))
        shift_at = int(sums.between(fit[:, bend], np.array([shift]))[0]) - (SHIFT_STEPS << POSITION_BITS)
        bend_at = int(sums.between(fit[shift], np.array([bend]))[0]) - (BEND_STEPS << POSITION_BITS)
        return stretch + (shift_at * self._stretch_step >> POSITION_BITS), bend_at * self._bend_step >> POSITION_BITS
