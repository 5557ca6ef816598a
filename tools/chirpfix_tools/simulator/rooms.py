"""Shoebox rooms, the doorways between them, and the air in them."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from chirpfix.site.section import Point
from chirpfix_tools.simulator.chance import generator

IMAGE_ORDER = 3  # later reflections are left to the diffuse tail
UNEVEN_M = 0.004  # walls are not flat: each reflection lengthens a path by up to this
UNEVEN_DB = 1.5  # nor all of one material
FURNITURE_RADIUS_M = (0.1, 0.4)  # of the sphere that would echo as strongly
FURNITURE_HEIGHT_M = 1.9


@dataclass(frozen=True)
class Room:
    size: Point
    corner: Point = (0, 0, 0)
    absorption: float = 0.2  # share of the energy that a reflection loses
    scattering: float = 0.3  # share of the rest that it sends into the diffuse tail
    furniture: int = 12  # how many objects give an echo of their own
    humidity_pct: float = 45.0
    seed: int = 0

    @property
    def far_corner(self) -> Point:
        return self.corner[0] + self.size[0], self.corner[1] + self.size[1], self.corner[2] + self.size[2]

    @property
    def volume_m3(self) -> float:
        return math.prod(self.size)

    @property
    def free_path_m(self) -> float:
        """The mean distance between two reflections."""
        x, y, z = self.size
        return 2 * self.volume_m3 / (x * y + y * z + z * x)

    @property
    def wall_loss_per_m(self) -> float:
        """Eyring's decay of energy with distance travelled."""
        return -math.log(max(1 - self.absorption, 1e-12)) / self.free_path_m

    def holds(self, point: Point) -> bool:
        return all(
            -1e-9 <= at - low <= size + 1e-9 for at, low, size in zip(point, self.corner, self.size, strict=True)
        )

    @cached_property
    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """The furniture's positions and radii."""
        rng = generator("furniture", self.seed)
        reach = np.minimum(self.size, (math.inf, math.inf, FURNITURE_HEIGHT_M))
        return self.corner + rng.random((self.furniture, 3)) * reach, rng.uniform(*FURNITURE_RADIUS_M, self.furniture)


@dataclass(frozen=True)
class Doorway:
    """A rectangle, from its lowest corner to its highest, in a wall that two rooms share."""

    low: Point
    high: Point

    @property
    def axis(self) -> int:
        """The one that leads through it."""
        return 0 if self.low[0] == self.high[0] else 1

    @property
    def area_m2(self) -> float:
        return math.dist(self.low[:2], self.high[:2]) * (self.high[2] - self.low[2])

    def way_through(self, start: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, 3) ends beyond it: the point of the opening nearest to each straight line, and the detour."""
        share = (self.low[self.axis] - start[self.axis]) / (ends[:, self.axis] - start[self.axis] + 1e-12)
        via = np.clip(start + share[:, None] * (ends - start), self.low, self.high)
        detour_m = lengths(via - start) + lengths(ends - via) - lengths(ends - start)
        return via, np.where(detour_m > 1e-9, detour_m, 0)


@dataclass(frozen=True)
class Images:
    """A microphone as the walls mirror it. The first is the microphone itself."""

    positions: np.ndarray  # (n, 3)
    flips: np.ndarray  # (n, 3): -1 on each axis that is mirrored
    gains: np.ndarray
    extra_m: np.ndarray


@lru_cache(maxsize=512)
def images(room: Room, microphone: Point) -> Images:
    """Sound paths are reversible, so mirroring the microphone once serves every position of every source."""
    import pyroomacoustics

    specular = (1 - room.absorption) * (1 - room.scattering)
    box = pyroomacoustics.ShoeBox(room.size, max_order=IMAGE_ORDER, materials=pyroomacoustics.Material(1 - specular))
    box.add_source(np.clip(np.subtract(microphone, room.corner), 1e-4, np.subtract(room.size, 1e-4)))
    box.add_microphone(np.multiply(room.size, 0.5))
    box.image_source_model()
    found = box.sources[0]
    order = np.argsort(found.orders, kind="stable")
    bounces, rng = found.orders[order], generator("walls", room.seed)
    positions = found.images.T[order].astype(float) + room.corner
    positions[0] = microphone  # pyroomacoustics rounds to single precision
    gains = found.damping[0, order] * 10 ** (UNEVEN_DB * np.sqrt(bounces) * rng.uniform(-1, 1, len(order)) / 20)
    return Images(
        positions, 1 - 2 * (found.orders_xyz.T[order] % 2), gains, UNEVEN_M * bounces * rng.random(len(order))
    )


def air_loss_per_m(hz: np.ndarray, temperature_c: float, humidity_pct: float) -> np.ndarray:
    """Nepers of amplitude per metre at sea level, by ISO 9613-1."""
    kelvin = temperature_c + 273.15
    warmth = kelvin / 293.15
    vapour_pct = humidity_pct * 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
    oxygen_hz = 24 + 4.04e4 * vapour_pct * (0.02 + vapour_pct) / (0.391 + vapour_pct)
    nitrogen_hz = (9 + 280 * vapour_pct * math.exp(-4.17 * (warmth ** (-1 / 3) - 1))) / math.sqrt(warmth)
    oxygen = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen_hz + hz**2 / oxygen_hz)
    nitrogen = 0.1068 * math.exp(-3352 / kelvin) / (nitrogen_hz + hz**2 / nitrogen_hz)
    return hz**2 * (1.84e-11 * math.sqrt(warmth) + (oxygen + nitrogen) / warmth**2.5)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors * vectors).sum(-1))
