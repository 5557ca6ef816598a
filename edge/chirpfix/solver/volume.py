"""Where a tag can be."""

from dataclasses import dataclass

import numpy as np

from chirpfix.site.layout import Bounds

HEAD_HEIGHT_M = 2.2
STOREY_M = 3.5  # the floor is at 0, or on an upper storey no further than this below the lowest anchor
WALL_SOFTNESS_M = 0.1  # typed bounds are about this far off
GUESSED_SOFTNESS_M = (1.0, 1.0, 0.3)
# The most that being outside counts against a position, in nats. Enough anchors can still overrule it.
TYPED_PENALTY, GUESSED_PENALTY = 14.0, 7.0


@dataclass(frozen=True)
class Volume:
    low: np.ndarray
    high: np.ndarray
    softness_m: np.ndarray
    worst_penalty: float
    starts: np.ndarray  # (k, 3): a search from each of these finds every position that fits

    @classmethod
    def around(cls, anchors: np.ndarray, bounds: Bounds | None) -> "Volume":
        """Without bounds: the anchors' own box, from the floor to above head height."""
        if bounds:
            low, high = np.array(bounds, float)
            return cls(low, high, np.full(3, WALL_SOFTNESS_M), TYPED_PENALTY, _starts(anchors, (low + high) / 2))
        low, high = anchors.min(axis=0), anchors.max(axis=0)
        low[2] = min(low[2], max(0, low[2] - STOREY_M))
        high[2] = max(high[2], low[2] + HEAD_HEIGHT_M)
        return cls(low, high, np.array(GUESSED_SOFTNESS_M), GUESSED_PENALTY, _starts(anchors, (low + high) / 2))

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def spread_m(self) -> np.ndarray:
        """Per axis, of a normal distribution that is about as dense at the centre as a uniform one."""
        return (self.high - self.low) * 0.4 + self.softness_m

    def penalty(self, positions: np.ndarray, variances: np.ndarray) -> np.ndarray:
        outside_m = np.maximum(np.maximum(self.low - positions, positions - self.high), 0)
        return np.minimum(0.5 * (outside_m**2 / (self.softness_m**2 + variances)).sum(axis=-1), self.worst_penalty)


def _starts(anchors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """One start on each side of the plane that the anchors are nearest to."""
    middle = anchors.mean(axis=0)
    normal = np.linalg.svd(anchors - middle)[2][2]
    on_plane = centre - normal * ((centre - middle) @ normal)
    return np.array([on_plane - normal, on_plane + normal])
