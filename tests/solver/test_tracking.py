from dataclasses import replace

import numpy as np
import pytest

from chirpfix.messages import Fix, NoFix
from chirpfix.offline import answers
from chirpfix.solver.handover import Handover
from chirpfix.solver.path_biases import PathBiases
from chirpfix_tools.simulator import ArrivalErrors, Block, Standing, arrivals, scenes, score, true_fixes


def solve(scene, received=None):
    return list(answers(scene.site, ((at_s, arrival) for arrival, at_s in received or arrivals(scene))))


def fixes_of(results):
    return [result for result in results if isinstance(result, Fix)]


@pytest.mark.parametrize(("position_error_m", "least_inside"), [(0, 0.93), (0.015, 0.92), (0.03, 0.85)])
def test_r95_holds_the_truth_about_95_times_in_100(position_error_m, least_inside):
    made = [scenes.walk(seed=seed, seconds=25, position_error_m=position_error_m) for seed in range(12)]
    scores = [score(fixes_of(solve(scene)), true_fixes(scene), after_s=8) for scene in made]
    assert np.mean([s.inside_r95 for s in scores]) >= least_inside
    assert np.median([s.median_r95_m / s.median_m for s in scores]) < 4.5
    assert np.mean([s.answered for s in scores]) > 0.93
    assert np.mean([s.wrong for s in scores]) < 0.005


def test_velocity_follows_the_walk():
    scene = scenes.walk(seed=1, seconds=30, blocked=0)
    truth = true_fixes(scene)
    misses = []
    for fix in fixes_of(solve(scene)):
        t = min(truth, key=lambda ping: abs(ping.t - fix.t + 0.25)).t
        misses.append(
            np.linalg.norm(
                fix.velocity - (scene.position("tag-1", t + 0.01) - scene.position("tag-1", t - 0.01)) / 0.02
            )
        )
    assert np.median(misses) < 0.12


def test_a_tag_that_is_carried_off_is_found_at_the_next_ping():
    here, there = (1.5, 1.5, 1.0), (6.5, 4.0, 1.6)
    scene = scenes.walk(seed=2, seconds=20, blocked=0)

    def standing(place):
        tag = replace(scene.sources["tag-1"], motion=Standing(place))
        return arrivals(replace(scene, sources={**scene.sources, "tag-1": tag}))

    pings_s = sorted(ping.t_s for ping in scene.emissions if ping.source == "tag-1")
    switch_s, found_s = pings_s[20] + 0.25, pings_s[23] + 0.25  # any sooner, and it would be a second device
    received = [r for r in standing(here) if r.now_s < switch_s]
    received += [r for r in standing(there) if r.now_s >= (switch_s if "speaker" in r.arrival.source else found_s)]
    places = np.array([(fix.x, fix.y, fix.z) for fix in fixes_of(solve(scene, received))])
    at_here, at_there = (np.linalg.norm(places - place, axis=1) < 0.15 for place in (here, there))
    assert (at_here | at_there).all()
    assert at_there.sum() >= len(pings_s) - 24


def test_a_walking_tag_is_placed_better_for_learning_which_anchors_hear_it_late(monkeypatch):
    made = [scenes.walk(seed=seed, seconds=60) for seed in range(6)]
    heard = [(scene, list(arrivals(scene, ArrivalErrors(bias_m=0.025)))) for scene in made]

    def median_m():
        return np.mean([score(fixes_of(solve(s, got)), true_fixes(s), after_s=20).median_m for s, got in heard])

    learnt_m = median_m()
    monkeypatch.setattr(PathBiases, "learn", lambda *_: None)
    assert learnt_m < 0.97 * median_m()


def test_a_tag_that_is_covered_gets_a_reason_and_no_fix():
    scene = scenes.walk(seed=3, seconds=24, blocked=0)
    covered = tuple(Block(25, 0.1 + 0.2 * n, "tag-1", f"a{n}", from_s=10) for n in range(2, 7))
    results = [result for result in solve(replace(scene, blocks=covered)) if result.t > 16]
    assert np.mean([isinstance(result, NoFix) for result in results]) > 0.85


def test_an_hour_of_clock_wander_ends_as_accurate_as_it_began():
    scene = scenes.hour(seed=1, rate_hz=0.4)
    fixes, truth = fixes_of(solve(scene)), true_fixes(scene)
    first = score([fix for fix in fixes if fix.t < 600], [ping for ping in truth if ping.t < 600], after_s=8)
    last = score(fixes, truth, after_s=3000)
    assert last.median_m < min(0.035, 1.25 * first.median_m)
    assert last.wrong < 0.01


def answer(kind, area, t, p_los=0.9):
    if kind is NoFix:
        return NoFix(tag="badge", t=t, area=area, reason="too_few_anchors", detail="", heard_by=["a"], p_los=p_los)
    zero = (0, 0, 0)
    return Fix(
        tag="badge", t=t, x=0, y=0, z=0, r95_m=0.1, los=[], nlos=[], area=area, velocity=zero, covariance=(zero,) * 3
    )


def test_one_ping_heard_in_two_areas_gives_one_answer():
    handover = Handover()
    heard = [
        (answer(Fix, "west", 1.0), True),
        (answer(Fix, "east", 1.02), False),
        (answer(NoFix, "east", 1.5), False),
        (answer(Fix, "east", 2.0), True),
        (answer(Fix, "east", 2.001), False),
        (answer(NoFix, "east", 2.5, p_los=0.1), True),
        (answer(NoFix, "store", 3.0), True),
        (answer(NoFix, "east", 3.01, p_los=0.1), False),
    ]
    assert [handover.add(result) for result, _ in heard] == [published for _, published in heard]
