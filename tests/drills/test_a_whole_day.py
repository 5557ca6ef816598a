"""A simulated 24 hours, of arrivals for the solver and of sound for an anchor."""

import dataclasses
import pickle

import pytest

from chirpfix.messages import Fix, PingRequest
from chirpfix.solver.area import AreaSolver
from chirpfix_tools.bench.live import FLAT_MIB
from chirpfix_tools.bench.memory import resident_mib
from chirpfix_tools.simulator import ArrivalStream, Emission, scenes, score, true_fixes

pytestmark = pytest.mark.slow
HOUR_S = 3600


def test_a_day_of_arrivals_ends_as_accurate_as_it_began():
    """The tag is about for all of the first and last hours, and for five minutes of each one between."""
    day = scenes.hour(seed=1, seconds=24 * HOUR_S, warming_c=5, blocked=0.1).on_request()
    about = [ping for ping in day.emissions if ping.t_s % HOUR_S < 300 or not HOUR_S < ping.t_s < 23 * HOUR_S]
    day = dataclasses.replace(day, emissions=tuple(about))
    solver, stream, fixes, sizes = AreaSolver(day.site, "main", live=True), ArrivalStream(day), [], []
    for tick in range(24 * HOUR_S * 10):
        events = [event for arrival, at_s in stream.until(tick / 10) for event in solver.add(arrival, at_s)]
        for event in events + solver.advance(tick / 10):
            if isinstance(event, PingRequest):
                stream.add(Emission(tick / 10 + 0.1, event.speaker))
            elif isinstance(event, Fix):
                fixes.append(event)
        if tick in (HOUR_S * 10 - 1, 24 * HOUR_S * 10 - 1):
            sizes.append(len(pickle.dumps((solver._clocks, solver._grouper._latest, dict(solver._grouper._groups)))))
    truth = true_fixes(day)
    first = score([fix for fix in fixes if fix.t < HOUR_S], [ping for ping in truth if ping.t < HOUR_S])
    last, whole = score(fixes, truth, after_s=23 * HOUR_S), score(fixes, truth)
    print(first, last, whole, sizes, sep="\n")
    assert last.median_m < 1.15 * first.median_m < 0.035 and last.p95_m < 1.15 * first.p95_m
    assert last.answered > first.answered - 0.01 > 0.95 and whole.wrong < 0.001
    assert sizes[1] < 1.2 * sizes[0]


def test_an_anchors_memory_is_flat_over_a_day_of_sound(mosquitto, tmp_path):
    scene = scenes.walk(seed=1, seconds=60, tags_from_s=50)
    hourly_mib = [now_mib for now_mib, _ in resident_mib(scene, mosquitto.url, tmp_path, hours=24, block_s=0.08)]
    assert len(hourly_mib) == 24 and max(hourly_mib) - hourly_mib[0] < FLAT_MIB
