"""One anchor sends arrivals that fit the schema and make no sense. The rest must carry on, and be right."""

import random

import pytest
from msgspec.structs import replace

from chirpfix_tools.simulator import scenes

EXTREMES = {
    "sigma_s": [5e-324, 1e-30, 1e-9, 1.0],
    "p_los": [0.0, 1.0],
    "los": [False, True],
    "snr_db": [-100.0, 300.0],
    "radial_mps": [-20.0, -0.9, 0.9, 20.0],
    "echoes_s": [[0.0] * 5, [1.0] * 5, [5e-324]],
    "microphone": [0, 1],
    "tdoa_s": [-1e308, 1e308],
}


def shifted(arrival, by_s):
    t = min(max(arrival.t + by_s, -1), 1e9 - 1)
    return replace(arrival, t=t, sent_t=t + arrival.sent_t - arrival.t)


def sure(arrival):
    return replace(arrival, los=True, p_los=1.0, sigma_s=1e-9)


def extreme(arrival, rng):
    return replace(arrival, **{key: rng.choice(EXTREMES[key]) for key in rng.sample(sorted(EXTREMES), 3)})


def flood(arrival, rng):
    sources = ["tag-1", *(f"a{number}-speaker" for number in range(1, 7))]
    return [replace(sure(arrival), source=rng.choice(sources), t=arrival.t - rng.uniform(-0.3, 1)) for _ in range(60)]


ROGUES = {
    "extreme fields": lambda arrival, rng: [extreme(arrival, rng)],
    "sure of random times": lambda arrival, rng: [sure(shifted(arrival, rng.uniform(-0.01, 0.01)))],
    "sure that tags are nearer": lambda arrival, _: [sure(shifted(arrival, -0.003 * (arrival.source == "tag-1")))],
    "sure of a wrong speed": lambda a, _: [replace(sure(a), radial_mps=20 if "tag" in a.source else 0.9)],
    "leaping times": lambda arrival, rng: [shifted(arrival, rng.choice([0, 0, 0, 0.9, -0.9, 50, 1e9, -1e9]))],
    "a racing clock": lambda arrival, _: [shifted(arrival, 0.02 * arrival.t)],
    "a new epoch each time": lambda arrival, rng: [replace(arrival, epoch=str(rng.random()))],
    "a flood": flood,
}  # fmt: skip


@pytest.mark.parametrize("rogue", ROGUES)
def test_the_other_anchors_fixes_stay_right(start, seed, rogue):
    drill, rng = start(scenes.walk(seed=seed, seconds=30, tags_from_s=1, blocked=0)), random.Random(seed)
    drill.run(7)
    drill.network.tamper = lambda a, at_s: [(b, at_s) for b in (ROGUES[rogue](a, rng) if a.anchor == "a1" else [a])]
    drill.assert_unharmed(back_from_s=14)
    assert sum(7 < fix.t < 24 for fix in drill.fixes) >= 17  # half; in places five anchors leave it ambiguous


def test_an_echo_that_sounds_clear_is_not_blamed_on_a_path_that_would_then_be_early(start):
    test_the_other_anchors_fixes_stay_right(start, 203, "extreme fields")
