"""The streaming matched filter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class MatchedFilter:
    """Cross-correlates a baseband stream with a few templates, by overlap-save."""

    def __init__(self, templates: np.ndarray):
        """`templates` is (count, length). An exact copy of one gives a peak of 1 at its last sample."""
        self._templates = templates / np.sum(np.abs(templates) ** 2, axis=1, keepdims=True)
        self._history = np.zeros(templates.shape[1] - 1, np.complex64)
        self._spectra: dict[int, np.ndarray] = {}

    def correlate(self, samples: np.ndarray) -> np.ndarray:
        """(count, len(samples)) complex64."""
        overlap = len(self._history)
        size = 1 << min(overlap + len(samples) - 1, 4 * overlap).bit_length()
        if size not in self._spectra:
            self._spectra[size] = np.fft.fft(self._templates[:, None, ::-1].conj(), size).astype(np.complex64)
        step = size - overlap
        stream = np.concatenate([self._history, samples, np.zeros(-len(samples) % step, np.complex64)])
        self._history = stream[len(samples) : len(samples) + overlap].copy()
        frames = np.fft.fft(sliding_window_view(stream, size)[::step], norm="forward")
        correlated = np.fft.ifft(frames * (self._spectra[size] * size))[:, :, overlap:]
        return correlated.reshape(len(correlated), -1)[:, : len(samples)]
