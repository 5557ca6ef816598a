"""How well an anchor tells a person in the way: standing or walking, with one microphone and with two."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from chirpfix.anchor.listener import Listener
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.dual import LinkBelief
from chirpfix.messages import Arrival
from chirpfix.site import Anchor, Site, Tag
from chirpfix_tools.learning.comparison import Row, figures
from chirpfix_tools.learning.simulated import SAME_PING_S
from chirpfix_tools.learning.varied_rooms import ANCHOR, Dice, varied_scene
from chirpfix_tools.output import progress
from chirpfix_tools.simulator import Block, Emission, Scene, render
from chirpfix_tools.simulator.paths import diffraction_gain

BLOCKERS = ("static", "moving")
MICROPHONES = ("left", "right")
SPACING_M = 0.2
PINGS, PERIOD_S = 16, 0.5
RANGE_M = (2, 6)
BODY_RADIUS_M = 0.22
CURVATURE_DB = 6  # a rounded body shades more than the knife edge of Maekawa's formula
PACE_M = 0.45  # a moving blocker turns this far to each side of the path
GRAZING_M = 0.01  # a shorter detour is the first paper's diffraction zone: neither class, and harmless


@dataclass(frozen=True)
class Ping:
    detours_m: list[float]  # per microphone; 0 is a clear path
    arrivals: list[Arrival]


def blocker_rows(classifier: LosClassifier, rooms: int, seed: int) -> list[Row]:
    rows = []
    for blocker in BLOCKERS:
        trials = []
        with progress(f"{blocker} blockers", rooms) as advance:
            for number in range(rooms):
                trials.append(hear_trial(classifier, blocker, seed, number))
                advance(1)
        for microphones in (1, 2):
            los, alone, with_earlier = np.array([call for trial in trials for call in _calls(trial, microphones)]).T
            rows.append(
                {
                    "blocker": blocker,
                    "microphones": microphones,
                    "pings": len(los),
                    "clear_pct": round(100 * float(los.mean()), 1),
                    "one_ping_pct": figures(los > 0, alone)["balanced_pct"],
                    "successive_pct": figures(los > 0, with_earlier)["balanced_pct"],
                }
            )
    return rows


def hear_trial(classifier: LosClassifier, blocker: str, seed: int, number: int) -> list[Ping]:
    scene = _scene(seed, number)
    detours = list(_detours(scene, blocker, Dice("blocker", seed, number)))
    hz = float(np.mean(scene.site.signal.band_hz))
    blocks = [
        Block(CURVATURE_DB - 20 * math.log10(diffraction_gain(m, hz)), m, None, name, ping.t_s, ping.t_s + PERIOD_S / 2)
        for ping, detours_m in zip(scene.emissions, detours, strict=True)
        for name, m in zip(MICROPHONES, detours_m, strict=True)
        if m
    ]
    listener = Listener(scene.site, ANCHOR, classifier, "trial")
    heard = defaultdict(list)
    for arrival in listener.hear(np.column_stack([*render(replace(scene, blocks=tuple(blocks))).values()])):
        index, late_s = divmod(arrival.t - scene.emissions[0].t_s, PERIOD_S)
        if late_s < SAME_PING_S:
            heard[index].append(arrival)
    return [Ping(detours_m, heard[index]) for index, detours_m in enumerate(detours)]


def _scene(seed: int, number: int) -> Scene:
    """A room that no model has learnt from, with one tag. The two microphones are simulated as two anchors."""
    scene = varied_scene(-1 - seed, number)
    left, room = scene.microphones[ANCHOR], scene.rooms[0]
    x, y, z = left.position
    offset = (math.copysign(SPACING_M, room.size[0] / 2 - x), 0.0, 0.0)
    in_room = [source for source in scene.sources.values() if room.holds(tuple(source.motion.at(0)))]
    wanted_m = Dice("range", seed, number).between(*RANGE_M)
    tag = min(in_room, key=lambda source: abs(math.dist(source.motion.at(0), left.position) - wanted_m))
    return replace(
        scene,
        site=Site(anchors={ANCHOR: Anchor(second_microphone=offset)}, tags={"tag": Tag(code=1)}),
        microphones=dict(zip(MICROPHONES, (left, replace(left, position=(x + offset[0], y, z))), strict=True)),
        sources={"tag": tag},
        emissions=tuple(Emission((index + 1) * PERIOD_S, "tag") for index in range(PINGS)),
        seconds=(PINGS + 2) * PERIOD_S,
    )


def _detours(scene: Scene, blocker: str, dice: Dice) -> Iterator[list[float]]:
    """For each ping, the extra path to each microphone round an upright body."""
    along, start_s, speed_mps = dice.between(0.1, 0.9), dice.between(0, 10), dice.between(0.5, 2)
    stance_m, steps_in_first = dice.between(-0.15, 0.15), dice.chance(0.5)
    places = [np.array(microphone.position) for microphone in scene.microphones.values()]
    for index, ping in enumerate(scene.emissions):
        if blocker == "moving":
            aside_m = abs((speed_mps * (ping.t_s + start_s)) % (4 * PACE_M) - 2 * PACE_M) - PACE_M
        else:
            aside_m = stance_m if (index < PINGS / 2) == steps_in_first else math.inf
        way = scene.position("tag", ping.t_s) - places[0]
        across = np.array([-way[1], way[0], 0]) / np.hypot(way[0], way[1])
        range_m = float(np.linalg.norm(way))
        misses_m = [abs(aside_m - (1 - along) * float((place - places[0]) @ across)) for place in places]
        depths_m = [max(BODY_RADIUS_M - miss_m, 0) for miss_m in misses_m]
        legs_m = along * range_m, (1 - along) * range_m
        yield [sum(math.hypot(leg_m, depth_m) - leg_m for leg_m in legs_m) for depth_m in depths_m]


def _calls(trial: list[Ping], microphones: int) -> Iterator[tuple[bool, float, float]]:
    """For each ping: whether a path was clear, and p_los without and with earlier pings. Unheard is NLOS."""
    link = LinkBelief()
    for ping in trial:
        arrivals = [arrival for arrival in ping.arrivals if arrival.microphone < microphones]
        for arrival in arrivals:
            link.add(arrival)
        detour_m = min(ping.detours_m[:microphones])
        if not 0 < detour_m < GRAZING_M:
            valid = bool(arrivals and link.reception.kept)
            yield not detour_m, valid * link.reception.evidence.p_los, valid * link.evidence.p_los
