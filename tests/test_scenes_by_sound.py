"""Whole scenes from sound to fixes, with limits on each. docs/accuracy.md gives their figures."""

from dataclasses import replace

import numpy as np
import pytest

from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Fix, NoFix
from chirpfix.offline import answers, as_received, listen, locate
from chirpfix_tools.simulator import Standing, render, scenes, score, true_fixes


def scored(scene, fixes=None):
    fixes = locate(scene.site, render(scene)) if fixes is None else fixes
    return score(fixes, true_fixes(scene, clock=next(iter(scene.site.anchors))), after_s=6)


@pytest.mark.parametrize(
    ("name", "settings", "least_answered", "most_median_m"),
    [
        ("square", {}, 0.95, 0.035),
        ("walk", {}, 0.9, 0.04),
        ("walk", {"rate_hz": 5, "seconds": 12}, 0.95, 0.04),
        ("crowd", {"seconds": 12}, 0.25, 0.05),
        ("crowd", {"seconds": 12, "absorption": 0.45}, 0.6, 0.05),
        ("ceiling", {}, 0.85, 0.10),
        ("corridor", {}, 0.9, 0.035),
        ("corridor", {"speed_mps": 4}, 0.65, 0.06),
        ("tone", {}, 0.9, 0.04),
        ("quiet", {}, 0.9, 0.04),
        ("quiet", {"level_db_spl": 50}, 0.65, 0.05),
        ("warming", {"rate_hz": 1}, 0.85, 0.045),
    ],
)
def test_a_scene_is_solved_within_its_limits(name, settings, least_answered, most_median_m):
    result = scored(scenes.SCENES[name](seed=11, **settings))
    assert result.answered >= least_answered
    assert result.median_m <= most_median_m
    assert result.wrong <= 0.03
    assert result.inside_r95 >= 0.75


def test_a_beaming_loudspeaker_costs_fixes_but_gives_no_wrong_one():
    result = scored(scenes.piston(seed=11, seconds=30))
    assert result.fixes >= 3
    assert result.wrong == 0


def test_a_person_in_one_path_for_ten_seconds_is_named_and_does_no_harm():
    scene = scenes.person(seed=11)
    fixes = locate(scene.site, render(scene))
    during = [fix for fix in fixes if 7.5 < fix.t < 16.5]
    assert len(during) >= 16
    assert np.mean(["a1" in fix.los for fix in during]) < 0.1
    assert scored(scene, fixes).p95_m < 0.06


def test_a_tag_passes_between_two_rooms_and_a_third_with_one_anchor_says_it_is_there():
    walking = scenes.two_rooms(seed=11)
    fixes = locate(walking.site, render(walking))
    assert {fix.area for fix in fixes} == {"west", "east"}
    assert np.diff([fix.t for fix in fixes]).min() > 0.1
    assert scored(walking, fixes).wrong == 0
    assert scored(walking, fixes).answered > 0.6

    scene = scenes.two_rooms(seed=11, seconds=10, blocked=0)
    store = scene.rooms[scene.room_of["s1"]]
    inside = Standing((*(np.add(store.corner, np.multiply(store.size, 0.5))[:2]), 1.2))
    scene = replace(scene, sources={**scene.sources, "tag-1": replace(scene.sources["tag-1"], motion=inside)})
    classifier = LosClassifier.load()
    heard = [listen(scene.site, name, [sound], 48_000, classifier) for name, sound in render(scene).items()]
    results = [result for result in answers(scene.site, as_received(heard)) if result.t > 6]
    assert not any(isinstance(result, Fix) for result in results)
    assert (
        np.mean([isinstance(result, NoFix) and result.area == scene.site.anchors["s1"].area for result in results])
        > 0.8
    )


def test_later_sound_revises_no_fix():
    scene = scenes.walk(seed=12, seconds=11)
    sound = render(scene)
    whole = [fix for fix in locate(scene.site, sound) if fix.t < 8]
    cut = locate(scene.site, {name: samples[: 9 * 48_000] for name, samples in sound.items()})
    assert len(whole) > 5
    assert cut[: len(whole)] == whole


def test_a_second_microphone_on_each_anchor_answers_more_of_a_crowds_pings():
    scene = scenes.crowd(seed=14, seconds=12, tags=4, second_microphone=(0.12, 0, 0))
    sound = render(scene)
    both = scored(scene, locate(scene.site, sound))
    one = scored(scene, locate(scene.site, {name: samples[:, 0] for name, samples in sound.items()}))
    assert both.answered > one.answered
    assert both.median_m < 0.05
