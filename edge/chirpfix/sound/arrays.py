"""Small array helpers for the hot paths, where NumPy's general forms cost several times more."""

from functools import cache

import numpy as np

LANES = 4  # NumPy's FFT does this many complex64 rows in the time of one


def power(values: np.ndarray) -> np.ndarray:
    magnitude = np.abs(values)
    magnitude *= magnitude
    return magnitude


def turn(cycles: np.ndarray) -> np.ndarray:
    """exp(2 pi i cycles), as complex64."""
    radians = (2 * np.pi * cycles).astype(np.float32, copy=False)
    result = np.empty(radians.shape, np.complex64)
    result.real, result.imag = np.cos(radians), np.sin(radians)
    return result


def spectrum(values: np.ndarray, size: int | None = None) -> np.ndarray:
    """The FFT, divided by its length. Without `norm`, NumPy would work on complex64 in double precision."""
    return np.fft.fft(values, size, norm="forward")


def lone_spectrum(values: np.ndarray) -> np.ndarray:
    """`spectrum` of one row, dealt over the lanes and put together again, which takes two thirds of the time."""
    twiddles, butterfly = _lane_factors(len(values), -1)
    return (butterfly @ (spectrum(values.reshape(-1, LANES).T) * twiddles)).ravel()


def lone_signal(bins: np.ndarray) -> np.ndarray:
    """`np.fft.ifft` of a row or two, likewise."""
    twiddles, butterfly = _lane_factors(bins.shape[-1], 1)
    dealt = bins.reshape(*bins.shape[:-1], -1, LANES).swapaxes(-1, -2)
    return (butterfly @ (np.fft.ifft(dealt) * twiddles)).reshape(bins.shape)


@cache
def _lane_factors(size: int, sign: int) -> tuple[np.ndarray, np.ndarray]:
    lanes = np.arange(LANES)[:, None]
    twiddles = np.exp(sign * 2j * np.pi / size * lanes * np.arange(size // LANES)) / LANES
    return twiddles.astype(np.complex64), np.exp(sign * 2j * np.pi / LANES * lanes * lanes.T).astype(np.complex64)


def frames_of(stream: np.ndarray, size: int, step: int) -> np.ndarray:
    """A view of every whole frame of a contiguous stream, one a row."""
    count = max((len(stream) - size) // step + 1, 0)
    return np.ndarray((count, size), stream.dtype, stream.data, strides=(step * stream.itemsize, stream.itemsize))


def sample_between(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Linear interpolation at fractional indices, which are held to the array's ends."""
    floor = np.floor(index)
    whole = floor.astype(np.intp)
    before, between = values.take(whole, mode="clip"), values[1:].take(whole, mode="clip")
    between -= before
    between *= (index - floor).astype(np.float32, copy=False)
    between += before
    return between


def kaiser(across: np.ndarray, beta: float) -> np.ndarray:
    """The window, for `across` from -1 to 1."""
    return np.i0(beta * np.sqrt(np.clip(1 - across**2, 0, 1))) / np.i0(beta)


def median(values: np.ndarray) -> np.ndarray:
    """The upper median along the last axis."""
    ordered = values.copy()
    ordered.sort()
    return ordered[..., values.shape[-1] // 2]


def peaks_above(values: np.ndarray, least: np.ndarray | float) -> np.ndarray:
    """Indices of the local maxima that exceed `least`."""
    return peaks_where(values, values > least)


def peaks_where(values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    inner = values[1:-1]
    return (allowed[1:-1] & (inner >= values[:-2]) & (inner > values[2:])).nonzero()[0] + 1


def refine_peaks(values: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Fractional indices, from a parabola through each peak and its neighbours."""
    before, at, after = values[peaks - 1], values[peaks], values[peaks + 1]
    return peaks + (after - before) / (2 * (2 * at - before - after))
