"""The radio map, and what is published from it, under edits, stalls, a full disk and one bad anchor."""

import math

import numpy as np
import pytest

from chirpfix import stored
from chirpfix.ble.teaching import USUAL_AT_1_M_DBM, Lesson, Reading, Teacher
from chirpfix.errors import ChirpfixError
from chirpfix.hub.radio_maps import RadioMaps
from chirpfix.messages import Fix
from chirpfix.site import Anchor, Area, Site
from chirpfix_tools.simulator.bluetooth import Pocket

STATIONS = {"a": (0, 0, 2), "b": (6, 0, 2), "c": (0, 6, 2), "d": (6, 6, 2)}
ANCHORS = {name: Anchor(position=position) for name, position in STATIONS.items()}
PLACE = (2, 3, 1)


def level_dbm(place, station):
    return USUAL_AT_1_M_DBM - 20 * math.log10(math.dist(place, STATIONS[station]))


def taught(path):
    maps = RadioMaps(path)
    maps.use(Site(anchors=ANCHORS))
    for place in [(x, y, 1) for x in range(4) for y in range(4)]:
        for station in STATIONS:
            maps.learn(Lesson("main", place, station, level_dbm(place, station)))
    return maps


def floors_after_a_restart(path, site):
    maps = RadioMaps(path)
    maps.use(site)
    maps.tick(0)
    maps.wait()
    maps.close()
    return list(maps.maps)


def test_the_map_outlasts_giving_its_floor_a_name(tmp_path):
    taught(tmp_path / "map").close()
    site = Site(anchors=ANCHORS, areas={"main": Area(floor="ground")})
    assert floors_after_a_restart(tmp_path / "map", site) == ["ground"]


def test_a_map_that_met_a_full_disk_is_saved_once_there_is_room(tmp_path, monkeypatch):
    def full(*_):
        raise ChirpfixError("no space")

    maps = taught(tmp_path / "map")
    with monkeypatch.context() as patched:
        patched.setattr(stored, "save", full)
        maps.tick(0)
        maps.wait()
    maps.close()
    assert floors_after_a_restart(tmp_path / "map", Site(anchors=ANCHORS)) == [""]


@pytest.mark.parametrize("wild_dbm", [-1, -120])
def test_an_anchor_that_floods_wild_readings_does_not_spoil_what_the_others_teach(wild_dbm):
    teacher, lessons, rng = Teacher(), [], np.random.default_rng(0)
    still = {"area": "main", "velocity": (0, 0, 0), "covariance": (), "los": list(STATIONS), "nlos": []}
    for t_s in np.arange(0, 20, 0.1):
        teacher.add_fix(Fix(tag="tag", t=t_s - 1.5, x=2, y=3, z=1, r95_m=0.05, **still))
        for station in "abc":
            teacher.add_reading(Reading(t_s, station, level_dbm(PLACE, station) + 7 + rng.normal(0, 4)))
        for _ in range(20):
            teacher.add_reading(Reading(t_s, "d", wild_dbm))
        lessons += teacher.lessons(t_s, STATIONS)
    assert teacher.gain_db == pytest.approx(7, abs=1)
    errors_db = [lesson.rssi_dbm - level_dbm(PLACE, lesson.station) for lesson in lessons]
    assert len(errors_db) > 400 and np.abs(errors_db).max() < 20


def test_readings_from_before_a_stall_give_no_fix_after_it(radio_rig):
    rig = radio_rig(pockets=(Pocket("tag-1", 14, 99),))
    rig.run(18)
    assert rig.by("bluetooth")
    rig.now_s += 8
    rig.run(3)
    assert max(fix.age_s for fix in rig.fixes) < 5 and rig.fixes[-1].t > 26
