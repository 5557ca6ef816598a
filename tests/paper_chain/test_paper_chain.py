from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares

from chirpfix.messages import Arrival
from chirpfix.sound.ping import Sweep, ping_waveform
from chirpfix_tools.paper_chain import Reception, paper_fixes
from chirpfix_tools.paper_chain.receiving import choose_microphone, gcc_phat_s
from chirpfix_tools.paper_chain.solvers import Differences, chan, taylor
from chirpfix_tools.simulator import Microphone, Room, Source, Standing, Walk, render_link, scenes, score, true_fixes

BAND = (16_500, 20_500)
ANCHORS = np.array(scenes.MIXED_HEIGHTS[:6])
TAG = np.array([2.3, 4.1, 1.2])


def differences(count, height_m, noise_m=0.0):
    ranges_m = np.linalg.norm(ANCHORS[:count] - TAG, axis=1) + noise_m
    return Differences(ANCHORS[:count], ranges_m[1:] - ranges_m[0], height_m)


def up_chirp_error_m(room, motion):
    heard, truth = render_link(room, Source(motion), Microphone((7, 3.2, 1.7)))
    return (gcc_phat_s(heard, ping_waveform(1, BAND)[:2400], truth.t + 0.001, Sweep.in_band(BAND)) - truth.t) * 343.8


def exact_receptions(scene, blocked=()):
    return [
        Reception(anchor, ping.source, 0, t, t, los=ping.source != "tag-1" or anchor not in blocked)
        for ping in scene.emissions
        for anchor in scene.microphones
        for t in [scene.true_arrival(ping, anchor).t + 0.002 * (ping.source == "tag-1" and anchor in blocked)]
    ]


def still(scene, **options):
    made = scene(seconds=9, speed_mps=0, position_error_m=0, wander_ppm=0, **{"ppm": 0, **options})
    return replace(made, temperature_c=made.site.temperature_c)


@pytest.mark.parametrize(("count", "height_m"), [(3, 1.2), (4, 1.2), (6, 1.2), (4, None), (5, None), (6, None)])
def test_chan_is_exact_without_noise(count, height_m):
    assert min(np.linalg.norm(root - TAG) for root in chan(differences(count, height_m))) < 1e-6


def test_taylor_reaches_the_maximum_likelihood_position_and_chan_comes_close():
    noise_m = np.random.default_rng(0).normal(0, 0.01, 6)
    ranges_m = np.linalg.norm(ANCHORS - TAG, axis=1) + noise_m
    best = least_squares(lambda p: np.linalg.norm(ANCHORS - p[:3], axis=1) + p[3] - ranges_m, [4, 3, 1, 0]).x[:3]
    measured = differences(6, None, noise_m)
    assert taylor(measured, TAG + 0.5) == pytest.approx(best, abs=2e-4)
    assert min(np.linalg.norm(root - best) for root in chan(measured)) < 0.003


def test_gcc_phat_times_a_still_tag_in_a_reverberant_room():
    assert abs(up_chirp_error_m(Room((8, 6, 3)), Standing((3, 2, 1.2)))) < 0.01


def test_one_chirp_is_mistimed_by_doppler_as_theory_says():
    approaching = Walk(((1, 3.2, 1.7), (6, 3.2, 1.7)), 1, bob_m=0, head_start_s=2)
    error_m = up_chirp_error_m(Room((8, 6, 3), absorption=1, furniture=0), approaching)
    assert error_m == pytest.approx(-0.05 * 20_500 / 4000, abs=0.01)


@pytest.mark.parametrize(("levels_db", "chosen"), [((30, 33), 0), ((20, 33), 1), ((33, 20), 0)])
def test_the_first_microphone_is_used_unless_it_is_weak(levels_db, chosen):
    same = {"anchor": "a", "source": "s", "epoch": "e", "t": 1, "sent_t": 1, "sigma_s": 1, "los": True, "p_los": 1}
    pair = [Arrival(**same, radial_mps=0, snr_db=levels_db[number], microphone=number) for number in (1, 0)]
    assert choose_microphone(pair).microphone == chosen


@pytest.mark.parametrize("make", [scenes.square, scenes.walk, scenes.ceiling])
def test_the_reference_speaker_cancels_clock_offsets_and_one_blocked_path_is_dropped(make):
    scene = still(make)
    fixes = paper_fixes(scene.site, exact_receptions(scene, blocked={"a2"}))
    result = score(fixes, true_fixes(scene, "a1"))
    assert result.answered == 1 and result.p95_m < 1e-4
    assert all(fix.nlos == ["a2"] for fix in fixes)


def test_two_blocked_paths_end_the_loop_unless_the_chain_is_extended():
    scene = still(scenes.walk, height_known=True)
    receptions = exact_receptions(scene, blocked={"a2", "a5"})
    assert paper_fixes(scene.site, receptions) == []
    assert score(paper_fixes(scene.site, receptions, extended=True), true_fixes(scene, "a1")).answered == 1


def test_silence_gives_no_fixes():
    assert paper_fixes(scenes.square().site, []) == []
