"""Word widths, rounding and saturation. Arrays are held as int64; a complex one has a last axis of two."""

from typing import NamedTuple

import numpy as np

SAMPLE_BITS = 15  # fractional
SIGNAL_BITS = 24  # fractional; a matched filter's noise is then still tens of units
SIGNAL_WIDTH = 26  # twice full scale, for a clipped ping; a power then fits 51 bits, and can be multiplied by 4095
WORD_WIDTH = 32
TABLE_WIDTH = 16


class Table(NamedTuple):
    """Constants as 16-bit words, with as many fractional bits as the largest allows."""

    words: np.ndarray
    bits: int

    @classmethod
    def prepare(cls, values: np.ndarray) -> "Table":
        if np.iscomplexobj(values):
            values = np.stack([values.real, values.imag], axis=-1)
        bits = int(TABLE_WIDTH - 1 - np.ceil(np.log2(np.abs(values).max(initial=1e-9)) - 1e-6))
        return cls(saturate(np.rint(values * 2.0**bits).astype(np.int64), TABLE_WIDTH), bits)


def saturate(values: np.ndarray, width: int) -> np.ndarray:
    """To a signed word of `width` bits, without its most negative value."""
    most = (1 << (width - 1)) - 1
    return np.minimum(np.maximum(values, -most), most)


def narrow(sums: np.ndarray, bits: int, width: int = WORD_WIDTH) -> np.ndarray:
    """Drops `bits` from an accumulator, rounding halves up, and saturates."""
    return saturate((sums + (1 << bits >> 1)) >> bits, width)


def pair(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    return np.stack([real, imaginary], axis=-1)


def times(signal: np.ndarray, table: Table) -> np.ndarray:
    a, b, c, d = signal[..., 0], signal[..., 1], table.words[..., 0], table.words[..., 1]
    return narrow(pair(a * c - b * d, a * d + b * c), table.bits)


def dot(signals: np.ndarray, table: Table) -> np.ndarray:
    a, b, c, d = signals[..., 0], signals[..., 1], table.words[..., 0], table.words[..., 1]
    return narrow(pair(a @ c - b @ d, a @ d + b @ c), table.bits)


def power(signal: np.ndarray) -> np.ndarray:
    signal = saturate(signal, SIGNAL_WIDTH)
    return signal[..., 0] * signal[..., 0] + signal[..., 1] * signal[..., 1]


def bit_lengths(values: np.ndarray | int) -> np.ndarray:
    """What a processor's count of leading zeros tells, for values that are not negative."""
    return (1 << np.arange(63)).searchsorted(values, side="right")


def quotient(above: np.ndarray | int, below: np.ndarray | int, bits: int) -> np.ndarray:
    """With `bits` fractional bits, rounded down. Both lose low bits first if the numerator would overflow."""
    spare = np.maximum(bit_lengths(np.abs(above)) + bits - 62, 0)
    return (above >> spare << bits) // np.maximum(below >> spare, 1)


def square_root(values: np.ndarray) -> np.ndarray:
    """Rounded down. Newton's method, from a power of two that is at most twice the root."""
    root = 1 << ((bit_lengths(values) + 1) >> 1)
    for _ in range(5):
        root = np.maximum((root + values // root) >> 1, 1)
    return root - (root * root > values)


def log2(value: int, bits: int) -> int:
    """Of a positive value, with `bits` fractional bits. Each squaring of the mantissa gives one."""
    result = value.bit_length() - 1
    mantissa = value >> (result - 30) if result > 30 else value << (30 - result)
    for _ in range(bits):
        mantissa = mantissa * mantissa >> 30
        carry = mantissa >> 31
        result, mantissa = 2 * result + carry, mantissa >> carry
    return result
