"""The streaming matched filter."""

import math

import numpy as np

from chirpfix.sound.arrays import frames_of, spectrum


class MatchedFilter:
    """Cross-correlates a baseband stream with a few templates, by overlap-save."""

    def __init__(self, templates: np.ndarray, every: int = 1):
        """`templates` is (count, length). An exact copy of one gives a peak of 1 at its last sample.

        With `every`, a power of two, only that many samples apart are worked out, and blocks must be multiples of it.
        """
        self._templates = templates / np.sum(np.abs(templates) ** 2, axis=1, keepdims=True)
        self._every = every
        self._history = np.zeros(math.ceil((templates.shape[1] - 1) / every) * every, np.complex64)
        self._spectra: dict[int, np.ndarray] = {}

    def correlate(self, samples: np.ndarray) -> np.ndarray:
        """(count, len(samples) / every) complex64."""
        overlap, every = len(self._history), self._every
        size = 1 << min(overlap + len(samples) - 1, 4 * overlap).bit_length()
        short = size // every
        if size not in self._spectra:
            spectra = np.fft.fft(self._templates[:, None, ::-1].conj() * short, size)
            self._spectra[size] = spectra.astype(np.complex64)
        step, spectra = size - overlap, self._spectra[size]
        stream = np.concatenate([self._history, samples, np.zeros(-len(samples) % step, np.complex64)])
        self._history = stream[len(samples) : len(samples) + overlap].copy()
        frames = spectrum(frames_of(stream, size, step))
        # Folding a spectrum onto itself thins out the signal, and shortens the inverse FFT.
        folded = frames[:, :short] * spectra[:, :, :short]
        for start in range(short, size, short):
            folded += frames[:, start : start + short] * spectra[:, :, start : start + short]
        correlated = np.fft.ifft(folded, out=folded)[:, :, overlap // every :]
        return correlated.reshape(len(correlated), -1)[:, : len(samples) // every]
