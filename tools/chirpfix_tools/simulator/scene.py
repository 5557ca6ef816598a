"""A site as it really is, what happens in it, and the truth about every path."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Site
from chirpfix.site.section import Point
from chirpfix.sound.ping import PING_S
from chirpfix_tools.simulator.chance import draws
from chirpfix_tools.simulator.devices import Microphone, Source
from chirpfix_tools.simulator.rooms import Doorway, Room

BODY_LOSS_DB = (12, 35)
BODY_LATE_M = (0.03, 0.30)
BODY_STAYS_S = 2.0
PING_PARTS = np.array([0, 0.5, 1])


class Emission(NamedTuple):
    """One ping. `t_s` is the scene time at which its first sample leaves."""

    t_s: float
    source: str


@dataclass(frozen=True)
class Block:
    """Something between a source and an anchor. An infinite loss is a wall. None stands for every one."""

    loss_db: float = 20.0
    late_m: float = 0.15  # the detour round it
    source: str | None = None
    anchor: str | None = None
    from_s: float = -math.inf
    to_s: float = math.inf


@dataclass(frozen=True)
class Flight:
    """A ping as it leaves: the scene times and positions of its start, middle and end."""

    emission: Emission
    times_s: list[float]
    positions: list[Point]
    room: int
    sound_mps: float


@dataclass(frozen=True)
class TrueArrival:
    t: float  # when the first sample would arrive along the straight line, on the anchor's clock
    scene_s: float  # the same instant in scene time
    los: bool
    range_m: float
    radial_mps: float  # positive when the source moves away
    heard_radial_mps: float  # with both clocks' rate errors, as a detector would measure it
    late_m: float  # the detour of the shortest way that sound can take
    block: Block | None
    doorway: Doorway | None


@dataclass(frozen=True, kw_only=True)
class Scene:
    """`site` is what a user typed, and the rest is the truth. Vary one with `dataclasses.replace`."""

    site: Site
    rooms: tuple[Room, ...]
    microphones: dict[str, Microphone]  # by anchor
    sources: dict[str, Source]  # by tag or speaker
    emissions: tuple[Emission, ...]
    seconds: float
    doorways: tuple[Doorway, ...] = ()
    blocks: tuple[Block, ...] = ()
    blocked: float = 0.0  # the share of the time for which a body is in any one path of a tag
    speakers_blocked: float = 0.0  # and of a speaker
    temperature_c: float = ROOM_TEMPERATURE_C
    warming_c: float = 0.0  # steadily, over `seconds`
    seed: int = 0

    def on_request(self) -> "Scene":
        """The same, but with the speakers on anchors silent, for a hub or solver to ask them to ping."""
        asked = {name for name, speaker in self.site.speakers.items() if speaker.anchor}
        return replace(self, emissions=tuple(ping for ping in self.emissions if ping.source not in asked))

    def with_microphone(self, anchor: str, **changes: Any) -> "Scene":
        return replace(self, microphones={**self.microphones, anchor: replace(self.microphones[anchor], **changes)})

    def with_clock(self, anchor: str, **changes: Any) -> "Scene":
        return self.with_microphone(anchor, clock=replace(self.microphones[anchor].clock, **changes))

    def position(self, source: str, scene_s: float) -> np.ndarray:
        return self.sources[source].motion.at(scene_s)

    def temperature_at(self, scene_s: float) -> float:
        return self.temperature_c + self.warming_c * min(max(scene_s / self.seconds, 0), 1)

    def flight(self, emission: Emission) -> Flight:
        source = self.sources[emission.source]
        times_s = emission.t_s + PING_PARTS * (PING_S / (1 + source.ppm * 1e-6))
        positions = [(x, y, z) for x, y, z in source.motion.at(times_s).tolist()]
        sound_mps = sound_speed_mps(self.temperature_at(emission.t_s))
        return Flight(emission, times_s.tolist(), positions, self._room_at(positions[1]), sound_mps)

    def anchors_in_earshot(self, flight: Flight) -> list[str]:
        """Those in its room, and those one doorway away."""
        return self._earshot[flight.room]

    def true_arrival(self, ping: Emission | Flight, anchor: str, channel: int = 0) -> TrueArrival | None:
        """None if no sound gets there."""
        flight = ping if isinstance(ping, Flight) else self.flight(ping)
        microphone, rooms = self.microphones[anchor], (flight.room, self.room_of[anchor])
        position, doorway, detour_m = microphone.position_of(channel), self._doorways.get(rooms), 0.0
        if doorway:
            detour_m = float(doorway.way_through(np.array(flight.positions[1]), np.array([position]))[1][0])
        elif rooms[0] != rooms[1]:
            return None
        block = self._block(flight.emission, anchor, channel)
        first_m, middle_m, last_m = (math.dist(at, position) for at in flight.positions)
        first_s, last_s = flight.times_s[0] + first_m / flight.sound_mps, flight.times_s[2] + last_m / flight.sound_mps
        stretch = (microphone.clock.unbroken_s(last_s) - microphone.clock.unbroken_s(first_s)) / PING_S - 1
        return TrueArrival(
            t=microphone.clock.reading_s(first_s),
            scene_s=first_s,
            los=block is None and not detour_m,
            range_m=middle_m,
            radial_mps=(last_m - first_m) / PING_S,
            heard_radial_mps=stretch * flight.sound_mps,
            late_m=detour_m + (block.late_m if block else 0),
            block=block,
            doorway=doorway,
        )

    @cached_property
    def room_of(self) -> dict[str, int]:
        """Each anchor's index into `rooms`."""
        return {anchor: self._room_at(microphone.position) for anchor, microphone in self.microphones.items()}

    def _block(self, emission: Emission, anchor: str, channel: int) -> Block | None:
        for block in self.blocks:
            on_path = block.source in (None, emission.source) and block.anchor in (None, anchor)
            if on_path and block.from_s <= emission.t_s < block.to_s:
                return block
        speaker = self.site.speakers.get(emission.source)
        share = self.speakers_blocked if speaker else self.blocked
        if not share or (speaker and speaker.anchor == anchor):
            return None
        link = (self.seed, emission.source, anchor)
        chance, *depths = draws("body", *link, math.floor(emission.t_s / BODY_STAYS_S + draws(*link)[0]))
        if chance >= share:
            return None
        depth = 0.7 * depths[0] + 0.3 * depths[1 + channel]  # a deeper shadow is both weaker and later
        loss_db = BODY_LOSS_DB[0] + (BODY_LOSS_DB[1] - BODY_LOSS_DB[0]) * depth
        return Block(loss_db, BODY_LATE_M[0] + (BODY_LATE_M[1] - BODY_LATE_M[0]) * (depth + depths[3]) ** 2 / 4)

    def _room_at(self, point: Point) -> int:
        for index, room in enumerate(self.rooms):
            if room.holds(point):
                return index
        raise ChirpfixError(f"{point} is in none of the scene's rooms. Move it, or make the room larger.")

    @cached_property
    def _doorways(self) -> dict[tuple[int, int], Doorway]:
        joined = {}
        for doorway in self.doorways:
            one, other = (
                k for k, room in enumerate(self.rooms) if room.holds(doorway.low) and room.holds(doorway.high)
            )
            joined[one, other] = joined[other, one] = doorway
        return joined

    @cached_property
    def _earshot(self) -> list[list[str]]:
        return [
            [anchor for anchor, other in self.room_of.items() if room == other or (room, other) in self._doorways]
            for room in range(len(self.rooms))
        ]
