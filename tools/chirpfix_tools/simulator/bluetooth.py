"""A tag's Bluetooth advertisements as each anchor's radio would measure them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import structs

from chirpfix.site.evidence import BluetoothId
from chirpfix_tools.simulator.chance import generator
from chirpfix_tools.simulator.scene import Scene

ADVERTISE_EVERY_S = 0.1
HEARD_SHARE = 0.4  # the radio is shared with Wi-Fi, and listens on one channel of three at a time
AT_1_M_DBM = -59.0
PATH_LOSS_EXPONENT = 2.0
WALL_DB = 6.0
WEAKEST_HEARD_DBM = -95
RICE_K = 3.0  # the direct wave's power over the echoes'; one reading then scatters by about 4 dB
SHADOWS = ((2.5, 8.0), (2.0, 1.5))  # dB and wavelength in metres: of the furniture, and of the very spot
WAVES = 12
ANTENNA_DB = 2.0  # by which anchors differ


class Advertisement(NamedTuple):
    anchor: str
    address: str
    rssi_dbm: int


@dataclass(frozen=True)
class Pocket:
    """A time for which a tag gives no sound, and its radio is weaker."""

    tag: str
    from_s: float
    to_s: float
    loss_db: float = 4.0

    def holds(self, tag: str, t_s: float) -> bool:
        return tag == self.tag and self.from_s <= t_s < self.to_s


def with_bluetooth(scene: Scene, pockets: tuple[Pocket, ...] = ()) -> Scene:
    """The scene with an address for each tag, and without the pings that the pockets swallow."""
    tags = {
        name: structs.replace(
            tag, bluetooth=BluetoothId(address=f"C3:00:00:00:{tag.code >> 8:02X}:{tag.code & 255:02X}")
        )
        for name, tag in scene.site.tags.items()
    }
    heard = tuple(ping for ping in scene.emissions if not any(p.holds(ping.source, ping.t_s) for p in pockets))
    return replace(scene, site=structs.replace(scene.site, tags=tags), emissions=heard)


class Airwaves:
    """`gains_db` makes some tags stronger than others. A tag may walk outside every room."""

    def __init__(
        self, scene: Scene, pockets: tuple[Pocket, ...] = (), gains_db: dict[str, float] | None = None
    ) -> None:
        self._scene, self._pockets, self._gains_db = scene, pockets, gains_db or {}
        self._rng, self._sent = generator("bluetooth", scene.seed), 0
        self._addresses = {name: tag.bluetooth and tag.bluetooth.address for name, tag in scene.site.tags.items()}

    def until(self, scene_s: float) -> Iterator[Advertisement]:
        while (t_s := self._sent * ADVERTISE_EVERY_S) <= scene_s:
            self._sent += 1
            for tag, address in self._addresses.items():
                for anchor in self._scene.microphones:
                    if address and self._rng.random() < HEARD_SHARE:
                        rssi_dbm = round(self._mean_dbm(tag, anchor, t_s) + self._fade_db())
                        if rssi_dbm >= WEAKEST_HEARD_DBM:
                            yield Advertisement(anchor, address, rssi_dbm)

    def _mean_dbm(self, tag: str, anchor: str, t_s: float) -> float:
        scene = self._scene
        x, y, z = scene.position(tag, t_s).tolist()
        loss_db = (
            10 * PATH_LOSS_EXPONENT * math.log10(max(math.dist((x, y, z), scene.microphones[anchor].position), 0.3))
        )
        loss_db += 0 if scene.rooms[scene.room_of[anchor]].holds((x, y, z)) else WALL_DB
        loss_db += sum(pocket.loss_db for pocket in self._pockets if pocket.holds(tag, t_s))
        antenna_db, amplitudes_db, numbers, phases = _shadowing(scene.seed, anchor)
        shadow_db = float(amplitudes_db @ np.cos(numbers @ (x, y) + phases))
        return AT_1_M_DBM + self._gains_db.get(tag, 0.0) + antenna_db + shadow_db - loss_db

    def _fade_db(self) -> float:
        echoes = complex(*self._rng.normal(0, math.sqrt(0.5), 2))
        return 10 * math.log10(abs(math.sqrt(RICE_K) + echoes) ** 2 / (RICE_K + 1))


@cache
def _shadowing(seed: int, anchor: str) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """A random field over the floor, as a sum of plane waves."""
    rng = generator("shadowing", seed, anchor)
    deviations_db, wavelengths_m = np.repeat(SHADOWS, WAVES, axis=0).T
    numbers = rng.standard_normal((len(wavelengths_m), 2)) * (2 * np.pi / wavelengths_m)[:, None] / math.sqrt(2)
    phases = rng.uniform(0, 2 * np.pi, len(wavelengths_m))
    return rng.normal(0, ANTENNA_DB), deviations_db * math.sqrt(2 / WAVES), numbers, phases
