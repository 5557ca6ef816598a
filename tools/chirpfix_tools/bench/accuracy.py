"""Simulated scenes, from sound to fixes, scored against the truth."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from chirpfix.messages import Fix
from chirpfix.offline import answers, detect, locate
from chirpfix_tools.simulator import (
    Microphone,
    Room,
    Scene,
    Score,
    Source,
    Standing,
    Transducer,
    arrivals,
    render,
    render_link,
    scenes,
    score,
    true_fixes,
)

LOCKED_BY_S = 6
Case = tuple[str, str, dict[str, Any]]  # what it is, the scene, and its settings
CONDITIONS: list[Case] = [
    ("4 m square, one reference speaker", "square", {}),
    ("walking, a fifth of paths blocked", "walk", {}),
    ("the same, typed positions exact", "walk", {"position_error_m": 0}),
    ("the same, typed positions 3 cm off", "walk", {"position_error_m": 0.03}),
    ("five pings a second", "walk", {"rate_hz": 5}),
    ("anchors all on the ceiling", "ceiling", {}),
    ("corridor", "corridor", {}),
    ("corridor at 4 m/s", "corridor", {"speed_mps": 4}),
    ("two rooms and a store", "two-rooms", {}),
    ("a person in one path for 10 s", "person", {}),
    ("2 cm piston, facing up", "piston", {}),
    ("steady tone in the band", "tone", {}),
    ("pings 10 dB quieter", "quiet", {}),
    ("pings 20 dB quieter", "quiet", {"level_db_spl": 50}),
    ("air warms by 5 degrees", "warming", {}),
    ("an hour of clock wander (no sound)", "hour", {}),
]
ROOMS: dict[str, dict[str, Any]] = {
    "bare room, walking": {},
    "soft room, walking": {"absorption": 0.45},
    "soft room, standing": {"absorption": 0.45, "speed_mps": 0},
}
LOADS: list[Case] = [
    (f"{room}, {tags} tags at 1 Hz", "crowd", {"tags": tags, "seconds": 16, **settings})
    for room, settings in ROOMS.items()
    for tags in (2, 4, 8, 12)
]
RANGES_M, ANGLES = (5, 10, 15, 20, 25), (30, 60, 75, 90, 135, 180)
LINKS_PER_SEED = 8
TIMED_WITHIN_S = 0.05 / 343


def scene_row(case: Case, seeds: range) -> dict[str, Any]:
    """The mean over the seeds."""
    what, name, settings = case
    scores = [_scored(scenes.SCENES[name](seed=seed, **settings), with_sound=name != "hour") for seed in seeds]
    names = {"answered_pct": "answered", "median_cm": "median_m", "p95_cm": "p95_m", "wrong_pct": "wrong"}
    names |= {"inside_r95_pct": "inside_r95", "median_r95_cm": "median_r95_m"}
    means = {key: float(np.nanmean([getattr(s, field) for s in scores])) for key, field in names.items()}
    return {"scene": what, **{key: round(100 * mean, 1) for key, mean in means.items()}}


def reach_rows(seeds: range) -> Iterator[dict[str, Any]]:
    """How often the direct path is timed within 5 cm and tagged LOS: by range on the axis, and by angle at 5 m."""
    for diameter_m in (0.005, 0.02):
        for range_m, degrees in [*((range_m, 0) for range_m in RANGES_M), *((5, angle) for angle in ANGLES)]:
            draws = range(seeds.start * LINKS_PER_SEED, seeds.stop * LINKS_PER_SEED)
            usable = [_is_usable(diameter_m, range_m, degrees, seed) for seed in draws]
            where = {"loudspeaker_cm": 100 * diameter_m, "range_m": range_m, "off_axis_deg": degrees}
            yield {**where, "usable_pct": round(100 * float(np.mean(usable)))}


def _scored(scene: Scene, with_sound: bool) -> Score:
    if with_sound:
        truth = true_fixes(scene, clock=next(iter(scene.site.anchors)))
        return score(locate(scene.site, render(scene)), truth, LOCKED_BY_S)
    results = answers(scene.site, ((at_s, arrival) for arrival, at_s in arrivals(scene)))
    return score([result for result in results if isinstance(result, Fix)], true_fixes(scene), LOCKED_BY_S)


def _is_usable(diameter_m: float, range_m: float, degrees: float, seed: int) -> bool:
    rng, scene = np.random.default_rng(seed), scenes.walk(seed=seed, seconds=1)
    y_m, z_m = rng.uniform((2, 1), (6, 2))
    angle, roll = np.radians(degrees), rng.uniform(0, 2 * np.pi)
    facing = (-np.cos(angle), np.sin(angle) * np.cos(roll), np.sin(angle) * np.sin(roll))
    transducer: Transducer = replace(scene.sources["tag-1"].transducer, diameter_m=diameter_m, facing=facing)
    source = Source(Standing((0.4 + range_m, y_m, z_m)), transducer)
    microphone = Microphone((0.4, y_m, z_m))
    code = scene.site.tags["tag-1"].code
    sound, truth = render_link(Room((max(8, range_m + 1.5), 8, 3), seed=seed), source, microphone, code=code, seed=seed)
    return any(arrival.los and abs(arrival.t - truth.t) < TIMED_WITHIN_S for arrival in detect(scene.site, sound))
