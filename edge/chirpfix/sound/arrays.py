"""Small array helpers for the hot paths, where NumPy's general forms cost several times more."""

import numpy as np


def power(values: np.ndarray) -> np.ndarray:
    magnitude = np.abs(values)
    return magnitude * magnitude


def turn(cycles: np.ndarray) -> np.ndarray:
    """exp(2 pi i cycles), as complex64."""
    radians = (2 * np.pi * cycles).astype(np.float32)
    result = np.empty(radians.shape, np.complex64)
    result.real, result.imag = np.cos(radians), np.sin(radians)
    return result


def spectrum(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """The FFT, divided by its length. Without `norm`, NumPy would work on complex64 in double precision."""
    return np.fft.fft(values, size, norm="forward")


def sample_between(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Linear interpolation at fractional indices, which are held to the array's ends."""
    whole = index.astype(np.intp)
    before = values.take(whole, mode="clip")
    return before + (values.take(whole + 1, mode="clip") - before) * (index - whole).astype(np.float32)


def median(values: np.ndarray) -> np.ndarray:
    """The upper median along the last axis."""
    return np.sort(values)[..., values.shape[-1] // 2]


def peaks_above(values: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """Indices of the local maxima that exceed `least`."""
    inner = values[1:-1]
    return ((values > least)[1:-1] & (inner >= values[:-2]) & (inner > values[2:])).nonzero()[0] + 1


def refine_peaks(values: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Fractional indices, from a parabola through each peak and its neighbours."""
    before, at, after = values[peaks - 1], values[peaks], values[peaks + 1]
    return peaks + (after - before) / (2 * (2 * at - before - after))
