"""Zones and lost tags."""

import numpy as np
import pytest
from matplotlib.path import Path
from msgspec.structs import replace
from scipy.stats import norm

from chirpfix.errors import ChirpfixError
from chirpfix.events import Presence, TagEvent
from chirpfix.hub.presence import Outline, Whereabouts
from chirpfix.site import Tag, parse_site
from chirpfix.site.zones import Zone
from live import collect

ROOM = Zone(corners=[(0, 0), (4, 0), (4, 4), (0, 4)])
R95_SIGMAS = 2.4477  # of a round Gaussian


def states(fixes, zone=ROOM, floor=None):
    """Whether the tag is in the zone after each (x, y, r95_m), at two fixes a second."""
    tag, outlines, inside = Whereabouts(), {"zone": Outline(zone)}, []
    for number, fix in enumerate(fixes):
        tag.move(outlines, floor, *fix, t=number / 2)
        inside.append("zone" in tag.zones)
    return inside


def told(events):
    return [(event.event, event.zone, event.cause) for event in events]


def test_a_concave_zone_holds_the_same_points_as_matplotlibs_polygon():
    corners = [(0, 0), (5, 0), (5, 2), (2, 1), (2, 5), (0, 4)]
    points, outline = np.random.default_rng(0).uniform(-1, 6, (500, 2)), Outline(Zone(corners=corners))
    assert [outline.depth_m(*point) > 0 for point in points] == Path(corners).contains_points(points).tolist()


@pytest.mark.parametrize("depth_m", [-0.3, -0.1, 0, 0.1, 0.3])
def test_the_share_beside_a_straight_edge_is_the_normal_distributions(depth_m):
    assert Outline(ROOM).share(depth_m, 2, 0.5) == pytest.approx(norm.cdf(depth_m / 0.5 * R95_SIGMAS), abs=0.05)


@pytest.mark.parametrize("r95_m", [0.03, 0.1, 0.4, 1.5])
def test_a_tag_that_stands_on_an_edge_for_ten_minutes_does_not_flicker(r95_m):
    xs = np.random.default_rng(1).normal(0, r95_m / R95_SIGMAS, 1200)
    assert np.diff(xs > 0).sum() > 500
    assert np.diff(states((x, 2, r95_m) for x in xs)).sum() <= 3


def test_one_stray_fix_neither_enters_nor_leaves():
    inside, outside = (2, 2, 0.05), (9, 9, 0.05)
    assert not any(states([outside, inside, outside, inside, outside]))
    assert states([inside, inside, outside, inside, outside, outside]) == [False, True, True, True, True, False]


def test_a_vague_fix_enters_a_hall_but_not_a_room():
    hall = Zone(corners=[(-8, -8), (12, -8), (12, 12), (-8, 12)])
    assert states([(2, 2, 6)] * 5, hall)[-1] and not any(states([(2, 2, 6)] * 5))


def test_vague_fixes_keep_a_tag_at_its_desk_for_half_a_minute_and_no_longer():
    desk = Zone(corners=[(0, 0), (1, 0), (1, 1), (0, 1)])
    inside = states([(0.5, 0.5, 0.05)] * 2 + [(3, 2, 5)] * 70, desk)
    assert all(inside[1:60]) and not inside[-1]


def test_a_zone_holds_only_on_its_own_floor():
    upstairs, fixes = replace(ROOM, floor="first"), [(2, 2, 0.05)] * 2
    assert states(fixes, upstairs, "first")[-1] and states(fixes, ROOM, "ground")[-1]
    assert not states(fixes, upstairs, "ground")[-1]


@pytest.mark.parametrize(
    ("corners", "problem"),
    [
        ("[[0, 0], [2, 0], [0, 2], [2, 2]]", "edges cross"),
        ("[[0, 0], [1, 1], [2, 2]]", "almost nothing"),
        ("[[0, 0], [1, nan], [2, 0]]", "corners"),
    ],
)
def test_a_zone_with_no_inside_is_refused_by_name(corners, problem):
    with pytest.raises(ChirpfixError, match=f"zones.desk.*{problem}"):
        parse_site(f"[zones.desk]\ncorners = {corners}")


def test_a_walk_across_two_zones_and_then_silence_gives_each_event_once(rig_with):
    rig = rig_with(seconds=14)
    events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    rig.run(14.5)
    rig.wait(25)
    assert told(events)[:2] == [("found", None, None), ("enter", "east", None)]
    assert sorted(told(events)[2:]) == [("enter", "west", None), ("leave", "east", "moved")]
    for event in events[2:]:
        assert 2.7 < rig.scene.position("tag-1", event.unix_time_s - 1_800_000_000)[0] < 4
    rig.wait(6)
    rig.wait(60)
    assert told(events)[4:] == [("leave", "west", "lost"), ("lost", None, None)]


def test_a_late_subscriber_learns_the_zones_smallest_first_and_who_is_lost(rig_with, mosquitto):
    rig = rig_with(place=(2, 2), zones={"room": ROOM, "desk": Zone(corners=[(1, 1), (3, 1), (3, 3), (1, 3)])})
    rig.edit(tags={**rig.hub.site.tags, "spare": Tag(code=99, lost_after_s=3)})
    rig.run(6)
    late = mosquitto.link("walk")
    presence = collect(late, rig.topics.tag("+", "presence"), Presence)
    late.deliver()
    assert {(p.tag, p.lost, *p.zones) for p in presence} == {("tag-1", False, "desk", "room"), ("spare", True)}


def test_a_restart_of_the_hub_repeats_no_event(rig_with, mosquitto):
    rig = rig_with(place=(2, 2), seconds=20)
    events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    rig.run(7)
    rig.restart_hub(mosquitto)
    fixes = collect(rig.client, rig.topics.tag("+", "fix"), bytes)
    rig.run(11)
    assert len(fixes) > 3 and told(events) == [("found", None, None), ("enter", "west", None)]


def test_deleting_a_zone_leaves_it_and_deleting_a_tag_clears_its_presence(rig_with, mosquitto):
    rig = rig_with(place=(2, 2))
    events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    rig.run(7)
    rig.edit(zones={})
    assert told(events)[-1] == ("leave", "west", "deleted")
    rig.edit(tags={})
    late = mosquitto.link("walk")
    presence = collect(late, rig.topics.tag("+", "presence"), Presence)
    late.deliver()
    assert not presence and not any(reason.startswith("error") for reason in rig.hub.drops())
