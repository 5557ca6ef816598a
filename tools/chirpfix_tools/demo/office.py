"""The demo's scene: a walk through an office with a plan and three zones."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import msgspec

from chirpfix.files import write_atomically
from chirpfix.site import DEFAULT_AREA
from chirpfix.site.services import Origin
from chirpfix.site.web import Floor
from chirpfix.site.zones import Zone
from chirpfix_tools.simulator import Scene, scenes
from chirpfix_tools.simulator.bluetooth import Pocket, with_bluetooth

SITE_NAME = "demo"
PLAN = "office.svg"
GREENWICH = Origin(latitude=51.4779, longitude=0.0)  # so that `chirpfix nmea` can be tried on the demo
ZONES = {"desks": (0.5, 3.6, 3.5, 5.7), "meeting": (4.8, 3.1, 7.5, 5.7), "lounge": (4.8, 0.05, 7.5, 2.3)}
IN_POCKET_S = (25, 37)  # of each minute; by then the walk has taught the hub a radio map


def demo_pockets(seconds: float) -> tuple[Pocket, ...]:
    return tuple(
        Pocket("tag-1", minute_s + IN_POCKET_S[0], minute_s + IN_POCKET_S[1]) for minute_s in range(0, int(seconds), 60)
    )


def demo_scene(seconds: float, seed: int) -> Scene:
    scene = scenes.walk(seconds=seconds, seed=seed, tags_from_s=1.0).on_request()
    site = msgspec.structs.replace(
        scene.site,
        name=SITE_NAME,
        origin=GREENWICH,
        areas={DEFAULT_AREA: msgspec.structs.replace(scene.site.area(DEFAULT_AREA), floor="office")},
        floors={"office": Floor(image=PLAN, width_m=8.4, corner=(-0.2, -0.2))},
        zones={
            name: Zone(corners=[(left, low), (right, low), (right, high), (left, high)], label=name.title())
            for name, (left, low, right, high) in ZONES.items()
        },
    )
    return with_bluetooth(replace(scene, site=site), demo_pockets(seconds))


def put_plan_in(folder: Path) -> None:
    write_atomically(folder / PLAN, files(__package__).joinpath(PLAN).read_bytes())
