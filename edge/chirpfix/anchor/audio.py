"""What an anchor needs of its microphone and its speaker, real or not."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

BLOCK_S = 0.02


@dataclass(frozen=True)
class Block:
    samples: np.ndarray  # float32, (frames, channels), with full scale at 1
    rate: int
    after_gap: bool = False  # an unknown number of samples is missing before this block


class AudioSource(Protocol):
    problem: str | None  # why there is no sound: the cause and the next step

    def read(self) -> Block | None:
        """The next block, or None if none comes within about a tenth of a second."""


class Player(Protocol):
    problem: str | None

    def prepare(self, needed: bool) -> None:
        """Says whether this anchor carries a speaker, and so needs its playback stream."""

    def play(self, speaker: str, samples: np.ndarray) -> None:
        """Plays mono float32 at 48 kHz as soon as it can, without waiting."""
