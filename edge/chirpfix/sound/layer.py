"""Fits and cancels all the paths of one ping that share a Doppler shift.

A ping from a standing source is one layer. From a moving one, each wall's echo may be a layer of its own.
"""

import numpy as np

from chirpfix.sound.arrays import lone_signal, lone_spectrum, median, power
from chirpfix.sound.residual import Residual
from chirpfix.sound.templates import Motion, Templates

LEAD_S = 0.026  # the first path may be this far ahead of the one that was noticed
FIT_DAMPING = 0.3  # of the inverse filter; less converges faster, but lifts the noise
TAP_OVER_DOUBT = 1.8  # weaker taps are noise, or another layer's chirps
MOST_ROUNDS = 12
WORTH_ANOTHER_ROUND = 0.7  # the share of the residual's power that the last round left
WORTH_RETUNING = 0.003  # of the residual's power; even a small error in Doppler shifts the timing
OVERWHELMING = 30  # times the residual's power, as an anchor's own speaker is
POLISHED_TAPS, POLISH_DAMPING = 16, 1e-4
OFF_THEIR_SHARE = np.column_stack([np.eye(3), [-1 / 3] * 3]).astype(np.complex64)  # each part, less a third of all
SPREAD_OF_PARTS = np.full(3, 1.5, np.float32)
SMOOTHING = np.array([0.25, 0.5, 0.25], np.float32)


class Layer:
    def __init__(self, templates: Templates, residual: Residual, code: int, start: float, stretch: float):
        """`start` is the index of the first sample of one path, whose stretch is roughly `stretch`."""
        self.code = code
        self._templates, self._residual = templates, residual
        length = templates.length
        at = round(start + stretch * length / 2 - (templates.middle - templates.half_ping))
        self.start = at - round(LEAD_S * templates.rate)
        self.motion = templates.motion_of(code, residual.heard(at, length), Motion(stretch))
        self.taps = np.zeros(templates.taps, np.complex64)
        self.response = np.zeros(templates.size, np.complex64)  # the spectrum of `taps`
        self._model: np.ndarray = np.zeros(templates.size, np.complex64)
        self._tune()

    def fit(self) -> None:
        """Moves what this layer explains out of the residual. A strong ping takes more rounds."""
        templates, residual = self._templates, self._residual
        misfit = residual.heard(self.start, templates.size)
        left = np.vdot(misfit, misfit).real
        for _ in range(MOST_ROUNDS):
            change, doubt = self.correlate(lone_spectrum(misfit) * self._inverse)
            taps = self.taps + change
            doubt = np.maximum(np.correlate(doubt, SMOOTHING, "same"), median(doubt))
            strength = np.correlate(power(taps), SMOOTHING, "same") + np.float32(1e-24)
            self.taps = taps * np.maximum(1 - TAP_OVER_DOUBT * doubt / strength, 0)
            misfit = self._cancel()
            before, left = left, np.vdot(misfit, misfit).real
            overwhelming = np.vdot(self._model, self._model).real > OVERWHELMING * left
            if left > WORTH_ANOTHER_ROUND * before:
                break
            misfit = self._follow(misfit)
            if overwhelming:
                misfit = self._polish(misfit)
        if overwhelming:
            self._polish(misfit)

    def correlate(self, weighted_misfit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The taps in a spectrum, and their variance as judged by how far the ping's three parts disagree."""
        parts = self._matched * weighted_misfit
        parts = np.fft.ifft(parts, out=parts)[:, : self._templates.taps]
        return parts[3], SPREAD_OF_PARTS @ power(OFF_THEIR_SHARE @ parts)

    def weights(self, damping: float) -> np.ndarray:
        """Per bin: between the matched filter and the exact inverse, with a mean gain of 1 in the band."""
        level, mean_inside = self._level, self._templates.band.mean_inside
        weights = 1 / (level + damping * float(level @ mean_inside))
        weights *= len(level) / float((weights * level) @ mean_inside)
        return weights

    def _follow(self, misfit: np.ndarray) -> np.ndarray:
        """Corrects the motion, and returns the misfit that is then left."""
        strongest = int(np.abs(self.taps).argmax())
        span = slice(strongest, strongest + self._templates.length)
        correction = self._templates.fine_correction(self._model[span], misfit[span])
        explained = np.vdot(self._model, self._model).real * self._templates.mismatch(correction)
        if explained < WORTH_RETUNING * np.vdot(misfit, misfit).real:
            return misfit
        self.motion += correction
        self._tune()
        return self._cancel()

    def _polish(self, misfit: np.ndarray) -> np.ndarray:
        """Solves exactly for the taps around the strongest path. The gate leaves too much of it at the band's edges."""
        size, strongest = self._templates.size, int(np.abs(self.taps).argmax())
        near = np.arange(max(strongest - POLISHED_TAPS, 0), min(strongest + POLISHED_TAPS + 1, len(self.taps)))
        overlap, pull = np.fft.ifft(np.array([self._level, lone_spectrum(misfit) * size * self._matched[3]], complex))
        gram = overlap[near[:, None] - near] + np.eye(len(near)) * (POLISH_DAMPING * overlap[0])
        self.taps[near] += np.linalg.solve(gram, pull[near])
        return self._cancel()

    def _tune(self) -> None:
        parts = self._templates.part_spectra(self._templates.ping(self.code, self.motion))
        self._matched, self.spectrum = parts.conj(), parts[3]
        self._level = power(self.spectrum)
        self._inverse = self.weights(FIT_DAMPING)

    def _cancel(self) -> np.ndarray:
        padded = np.zeros(len(self.response), np.complex64)
        np.multiply(self.taps, len(padded), out=padded[: len(self.taps)])
        self.response = lone_spectrum(padded)
        model = lone_signal(self.spectrum * self.response)
        self._residual.window(self.start, len(model))[:] += self._model - model
        self._model = model
        return self._residual.heard(self.start, len(model))
