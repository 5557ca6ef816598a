"""Named scenes. Each takes the keywords of `staging.Options`, such as `walk(seed=3, seconds=12, blocked=0)`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chirpfix.site import DEFAULT_AREA
from chirpfix.site.section import Point
from chirpfix_tools.simulator.rooms import Doorway
from chirpfix_tools.simulator.scene import Block, Scene
from chirpfix_tools.simulator.staging import AreaPlan, Options, Plan, stage

OFFICE = (8.0, 6.0, 3.0)
MIXED_HEIGHTS = [
    (0.3, 0.3, 2.6), (7.7, 0.3, 0.7), (7.7, 5.7, 2.6), (0.3, 5.7, 0.6),
    (4.1, 0.25, 2.0), (3.8, 5.75, 2.7), (0.25, 3.1, 1.7), (7.75, 2.8, 2.2),
]  # fmt: skip


def square(**options: Any) -> Scene:
    """The dual-receiving paper's 4 m square: four anchors, one reference speaker, a tag of known height."""
    corners = [(1.5, 1.0, 1.5), (5.5, 1.0, 1.5), (5.5, 5.0, 1.5), (1.5, 5.0, 1.5)]
    area = AreaPlan((7.0, 6.0, 3.3), _named("a", corners), reference=(3.0, 2.5, 1.5))
    route = [(2.5, 2.0), (2.5, 3.5), (4.0, 3.5), (4.0, 2.0)]  # through the twelve points that the paper measured
    return _staged(Plan("square", {DEFAULT_AREA: area}, route=route), options, height_known=True, speed_mps=0.5)


def walk(**options: Any) -> Scene:
    """An 8 by 6 m room, six anchors at mixed heights with a speaker on each, and a fifth of the paths blocked."""
    return _staged(_one_room("walk", OFFICE, MIXED_HEIGHTS[:6]), options, blocked=0.2)


def crowd(**options: Any) -> Scene:
    """`walk` with eight tags, each pinging once a second."""
    return walk(**{"tags": 8, "rate_hz": 1.0, **options})


def ceiling(**options: Any) -> Scene:
    """Six anchors in one plane, under the ceiling."""
    places = [(x, y, 2.9) for x, y, _ in MIXED_HEIGHTS[:6]]
    return _staged(_one_room("ceiling", OFFICE, places), options, blocked=0.1)


def corridor(**options: Any) -> Scene:
    """18 by 2 m, with eight anchors on alternate walls and a tag of known height."""
    places = [(0.6 + 2.4 * k, 1.85 if k % 2 else 0.15, 1.9 if k // 2 % 2 else 2.4) for k in range(8)]
    return _staged(_one_room("corridor", (18.0, 2.0, 2.7), places), options, blocked=0.1, height_known=True)


def two_rooms(**options: Any) -> Scene:
    """A tag walks through two areas of five anchors into a store with one, and back."""
    places = [(0.3, 0.3, 2.6), (5.7, 0.3, 0.7), (5.7, 4.7, 2.6), (0.3, 4.7, 0.6), (3.1, 0.25, 2.1)]
    areas = {
        "west": AreaPlan((6.0, 5.0, 3.0), _named("w", places)),
        "east": AreaPlan((6.0, 5.0, 3.0), _named("e", places), corner=(6.0, 0.0, 0.0)),
        "store": AreaPlan((3.0, 3.0, 3.0), _named("s", [(2.7, 2.7, 2.5)]), corner=(8.0, 5.0, 0.0)),
    }
    doorways = Doorway((6, 2.05, 0), (6, 2.95, 2.05)), Doorway((8.55, 5, 0), (9.45, 5, 2.05))
    out = [(1.0, 1.0), (1.5, 4.0), (4.5, 2.5), (7.5, 2.5), (10.8, 1.5), (9.0, 3.8), (9.0, 6.2), (10.3, 7.2)]
    return _staged(Plan("two-rooms", areas, doorways, out + out[-2:0:-1]), options, seconds=30.0, blocked=0.1)


def person(**options: Any) -> Scene:
    """A tag stands still, and from 7 to 17 s a person stands between it and the anchor a1."""
    scene = walk(**{"speed_mps": 0.0, "blocked": 0.0, **options})
    return replace(scene, blocks=(Block(15, 0.12, "tag-1", "a1", from_s=7, to_s=17),))


def piston(**options: Any) -> Scene:
    """`walk` with loudspeakers that beam like a 2 cm piston. The tag's faces up."""
    return walk(**{"loudspeaker_m": 0.02, **options})


def tone(**options: Any) -> Scene:
    """`walk` with a steady 18 kHz tone as loud as a ping from 2 m."""
    return walk(**{"tone_dbfs": -56.0, **options})


def quiet(**options: Any) -> Scene:
    """`walk` with pings 10 dB quieter. Give `level_db_spl=50` for 20."""
    return walk(**{"level_db_spl": 60.0, **options})


def warming(**options: Any) -> Scene:
    """`walk` while the air warms by 5 degrees in a minute."""
    return walk(**{"warming_c": 5.0, "seconds": 60.0, **options})


def hour(**options: Any) -> Scene:
    """`walk` for an hour, on clocks that wander by 3 ppm. Meant for arrivals with no audio."""
    return walk(**{"seconds": 3600.0, "wander_ppm": 3.0, "rate_hz": 1.0, **options})


def survey(**options: Any) -> Scene:
    """The speakers of `walk` alone, and a site that does not say where the anchors are."""
    return walk(**{"tags": 0, "surveyed": False, **options})


def building(areas: int = 25, **options: Any) -> Scene:
    """25 closed rooms of eight anchors and two tags each. Meant for arrivals with no audio."""
    plans = {
        f"room-{k + 1}": AreaPlan(OFFICE, _named(f"r{k + 1}-a", MIXED_HEIGHTS), (k % 5 * 9.0, k // 5 * 7.0, 0.0))
        for k in range(areas)
    }
    return _staged(Plan("building", plans), options, tags=2 * areas, rate_hz=1.0, blocked=0.2)


def _one_room(name: str, size: Point, places: list[Point]) -> Plan:
    return Plan(name, {DEFAULT_AREA: AreaPlan(size, _named("a", places))})


def _named(prefix: str, places: list[Point]) -> dict[str, Point]:
    return {f"{prefix}{number}": place for number, place in enumerate(places, 1)}


def _staged(plan: Plan, options: dict[str, Any], **defaults: Any) -> Scene:
    return stage(plan, Options(**defaults | options))


_ALL: list[Callable[..., Scene]] = [
    square, walk, crowd, ceiling, corridor, two_rooms, person, piston, tone, quiet, warming, hour, survey, building,
]  # fmt: skip
SCENES = {scene.__name__.replace("_", "-"): scene for scene in _ALL}
