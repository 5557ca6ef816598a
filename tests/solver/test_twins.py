import dataclasses
import math

import numpy as np
import pytest
from msgspec.structs import replace

from chirpfix.messages import Fix, NoFix
from chirpfix.offline import locate
from chirpfix.solver.twins import Twins
from chirpfix_tools.simulator import Emission, render, scenes

WORDS = {"x": "fix", "-": None, "D": "duplicate_code", "?": "ambiguous"}


def answer(t, x, clear=6, speed_mps=0.0):
    if x is None:
        return NoFix(tag="tag", t=t, area="main", reason="ambiguous", detail="", heard_by=["a0"], p_los=0.9)
    place = {"x": x, "y": 0, "z": 1, "r95_m": 0.05, "velocity": (speed_mps, 0, 0), "covariance": ((0,) * 3,) * 3}
    return Fix(tag="tag", t=t, area="main", los=[f"a{n}" for n in range(clear)], nlos=[], **place)


def screened(answers, height_m=None):
    twins, letters = Twins(), {word: letter for letter, word in WORDS.items()}
    results = [twins.screen(each, height_m) for each in answers]
    return "".join(letters[result and getattr(result, "reason", "fix")] for result in results)


def twice_a_second(places, clear):
    return [answer(number / 2, x, clear) for number, x in enumerate(places)]


def test_one_leap_between_fixes_with_a_path_to_spare_shows_a_second_device():
    assert screened(twice_a_second([0, 0, 3, 3, 3], clear=5)) == "xxDDD"


def test_a_known_height_makes_the_fourth_path_a_spare():
    assert screened(twice_a_second([0, 0, 3], clear=4), height_m=1.0) == "xxD"


def test_one_stray_fix_with_no_path_to_spare_only_costs_a_pause():
    assert screened(twice_a_second([0, 0, 3, 0, 0, 0, 0, 0], clear=4)) == "xx-----x"


def test_fixes_with_no_path_to_spare_show_a_second_device_by_leaping_again():
    assert screened(twice_a_second([0, 0, 3, 3, 0, 3], clear=4)) == "xx---D"


def test_a_loose_fix_between_two_devices_does_not_hide_the_leap():
    assert screened([answer(0, 0), replace(answer(0.25, 0.9, clear=4), r95_m=0.4), answer(0.5, 1.8)]) == "xxD"


def test_the_reason_stands_for_unanswered_pings_too_and_ends_within_ten_seconds():
    assert screened(twice_a_second([0, 3, None, *[3] * 13, None], clear=6)) == "x" + "D" * 14 + "x?"


@pytest.mark.parametrize("rate_hz", [0.5, 1, 2, 5])
def test_a_runner_who_turns_to_and_fro_is_one_device(rate_hz):
    times_s, peak_mps, turning = np.arange(0, 20, 1 / rate_hz), 4, 1.5  # which takes 6 m/s2
    run = [answer(t, peak_mps / turning * np.sin(turning * t), 6, peak_mps * np.cos(turning * t)) for t in times_s]
    assert set(screened(run)) == {"x"}


def test_recordings_of_two_devices_with_one_code_give_no_fix_once_the_second_starts():
    both = scenes.walk(seed=1, seconds=12, tags=2, blocked=0, speed_mps=0)
    tag, speakers = both.site.tags["tag-1"], [e for e in both.emissions if e.source in both.site.speakers]
    pings = [Emission(t, "tag-1") for t in np.arange(5, 11, 0.5)]
    pings += [Emission(t, "tag-2") for t in np.arange(8.25, 11, 0.5)]
    site = replace(both.site, tags={"tag-1": tag, "tag-2": tag})
    sound = render(dataclasses.replace(both, site=site, emissions=sorted(speakers + pings)))
    fixes = locate(replace(site, tags={"tag-1": tag}), sound)
    assert len(fixes) >= 5 and fixes[-1].t < 9.5
    assert all(math.dist((fix.x, fix.y, fix.z), both.position("tag-1", 0)) < 0.2 for fix in fixes)
