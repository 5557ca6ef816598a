"""Scenes, their truth, and arrivals with no audio."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from chirpfix.messages import Fix
from chirpfix.site import load_site
from chirpfix_tools.simulator import (
    ArrivalErrors,
    ArrivalStream,
    Clock,
    Emission,
    TrueFix,
    arrivals,
    scenes,
    score,
    true_fixes,
)  # fmt: skip
from chirpfix_tools.simulator.folder import write_site

PERFECT = ArrivalErrors(noise_m=0, bias_m=0, radial_mps=0, missed=0, echo=0)


def with_truth(scene, errors=None):
    """Each arrival, and the truth of the ping nearest to it."""
    truths = {}
    for ping in scene.emissions:
        for anchor in scene.microphones:
            truths.setdefault((ping.source, anchor), []).append(scene.true_arrival(ping, anchor))
    for arrival, _ in arrivals(scene, errors):
        yield arrival, min(truths[arrival.source, arrival.anchor], key=lambda truth: abs(truth.t - arrival.t))


@pytest.mark.parametrize("name", scenes.SCENES)
def test_every_scene_has_a_valid_site_and_keeps_its_tags_indoors(name, tmp_path):
    scene = scenes.SCENES[name](seconds=8)
    write_site(tmp_path, scene.site)
    assert load_site(tmp_path / "site.toml", solving=name != "survey") == scene.site
    for tag in scene.site.tags:
        assert all(any(room.holds(at) for room in scene.rooms) for at in scene.position(tag, np.arange(0, 99, 3.0)))


@pytest.mark.parametrize("speed_mps", [0.5, 1.2, 4])
def test_a_tag_moves_smoothly_at_its_speed_and_sometimes_stops(speed_mps):
    track = scenes.corridor(speed_mps=speed_mps).position("tag-1", np.arange(0, 200, 0.05))
    speeds = np.linalg.norm(np.diff(track, axis=0), axis=1) / 0.05
    assert speeds.max() == pytest.approx(speed_mps, rel=0.1)
    assert speeds.min() < 0.02 * speed_mps
    assert np.linalg.norm(np.diff(track, 2, axis=0), axis=1).max() / 0.05**2 < 7.5


def test_the_tag_changes_rooms_only_through_the_doorways():
    scene = scenes.two_rooms()
    track = scene.position("tag-1", np.arange(0, 60, 0.02))
    rooms = np.array([[room.holds(at) for room in scene.rooms].index(True) for at in track])
    assert set(rooms) == {0, 1, 2}
    for at in track[np.flatnonzero(np.diff(rooms))]:
        assert min(math.dist(at, np.clip(at, door.low, door.high)) for door in scene.doorways) < 0.05


def test_speakers_take_turns_quickly_and_then_once_a_second():
    pings = scenes.survey(seconds=12).emissions
    gaps_s = np.diff([ping.t_s for ping in pings])
    assert [ping.source for ping in pings[:7]] == [f"a{n}-speaker" for n in (1, 2, 3, 4, 5, 6, 1)]
    assert gaps_s[:10] == pytest.approx(0.4, abs=0.011) and gaps_s[-4:] == pytest.approx(1, abs=0.011)


def test_typed_positions_are_off_by_the_stated_error():
    scene = scenes.building(seconds=1, position_error_m=0.02)
    errors_m = [
        np.subtract(anchor.position, scene.microphones[name].position) for name, anchor in scene.site.anchors.items()
    ]
    assert len(errors_m) == 200 and np.std(errors_m) == pytest.approx(0.02, rel=0.1)


def test_a_clocks_rate_wanders_within_its_limit():
    clock = Clock(ppm=40, wander_ppm=3)
    ppm = (np.diff([clock.reading_s(t) for t in range(0, 3600, 5)]) / 5 - 1) * 1e6
    assert ppm.min() >= 37 and ppm.max() <= 43 and np.ptp(ppm) > 3


def test_five_degrees_make_sound_faster_by_0_85_percent():
    scene = scenes.warming()
    first_s, last_s = (scene.true_arrival(Emission(t, "a1-speaker"), "a3").scene_s - t for t in (0, 60))
    assert first_s / last_s == pytest.approx(1.0085, abs=2e-4)


def test_the_person_blocks_one_path_for_ten_seconds():
    for ping in true_fixes(scenes.person()):
        assert set(ping.los) == {"a2", "a3", "a4", "a5", "a6"} | (set() if 7.075 <= ping.t < 17.075 else {"a1"})


def test_perfect_arrivals_differ_from_geometry_only_by_the_clocks():
    scene = scenes.walk(seconds=8, blocked=0, wander_ppm=0, speed_mps=0)
    sound_mps = 331.3 * math.sqrt(1 + scene.temperature_c / 273.15)
    found = [arrival for arrival, _ in arrivals(scene, PERFECT)]
    assert len(found) == 6 * len(scene.emissions)
    for arrival in found:
        microphone, source = scene.microphones[arrival.anchor], scene.sources[arrival.source]
        left_s = arrival.t / (1 + microphone.clock.ppm * 1e-6) + microphone.clock.start_s
        left_s -= math.dist(source.motion.position, microphone.position) / sound_mps
        assert min(abs(left_s - ping.t_s) for ping in scene.emissions if ping.source == arrival.source) < 1e-9
        assert arrival.radial_mps == pytest.approx((microphone.clock.ppm - source.ppm) * 1e-6 * sound_mps, abs=1e-4)


def test_arrivals_have_millimetre_noise_late_blocked_paths_and_an_imperfect_classifier():
    scene = scenes.walk(seconds=100)
    pairs = [(arrival, truth) for arrival, truth in with_truth(scene) if arrival.source == "tag-1"]
    late_m = np.array([(arrival.t - truth.t) * 344 for arrival, truth in pairs])
    clear = np.array([truth.los for _, truth in pairs])
    assert 0.003 < late_m[clear & (late_m < 0.1)].std() < 0.006
    assert late_m[~clear].min() > 0.02
    assert 0.1 < np.mean(~clear) < 0.22
    assert 0.86 < np.mean([arrival.los == truth.los for arrival, truth in pairs]) < 0.94
    assert 0.88 < len(pairs) / 6 / len(true_fixes(scene)) < 0.96


def test_a_large_site_gives_arrivals_lazily_in_order_of_receipt_with_tdoa():
    received = list(islice(arrivals(scenes.building(seconds=600)), 3000))
    assert [now_s for _, now_s in received] == sorted(now_s for _, now_s in received)
    assert len({arrival.anchor for arrival, _ in received}) == 200
    later = [arrival for arrival, _ in received if arrival.reference]
    assert len(later) > 2000 and all(0 < one.tdoa_s == one.t - one.reference.t for one in later)


def test_speakers_on_request_are_silent_until_asked_and_a_dead_anchor_stays_silent():
    stream = ArrivalStream(scenes.survey().on_request().with_microphone("a6", dead_from_s=1), PERFECT)
    assert stream.until(3) == []
    stream.add(Emission(3.1, "a2-speaker"))
    assert sorted(arrival.anchor for arrival, _ in stream.until(5)) == ["a1", "a2", "a3", "a4", "a5"]


def test_the_score_counts_each_ping_once_and_far_fixes_as_wrong():
    def fix(t, x, tag="tag"):
        zero = (0, 0, 0)
        return Fix(
            tag=tag,
            t=t,
            x=x,
            y=0,
            z=0,
            r95_m=0.025,
            los=["a"],
            nlos=["b"],
            area="",
            velocity=zero,
            covariance=(zero,) * 3,
        )

    truth = [TrueFix("tag", t, 0, 0, 0, ("a",)) for t in range(5)]
    truth[2] = replace(truth[2], los=("a", "b"))
    result = score(
        [fix(0, 9), fix(0.99, 0.01), fix(1.02, 0.02), fix(2, 0.03), fix(3, 0.6), fix(3, 0, "ghost")], truth, 1
    )
    assert (result.pings, result.fixes, result.answered, result.wrong) == (4, 5, 0.5, 0.4)
    assert (result.median_m, result.inside_r95, result.median_r95_m, result.los_accuracy) == (0.03, 0.4, 0.025, 7 / 8)
    assert score([], truth).answered == 0
