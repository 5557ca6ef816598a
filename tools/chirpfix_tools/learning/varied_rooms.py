"""Simulated rooms, drawn as widely as real sites vary. Each has one anchor, which hears one ping from each source."""

import math

import numpy as np

from chirpfix.site import Anchor, Signal, Site, Tag
from chirpfix.site.section import Point
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.simulator import (
    Block,
    Clock,
    Doorway,
    Emission,
    Microphone,
    Room,
    Scene,
    Source,
    Standing,
    Transducer,
    Walk,
)
from chirpfix_tools.simulator.chance import generator

ANCHOR = "anchor"
SOURCES = 24
PLACES = {"anywhere": 0.68, "near": 0.2, "own speaker": 0.06, "next door": 0.06}
BLOCKED = 0.52  # of the paths that can be; p_los then assumes about even odds before a ping is heard
WALLED = 0.25  # of those; the rest are behind a body or a head
# Of the rooms: hard walls, the anchor in a corner, and devices that do not beam. Drawing each of these on its own
# would make rare the commonest real site, in which a clear path is hardly stronger than its echoes.
LIVE = 0.55
OVERLAPPING = 0.15
CLEARANCE_M = 0.15
HOUSING_S = 0.004


class Dice:
    def __init__(self, *key: object) -> None:
        self.rng = generator(*key)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.rng.random()

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def direction(self) -> np.ndarray:
        way = self.rng.standard_normal(3)
        return way / np.linalg.norm(way)


def varied_scene(seed: int, number: int) -> Scene:
    dice = Dice("varied room", seed, number)
    live = dice.chance(LIVE)
    room = _live_room(dice) if live else _any_room(dice)
    x, y, _ = room.size
    next_door = Room((dice.between(2.5, 6), *room.size[1:]), (x, 0, 0), room.absorption, seed=dice.seed())
    door_y = dice.between(0.1, y - 1)
    microphone = _microphone(dice, room, live)
    sources, blocks, emissions, t_s = {}, [], [], 0.3
    for name in map(str, range(SOURCES)):
        place = str(dice.rng.choice(list(PLACES), p=list(PLACES.values())))
        sources[name] = _source(dice, place, next_door if place == "next door" else room, microphone.position, live)
        if place in ("anywhere", "near") and dice.chance(BLOCKED):
            loss_db = math.inf if dice.chance(WALLED) else dice.between(12, 36)
            blocks.append(Block(loss_db, dice.scale(0.03, 0.5), source=name))
        emissions.append(Emission(t_s, name))
        t_s += dice.between(0.02, 0.2) if dice.chance(OVERLAPPING) else dice.between(0.25, 0.45)
    tags = {name: Tag(code=code) for code, name in enumerate(sources, 1 + dice.seed() % 200)}
    return Scene(
        site=Site(signal=Signal(band_hz=_band(dice)), anchors={ANCHOR: Anchor()}, tags=tags),
        rooms=(room, next_door),
        doorways=(Doorway((x, door_y, 0), (x, door_y + 0.9, 2.05)),),
        microphones={ANCHOR: microphone},
        sources=sources,
        emissions=tuple(emissions),
        blocks=tuple(blocks),
        seconds=t_s + 0.3,
        temperature_c=dice.between(12, 30),
        seed=dice.seed(),
    )


def housing_response(seed: int, number: int) -> np.ndarray:
    """What a case, a mount or a ringing tweeter adds to every path: the sound itself, and then a short rattle."""
    dice = Dice("housing", seed, number)
    t_s = np.arange(round(HOUSING_S * SAMPLE_RATE)) / SAMPLE_RATE
    response = dice.rng.standard_normal(len(t_s)) * np.exp(-t_s / dice.scale(0.0002, 0.0012)) * (t_s > 0.0001)
    response *= 10 ** (dice.between(-20, -2) / 20) / np.linalg.norm(response) * dice.chance(0.5)
    response[0] = 1
    return response


def _band(dice: Dice) -> tuple[float, float]:
    if dice.chance(0.55):
        return Signal().band_hz
    width_hz = round(dice.scale(2000, 9000), -2)
    lowest_hz = 14_000 if dice.chance(0.4) else 1000
    low_hz = round(dice.between(lowest_hz, 23_000 - width_hz), -2)
    return low_hz, low_hz + width_hz


def _live_room(dice: Dice) -> Room:
    return Room(
        (dice.between(5, 11), dice.between(3.5, 8), dice.between(2.4, 3.3)),
        absorption=dice.scale(0.08, 0.35),
        scattering=dice.between(0.1, 0.8),
        furniture=int(dice.between(10, 80)),
        humidity_pct=dice.between(20, 80),
        seed=dice.seed(),
    )


def _any_room(dice: Dice) -> Room:
    hall = dice.chance(0.12)
    size = (
        dice.scale(3.5, 20 if hall else 12),
        dice.scale(2, 14 if hall else 9),
        dice.between(2.3, 7 if hall else 3.6),
    )
    return Room(
        size,
        absorption=dice.scale(0.07, 0.75),
        scattering=dice.between(0.05, 0.85),
        furniture=int(dice.scale(1, 60)) - 1,
        humidity_pct=dice.between(20, 80),
        seed=dice.seed(),
    )


def _microphone(dice: Dice, room: Room, live: bool) -> Microphone:
    position = _anywhere(dice, room, highest_m=3.5)
    for axis in range(3):
        if dice.chance(0.7 if live else 0.35):  # on a wall or under the ceiling
            gap_m = dice.between(0.03, 0.6) if live else dice.scale(0.03, 0.5)
            position[axis] = gap_m if axis < 2 else room.size[axis] - gap_m
    facing = np.multiply(room.size, 0.5) - position + dice.direction()
    transducer = Transducer(
        0.001,
        dice.scale(0.2, 4) if live else dice.scale(1, 15),
        _point(facing),
        dice.between(-1.5, 1.5),
        dice.between(0, 1.5),
        dice.seed(),
    )
    return Microphone(
        _point(position),
        transducer=transducer,
        clock=Clock(ppm=dice.between(-100, 100)),
        noise_dbfs=dice.between(-95, -72 if live else -66),
        tone_hz=dice.between(15_000, 21_000),
        tone_dbfs=dice.between(-85, -60) if dice.chance(0.1) else -math.inf,
        gain_db=dice.between(20, 45) if dice.chance(0.05) else 0,
    )


def _source(dice: Dice, place: str, room: Room, microphone: Point, live: bool) -> Source:
    position = _anywhere(dice, room, highest_m=2.8 if dice.chance(0.3) else 1.8)
    if live and place != "own speaker":  # most anchors are across the room from most tags
        rival = _anywhere(dice, room, highest_m=1.8)
        position = max(position, rival, key=lambda at: math.dist(at, microphone))
    elif place == "near":
        position = _inside(room, microphone + dice.direction() * dice.scale(0.4, 3), CLEARANCE_M)
    elif place == "own speaker":
        position = _inside(room, microphone + dice.direction() * dice.scale(0.05, 0.2), 0.01)
    motion: Standing | Walk = Standing(_point(position))
    if place != "own speaker" and dice.chance(0.5):
        corners = [_inside(room, position + dice.direction() * (1.5, 1.5, 0.3), CLEARANCE_M) for _ in range(3)]
        motion = Walk(tuple(map(_point, corners)), dice.between(0.3, 2), head_start_s=dice.between(0, 10))
    aimed = dice.chance(
        0.05 if live else 0.3
    )  # a larger loudspeaker, turned roughly to the anchor; the rest face any way
    facing = dice.direction()
    if aimed:
        way = microphone - position
        facing = way / (np.linalg.norm(way) + 1e-9) + 0.5 * facing
    transducer = Transducer(
        diameter_m=dice.between(0.005, 0.025) if aimed else dice.scale(0.001, 0.007 if live else 0.012),
        behind_db=dice.between(3, 20) if aimed else dice.scale(0.5, 10),
        facing=_point(facing),
        slope_db_per_khz=dice.between(-3, 0.5),
        ripple_db=dice.scale(0.3, 3),
        seed=dice.seed(),
    )
    return Source(motion, transducer, dice.between(66, 82), dice.between(-50, 50))


def _anywhere(dice: Dice, room: Room, highest_m: float) -> np.ndarray:
    x, y, _ = room.corner + dice.rng.random(3) * room.size
    return _inside(room, np.array([x, y, dice.between(0.5, highest_m)]), CLEARANCE_M)


def _inside(room: Room, position: np.ndarray, clearance_m: float) -> np.ndarray:
    """Folded in at the walls, since clipping would line sources up along them."""
    low, span = np.add(room.corner, clearance_m), np.subtract(room.size, 2 * clearance_m)
    return low + span - np.abs((position - low) % (2 * span) - span)


def _point(values: np.ndarray) -> Point:
    x, y, z = values.tolist()
    return x, y, z
