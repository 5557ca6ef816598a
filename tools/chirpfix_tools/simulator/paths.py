"""The ways that a ping takes to a microphone: single paths, and the diffuse tail."""

import math
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix_tools.simulator.rooms import IMAGE_ORDER, Doorway, Room, air_loss_per_m, images, lengths
from chirpfix_tools.simulator.scene import Block, Flight, Scene, TrueArrival

BODY_SHADOW_RAD = (0.2, 0.6)  # echoes that leave within the first angle of the direct path share its loss in full
WALL_SHADOW_RAD = (0.6, 0.9)
WALL_LOSS_DB = 120
NEAREST_M = 0.02  # the inverse-distance law fails closer than a wavelength
TAIL_RISE_M = 1.0  # few surfaces are nearly in line, so scattered sound builds up behind the first path
TAIL_RANGE_DB = 60
LONGEST_TAIL_M = 200

_HEIGHTS, _TURNS = (np.arange(64) + 0.5) / 32 - 1, np.arange(64) * np.pi * (3 - math.sqrt(5))
ALL_ROUND = np.c_[np.sqrt(1 - _HEIGHTS**2) * np.cos(_TURNS), np.sqrt(1 - _HEIGHTS**2) * np.sin(_TURNS), _HEIGHTS]


@dataclass(frozen=True)
class Paths:
    """Each leaves the source towards a fixed point, so its length follows the source's motion. The first is direct."""

    towards: np.ndarray  # (n, 3)
    onward_m: np.ndarray  # the rest of the way, from that point
    gains: np.ndarray  # (frequencies, n), against the source's level at 1 m


def single_paths(scene: Scene, flight: Flight, anchor: str, channel: int, truth: TrueArrival, hz: np.ndarray) -> Paths:
    microphone, room = scene.microphones[anchor], scene.rooms[scene.room_of[anchor]]
    start, end = np.array(flight.positions[1]), microphone.position_of(channel)
    mirrored = images(room, end)
    towards, onward_m, gains = mirrored.positions, mirrored.extra_m, mirrored.gains
    if truth.doorway:
        towards, beyond_m, passing = _through(truth.doorway, start, towards, hz.mean())
        onward_m, gains = onward_m + beyond_m, gains * passing
    arriving = _unit(start - mirrored.positions) * mirrored.flips
    gains = gains / np.maximum(lengths(towards - start) + onward_m, NEAREST_M)
    if not truth.doorway:
        places, radii_m = room.objects
        out_m, back_m = lengths(places - start), lengths(places - end)
        echoes = 1 / (out_m + back_m + 2 * out_m * back_m / radii_m)  # a convex mirror
        towards, onward_m, gains = np.vstack([towards, places]), np.r_[onward_m, back_m], np.r_[gains, echoes]
        arriving = np.vstack([arriving, _unit(places - end)])
    leaving = _unit(towards - start)
    if truth.block:
        shade = _shade(truth.block, leaving)
        gains = gains * 10 ** (-shade * min(truth.block.loss_db, WALL_LOSS_DB) / 20)
        onward_m = onward_m + shade * truth.block.late_m
    air = air_loss_per_m(hz, scene.temperature_at(flight.emission.t_s), room.humidity_pct)
    beams = scene.sources[flight.emission.source].transducer.beam(leaving, hz) * microphone.transducer.beam(
        arriving, hz
    )
    return Paths(towards, onward_m, gains * beams * np.exp(-np.outer(air, lengths(towards - start) + onward_m)))


def diffuse_tail(
    scene: Scene, flight: Flight, anchor: str, truth: TrueArrival, hz: np.ndarray, step_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The energy in each step of path length behind the first path, and the tail's amplitude at each frequency.

    Image sources fill space at one per room volume, so 4 pi / V arrives per metre, less what walls and air take.
    The tail is the part of that which the single paths do not carry.
    """
    room = scene.rooms[scene.room_of[anchor]]
    air = 2 * air_loss_per_m(hz, scene.temperature_at(flight.emission.t_s), room.humidity_pct)
    loss_per_m = room.wall_loss_per_m + air.mean()
    behind_m = np.arange(0, min(TAIL_RANGE_DB * math.log(10) / 10 / loss_per_m, LONGEST_TAIL_M), step_m)
    travelled_m = truth.range_m + truth.late_m + behind_m
    energy = 4 * np.pi / room.volume_m3 * step_m * np.exp(-loss_per_m * travelled_m)
    energy *= _diffuse_share(room, travelled_m) * -np.expm1(-behind_m / TAIL_RISE_M)
    if truth.doorway:  # it competes with all else that takes sound out of the source's room
        first = scene.rooms[flight.room]
        absorbing_m2 = 4 * first.volume_m3 * (first.wall_loss_per_m + air.mean())
        energy *= truth.doorway.area_m2 / (truth.doorway.area_m2 + absorbing_m2)
    colour = np.exp(-(air - air.mean()) * (travelled_m[0] + 1 / loss_per_m))
    for transducer in scene.sources[flight.emission.source].transducer, scene.microphones[anchor].transducer:
        colour *= (transducer.beam(ALL_ROUND, hz) ** 2).mean(1)
    return energy, np.sqrt(colour)


def diffraction_gain(detour_m: np.ndarray | float, hz: float) -> np.ndarray:
    """Maekawa's amplitude behind an edge, from the Fresnel number."""
    return np.where(np.greater(detour_m, 0), (3 + 40 * detour_m * hz / NOMINAL_SOUND_MPS) ** -0.5, 1)


def _diffuse_share(room: Room, travelled_m: np.ndarray) -> np.ndarray:
    bounces = travelled_m / room.free_path_m
    return 1 - (1 - room.scattering) ** bounces * np.clip((IMAGE_ORDER + 1.5 - bounces) / 2, 0, 1)


def _through(doorway: Doorway, start: np.ndarray, ends: np.ndarray, hz: float) -> tuple[np.ndarray, ...]:
    wall = doorway.low[doorway.axis]
    beyond = (ends[:, doorway.axis] - wall) * (ends[0, doorway.axis] - wall) > 0
    via, detour_m = doorway.way_through(start, ends)
    towards = np.where(detour_m[:, None] > 0, via, ends)
    return towards, lengths(ends - towards), beyond * diffraction_gain(detour_m, hz)


def _shade(block: Block, leaving: np.ndarray) -> np.ndarray:
    angles = np.arccos(np.clip(leaving @ leaving[0], -1, 1))
    return np.interp(angles, WALL_SHADOW_RAD if math.isinf(block.loss_db) else BODY_SHADOW_RAD, (1, 0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths(vectors)[:, None] + 1e-12)
