"""What microphones, loudspeakers and crystals really do."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import j1

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.site.section import Point
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.simulator.chance import draws
from chirpfix_tools.simulator.motion import Standing, Walk

FULL_SCALE_DB_SPL = 120  # the usual I2S microphone: 94 dB SPL gives -26 dBFS
WANDER_PERIODS_S = (110, 470, 1900)  # draughts, the processor's load, the heating
WANDER_SHARES = (0.15, 0.3, 0.55)


@dataclass(frozen=True)
class Transducer:
    """A piston in a small case. The defaults are flat and omnidirectional."""

    diameter_m: float = 0.0
    behind_db: float = 0.0  # how much the case shades the back
    facing: Point = (0, 0, 1)
    slope_db_per_khz: float = 0.0
    ripple_db: float = 0.0  # RMS
    seed: int = 0  # picks the ripple

    def beam(self, directions: np.ndarray, hz: np.ndarray) -> np.ndarray:
        """(frequencies, directions) amplitudes, 1 on the axis, for (directions, 3) unit vectors."""
        cosine = directions @ self.facing / math.hypot(*self.facing)
        sine = np.sqrt(1 - np.clip(cosine, 0, 1) ** 2)
        x = np.pi * self.diameter_m / NOMINAL_SOUND_MPS * hz[:, None] * sine + 1e-9
        return 2 * j1(x) / x * 10 ** (-self.behind_db * (1 - cosine) / 40)

    def response(self, hz: np.ndarray, centre_hz: float) -> np.ndarray:
        """Complex gains. The ripple is minimum-phase: reflections inside the case, 0.1 to 0.7 ms late."""
        drawn = draws("ripple", self.seed)
        turns = np.outer(1e-4 + 6e-4 * np.array(drawn[:3]), hz) + np.array(drawn[3:6])[:, None]
        ripple = np.exp(-2j * np.pi * turns).sum(0) * math.sqrt(2 / 3)
        return np.exp((self.slope_db_per_khz * (hz - centre_hz) / 1000 + self.ripple_db * ripple) * math.log(10) / 20)


@dataclass(frozen=True)
class Clock:
    """A free-running sample clock, against scene time."""

    start_s: float = 0.0  # when it took its first sample
    ppm: float = 0.0  # positive runs fast
    wander_ppm: float = 0.0  # the most that the rate strays from `ppm`
    lost: tuple[tuple[float, int], ...] = ()  # at these scene times, so many samples vanish unnoticed
    seed: int = 0

    def unbroken_s(self, scene_s: float) -> float:
        """What it would read had it lost nothing."""
        run_s = scene_s - self.start_s
        wander_s = sum(size * (math.sin(w * run_s + phase) - math.sin(phase)) for size, w, phase in self._wander)
        return run_s * (1 + self.ppm * 1e-6) + wander_s

    def reading_s(self, scene_s: float) -> float:
        """Samples delivered by then, in seconds."""
        unbroken_s = self.unbroken_s(scene_s)
        return unbroken_s - sum(min(max(unbroken_s * SAMPLE_RATE - at, 0), n) for at, n in self.gaps) / SAMPLE_RATE

    @cached_property
    def gaps(self) -> list[tuple[int, int]]:
        """The first lost sample on the unbroken count, and how many."""
        return [(round(self.unbroken_s(at_s) * SAMPLE_RATE), count) for at_s, count in sorted(self.lost)]

    @cached_property
    def _wander(self) -> list[tuple[float, float, float]]:
        drawn = draws("wander", self.seed)
        rates = [math.tau / (period_s * (0.7 + 0.6 * drawn[k])) for k, period_s in enumerate(WANDER_PERIODS_S)]
        return [
            (self.wander_ppm * 1e-6 * WANDER_SHARES[k] / w, w, math.tau * drawn[3 + k]) for k, w in enumerate(rates)
        ]


@dataclass(frozen=True)
class Microphone:
    """An anchor as it really is. Levels are RMS, with full scale at 1."""

    position: Point
    second: Point | None = None  # offset of the right channel's microphone
    transducer: Transducer = Transducer()
    clock: Clock = Clock()
    noise_dbfs: float = -75.0  # white
    tone_hz: float = 18_000.0
    tone_dbfs: float = -math.inf
    gain_db: float = 0.0  # enough of it clips
    dead_from_s: float = math.inf  # only zeros after this scene time

    @property
    def channels(self) -> int:
        return 1 if self.second is None else 2

    def position_of(self, channel: int) -> Point:
        (x, y, z), (dx, dy, dz) = self.position, self.second if channel and self.second else (0, 0, 0)
        return x + dx, y + dy, z + dz


@dataclass(frozen=True)
class Source:
    """A tag or speaker as it really is."""

    motion: Standing | Walk
    transducer: Transducer = Transducer()
    level_db_spl: float = 70.0  # at 1 m on its axis
    ppm: float = 0.0  # positive plays fast
