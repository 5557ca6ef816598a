"""Random numbers that depend on a key alone, so that nothing depends on the order in which a scene is rendered."""

import hashlib
import struct

import numpy as np


def draws(*key: object) -> list[float]:
    """Eight numbers, uniform in [0, 1). Far cheaper than a generator."""
    return [word / 2**32 for word in struct.unpack("<8I", _digest(key))]


def generator(*key: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(_digest(key)))


def _digest(key: tuple[object, ...]) -> bytes:
    return hashlib.sha256("/".join(map(str, key)).encode()).digest()
