"""Turns a floor plan into a Scene: draws the devices, types the site file, and schedules the pings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from chirpfix.errors import ChirpfixError
from chirpfix.site import Anchor, Area, Signal, Site, Speaker, Tag
from chirpfix.site.section import Point
from chirpfix_tools.simulator.chance import generator
from chirpfix_tools.simulator.devices import Clock, Microphone, Source, Transducer
from chirpfix_tools.simulator.motion import Standing, Walk
from chirpfix_tools.simulator.rooms import Doorway, Room
from chirpfix_tools.simulator.scene import Emission, Scene

SPEAKER_OFFSET = (0.0, 0.0, -0.06)
EAGER_S, EAGER_GAP_S, STEADY_GAP_S = 5.0, 0.4, 1.0  # speakers take turns, quickly at first so that the clocks lock
LAST_PING_S = 0.5  # before the end, so that it is heard whole
TAG_JITTER = 0.1  # of the period, so that two tags do not collide for ever
TAG_PPM = 30
LATEST_START_S = 0.2
WALL_CLEARANCE_M = 0.7
TAG_HEIGHTS_M = (1.0, 1.5)
WAYPOINTS = 12
SLOWEST_MPS = 0.05  # a slower tag stands still, since its lap would take hours to lay out
MOST_PINGS = 2_000_000  # 200 MB


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that every named scene takes."""

    seed: int = 0
    seconds: Annotated[float, Meta(ge=1, le=86400)] = 20.0
    tags: Annotated[int, Meta(ge=0, le=300)] = 1
    rate_hz: Annotated[float, Meta(ge=0.001, le=5.5)] = 2.0  # pings a second, per tag
    tags_from_s: Annotated[float, Meta(ge=0, le=86400)] = 4.0
    speed_mps: Annotated[float, Meta(ge=0, le=4)] = 1.2  # 0 stands still
    height_known: bool = False
    blocked: Annotated[float, Meta(ge=0, le=1)] = 0.0
    speakers_blocked: Annotated[float, Meta(ge=0, le=1)] = 0.0
    level_db_spl: Annotated[float, Meta(ge=0, le=130)] = 70.0
    loudspeaker_m: Annotated[float, Meta(ge=0, le=0.05)] = 0.005  # diameter
    noise_dbfs: Annotated[float, Meta(ge=-200, le=0)] = -75.0
    tone_dbfs: Annotated[float, Meta(le=0)] = -math.inf
    absorption: Annotated[float, Meta(ge=0, le=1)] = 0.2
    ppm: Annotated[float, Meta(ge=0, le=500)] = (
        50.0  # each clock is off by up to this, so two differ by up to twice this
    )
    wander_ppm: Annotated[float, Meta(ge=0, le=50)] = 0.5
    warming_c: Annotated[float, Meta(ge=-30, le=30)] = 0.0
    position_error_m: Annotated[float, Meta(ge=0, le=1)] = 0.01  # of the typed positions, per coordinate
    surveyed: bool = True  # False leaves the anchors' positions out of the site
    second_microphone: Point | None = None
    band_hz: tuple[float, float] = Signal().band_hz


@dataclass(frozen=True)
class AreaPlan:
    size: Point
    anchors: dict[str, Point]  # from the room's corner
    corner: Point = (0, 0, 0)
    reference: Point | None = None  # one free-standing speaker, in place of one on each anchor


@dataclass(frozen=True)
class Plan:
    name: str
    areas: dict[str, AreaPlan]
    doorways: tuple[Doorway, ...] = ()
    route: list[tuple[float, float]] = field(default_factory=list)  # or else tags roam, shared out among the areas


def stage(plan: Plan, options: Options) -> Scene:
    if options.seconds * (options.tags * options.rate_hz + len(plan.areas)) > MOST_PINGS:
        raise ChirpfixError(f"this scene has over {MOST_PINGS:,} pings. Give it fewer seconds or tags.")
    rooms: dict[str, Room] = {}
    microphones: dict[str, Microphone] = {}
    sources: dict[str, Source] = {}
    anchors: dict[str, Anchor] = {}
    speakers: dict[str, Speaker] = {}
    emissions: list[Emission] = []
    for area, part in plan.areas.items():
        rng = generator("area", options.seed, area)
        room = rooms[area] = Room(part.size, part.corner, options.absorption, seed=_seed(rng))
        middle, known = np.add(room.corner, np.multiply(room.size, 0.5)), len(speakers)
        first_code = known + 1 if plan.doorways else 1  # rooms that share no sound can share codes
        for number, (name, place) in enumerate(part.anchors.items()):
            position = _point(np.add(room.corner, place))
            facing = _point(middle - position - (0, 0, 0.01))
            microphone = microphones[name] = _microphone(position, facing, options, rng)
            typed = _typed(position, options, rng)
            anchors[name] = Anchor(
                position=typed if options.surveyed else None, second_microphone=microphone.second, area=area
            )
            if part.reference is None:
                speakers[f"{name}-speaker"] = Speaker(code=first_code + number, anchor=name, offset=SPEAKER_OFFSET)
                standing = Standing(_point(np.add(position, SPEAKER_OFFSET)))
                sources[f"{name}-speaker"] = _source(standing, facing, microphone.clock.ppm, options, rng)
        if part.reference:
            position = _point(np.add(room.corner, part.reference))
            speakers[f"{area}-reference"] = Speaker(code=first_code, position=_typed(position, options, rng), area=area)
            sources[f"{area}-reference"] = _source(
                Standing(position), (0, 0, 1), rng.uniform(-1, 1) * TAG_PPM, options, rng
            )
        emissions += _speaker_pings(list(speakers)[known:], options, rng)

    tags, first_code = {}, max(speaker.code for speaker in speakers.values()) + 1
    for number in range(options.tags):
        name, rng = f"tag-{number + 1}", generator("tag", options.seed, number)
        height_m = round(rng.uniform(*TAG_HEIGHTS_M), 2)
        motion = _motion(plan, list(rooms.values())[number % len(rooms)], height_m, options, rng, number)
        tags[name] = Tag(code=first_code + number, height=height_m if options.height_known else None)
        sources[name] = _source(motion, (0, 0, 1), rng.uniform(-1, 1) * TAG_PPM, options, rng)
        emissions += _tag_pings(name, options, rng)

    temperature_c = generator("air", options.seed).uniform(18, 26)
    areas = {area: Area(bounds=(room.corner, room.far_corner)) for area, room in rooms.items()}
    site = Site(
        name=plan.name,
        temperature_c=round(temperature_c, 0),
        bounds=next(iter(areas.values())).bounds if len(areas) == 1 and options.surveyed else None,
        signal=Signal(band_hz=options.band_hz),
        areas=areas if len(areas) > 1 else {},
        anchors=anchors,
        speakers=speakers,
        tags=tags,
    )
    return Scene(
        site=site,
        rooms=tuple(rooms.values()),
        doorways=plan.doorways,
        microphones=microphones,
        sources=sources,
        emissions=tuple(sorted(emissions)),
        seconds=options.seconds,
        blocked=options.blocked,
        speakers_blocked=options.speakers_blocked,
        temperature_c=temperature_c,
        warming_c=options.warming_c,
        seed=options.seed,
    )


def _microphone(position: Point, facing: Point, options: Options, rng: np.random.Generator) -> Microphone:
    transducer = Transducer(0.001, 4, facing, rng.uniform(0, 1), ripple_db=0.5, seed=_seed(rng))  # rises to a resonance
    clock = Clock(
        -rng.uniform(0, LATEST_START_S), options.ppm * rng.uniform(-1, 1), options.wander_ppm, seed=_seed(rng)
    )
    return Microphone(
        position, options.second_microphone, transducer, clock, options.noise_dbfs, tone_dbfs=options.tone_dbfs
    )


def _source(motion: Standing | Walk, facing: Point, ppm: float, options: Options, rng: np.random.Generator) -> Source:
    transducer = Transducer(options.loudspeaker_m, 4, facing, rng.uniform(-2, 0), ripple_db=1.0, seed=_seed(rng))
    return Source(motion, transducer, options.level_db_spl, ppm)


def _motion(
    plan: Plan, room: Room, height_m: float, options: Options, rng: np.random.Generator, number: int
) -> Standing | Walk:
    low, high = np.add(room.corner[:2], WALL_CLEARANCE_M), np.subtract(room.far_corner[:2], WALL_CLEARANCE_M)
    waypoints = tuple(_point((x, y, height_m)) for x, y in plan.route or rng.uniform(low, high, (WAYPOINTS, 2)))
    if options.speed_mps < SLOWEST_MPS:
        return Standing(waypoints[number % len(waypoints)])
    return Walk(waypoints, options.speed_mps, stop_s=0 if plan.route else 2, head_start_s=number * rng.uniform(2, 10))


def _speaker_pings(speakers: list[str], options: Options, rng: np.random.Generator) -> Iterator[Emission]:
    t_s, turn = rng.uniform(0.1, 0.1 + EAGER_GAP_S), 0
    while t_s < options.seconds - LAST_PING_S:
        yield Emission(t_s, speakers[turn % len(speakers)])
        t_s += (EAGER_GAP_S if t_s < EAGER_S else STEADY_GAP_S) + rng.uniform(-0.01, 0.01)
        turn += 1


def _tag_pings(tag: str, options: Options, rng: np.random.Generator) -> Iterator[Emission]:
    t_s = options.tags_from_s + rng.random() / options.rate_hz
    while t_s < options.seconds - LAST_PING_S:
        yield Emission(t_s, tag)
        t_s += (1 + TAG_JITTER * rng.uniform(-1, 1)) / options.rate_hz


def _typed(position: Point, options: Options, rng: np.random.Generator) -> Point:
    return _point(np.round(position + options.position_error_m * rng.standard_normal(3), 4))


def _point(values: ArrayLike) -> Point:
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
