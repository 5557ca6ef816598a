"""The real hub on real Mosquitto, on the scene's clock, while things are moved, doubled and edited."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from chirpfix.history import history_path, read_history
from chirpfix.site.outputs import History
from chirpfix.solver.area import AreaSolver
from chirpfix_tools.simulator import Emission, Standing, scenes
from chirpfix_tools.simulator.scoring import WRONG_M
from drilling import error_m

YEAR_S = 365 * 86_400


def walk(seed, **options):
    return scenes.walk(**{"seed": seed, "seconds": 50, "tags_from_s": 1, "blocked": 0.1, **options})


def with_anchor_shifted(scene, anchor, shift):
    speaker = f"{anchor}-speaker"
    carried = dataclasses.replace(scene.sources[speaker], motion=Standing(tuple(scene.position(speaker, 0) + shift)))
    scene = scene.with_microphone(anchor, position=tuple(scene.microphones[anchor].position + np.array(shift)))
    return dataclasses.replace(scene, sources={**scene.sources, speaker: carried})


@pytest.mark.parametrize("years", [5, -50])
def test_the_hubs_date_jumps_by_years_and_the_history_is_kept(start, seed, years):
    scene = walk(seed)
    drill = start(dataclasses.replace(scene, site=replace(scene.site, history=History(enabled=True))))
    drill.run(8)
    drill.date_error_s = years * YEAR_S
    drill.assert_unharmed(back_from_s=8)
    drill.hub.close()
    assert [entry.message for entry in read_history(history_path(drill.path), "fix")] == drill.fixes


@pytest.mark.parametrize("shift", [(0.35, 0.25, -0.1), (1.5, 0.2, -1.0)], ids=["nudged", "carried"])
def test_an_anchor_is_moved(start, seed, shift):
    drill = start(walk(seed))
    drill.network.leave_out(lambda _, at_s: at_s >= 14)
    drill.network.join(with_anchor_shifted(drill.scene, "a1", shift), lambda a, at_s: a if at_s >= 14 else None)
    drill.assert_unharmed(back_from_s=14)
    drill.assert_unharmed(back_from_s=35)
    assert drill.state_of("a1") == "moved"


def test_two_anchors_claim_one_name_and_both_are_left_out_until_one_stops(start, seed):
    drill = start(walk(seed))
    other = drill.scene.with_microphone("a1", position=(2.0, 0.3, 1.5)).with_clock("a1", start_s=7.7, ppm=30)
    drill.network.join(other, lambda a, at_s: replace(a, epoch="other") if a.anchor == "a1" and at_s < 22 else None)
    drill.assert_unharmed(back_from_s=10)
    assert drill.state_of("a1") == "duplicate" and not any("a1" in fix.los for fix in drill.fixes if fix.t > 9)
    drill.assert_unharmed(back_from_s=22)
    assert drill.state_of("a1") == "locked"


def drill_with_one_code(start, both):
    """The second tag pings with the first one's code from 8 to 22 s."""
    drill = start(dataclasses.replace(both, site=replace(both.site, tags={"tag-1": both.site.tags["tag-1"]})))

    def copy_code(arrival, at_s):
        if arrival.source != "tag-2":
            return [(arrival, at_s)]
        return [(replace(arrival, source="tag-1"), at_s)] if 8 < at_s < 22 else []

    drill.network.tamper = copy_code
    drill.run_until(33)
    assert [fix for fix in drill.fixes if min(error_m(both, fix), error_m(both, fix, "tag-2")) > WRONG_M] == []
    assert sum(22 < fix.t < 32 for fix in drill.fixes) >= 4
    return drill


def test_two_tags_have_one_code_and_get_a_reason_in_place_of_fixes_until_one_stops(start, seed):
    both = walk(seed, tags=2)
    slower = [
        Emission(t_s * 1.4, source) if source == "tag-2" else Emission(t_s, source) for t_s, source in both.emissions
    ]
    drill = drill_with_one_code(start, dataclasses.replace(both, emissions=sorted(slower)))
    noticed_s = min(no_fix.t for no_fix in drill.no_fixes if no_fix.reason == "duplicate_code")
    assert noticed_s < 14 and not [fix for fix in drill.fixes if fix.t > noticed_s and error_m(both, fix) > WRONG_M]


def test_two_tags_with_one_code_that_ping_in_step_give_no_place_where_neither_is(start, seed):
    """While their pings overlap only the earlier is heard, and nothing shows whose it is."""
    drill_with_one_code(start, walk(seed, tags=2))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[tags.tag-1]", "[tags.spare]\ncode = 99\n[tags.tag-1]"),
        ("[tags.tag-1]", "[tags.tag-1]\nlevel_db = -12"),
        ("[anchors.a1]", '[anchors.far]\narea = "annex"\n[anchors.a1]\nled_pin = 24'),
        ("[tags.tag-1]", "[tags.tag-1]\nheight = {height}"),
    ],
    ids=["a tag", "a level", "another area", "a height"],
)
def test_an_edit_that_leaves_the_anchors_and_speakers_alone_costs_no_fix(start, old, new):
    drill = start(walk(1, blocked=0, speed_mps=0))
    drill.run(8)
    before = drill.hub.site
    drill.path.write_text(drill.path.read_text().replace(old, new.format(height=drill.scene.position("tag-1", 0)[2])))
    drill.run(4)
    assert drill.hub.site != before and not [no_fix for no_fix in drill.no_fixes if no_fix.t > 7]
    assert np.diff([fix.t for fix in drill.fixes if fix.t > 7]).max() < 0.6 and drill.fixes[-1].t > 11


def test_a_new_position_restarts_that_areas_solver_alone(start):
    drill = start(scenes.building(areas=2, seconds=30, tags=2, rate_hz=2, tags_from_s=1, blocked=0))
    drill.run(8)
    x = drill.scene.site.anchors["r1-a1"].position[0]
    drill.path.write_text(drill.path.read_text().replace(f"[{x},", f"[{x + 0.001},", 1))
    drill.assert_unharmed(back_from_s=8)
    assert {no_fix.area for no_fix in drill.no_fixes if no_fix.t > 8} == {"room-1"}


def test_a_tag_is_removed_while_its_ping_is_being_gathered(start):
    drill = start(walk(1, tags=2, blocked=0.4))
    drill.run(6)
    drill.path.write_text(drill.path.read_text().partition("[tags.tag-2]")[0])
    drill.run(4)
    assert {fix.tag for fix in drill.fixes if fix.t > 8} == {"tag-1"} and "error_in_solver" not in drill.hub.drops()


def test_a_solver_that_fails_starts_afresh_and_the_hub_carries_on(start, monkeypatch):
    drill = start(walk(1))
    drill.run(6)
    with monkeypatch.context() as patch:
        patch.setattr(AreaSolver, "_answer", lambda *_: 1 / 0)
        drill.run(1)
    drill.run(10)
    assert drill.hub.drops()["error_in_solver"] and sum(fix.t > 7 for fix in drill.fixes) >= 4


def test_a_lost_clock_does_not_widen_the_fixes_of_a_track_that_it_once_fed(start):
    drill = start(walk(1, blocked=0))
    drill.network.tamper = lambda a, at_s: [(replace(a, epoch=str(at_s)) if a.anchor == "a1" and at_s > 9 else a, at_s)]
    drill.run_until(20)
    assert sum(10 < fix.t < 19 and fix.r95_m < 0.25 for fix in drill.fixes) >= 15
