"""The signatures that an anchor listens for."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from chirpfix.sound.arrays import power
from chirpfix.sound.ping import Sweep, baseband_signatures


@dataclass(frozen=True)
class Codebook:
    codes: list[int]
    filters: np.ndarray  # (samples, codes)

    def only(self, codes: list[int]) -> "Codebook":
        return Codebook(codes, self.filters.take([self.codes.index(code) for code in codes], axis=1))

    def match(self, signatures: np.ndarray) -> np.ndarray:
        """(paths, codes): the power of each code's signature over the noise."""
        return power(signatures @ self.filters) / (np.vecdot(signatures, signatures).real[:, None] + 1e-24)


@lru_cache(1)
def codebook(codes: tuple[int, ...], sweep: Sweep, rate: int) -> Codebook:
    """Kept, since making 250 anew after each overrun could cause the next."""
    filters = baseband_signatures(codes, sweep, rate).conj().T * np.sqrt(sweep.width_hz / rate)
    return Codebook(list(codes), filters.astype(np.complex64))
