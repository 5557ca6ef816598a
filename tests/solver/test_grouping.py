import numpy as np

from chirpfix.messages import Fix
from chirpfix.offline import answers
from chirpfix.solver.area import AreaSolver
from chirpfix_tools.simulator import ArrivalErrors, arrivals, scenes, score, true_fixes


def test_in_a_crowd_no_fix_waits_for_long_on_a_prompt_network():
    scene = scenes.crowd(seed=1, seconds=14)
    solver, ages_s = AreaSolver(scene.site, "main", live=True), []
    received = [(at_s, arrival) for arrival, at_s in arrivals(scene, ArrivalErrors(delayed=0))]
    ticks = [(at_s, None) for at_s in np.arange(0, 15, 0.01)]
    for now_s, arrival in sorted(received + ticks, key=lambda item: item[0]):
        events = solver.add(arrival, now_s) if arrival else solver.advance(now_s)
        ages_s += [now_s - event.t for event in events if isinstance(event, Fix) and now_s > 8]
    assert len(ages_s) > 30
    assert max(ages_s) < 0.6  # these anchors take 0.23 s from the middle of a ping, and the full wait is 0.55 s more


def test_a_network_that_stalls_gets_the_full_wait():
    scene, rng = scenes.crowd(seed=2, seconds=20), np.random.default_rng(0)
    free_at_s, received = dict.fromkeys(scene.site.anchors, 0.0), []
    for arrival, at_s in arrivals(scene):
        free_at_s[arrival.anchor] = max(free_at_s[arrival.anchor], at_s + 0.35 * (rng.random() < 0.2))
        received.append((free_at_s[arrival.anchor], arrival))
    results = answers(scene.site, sorted(received, key=lambda item: item[0]))
    assert score([fix for fix in results if isinstance(fix, Fix)], true_fixes(scene), after_s=8).answered > 0.9
