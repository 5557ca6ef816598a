"""A tag loses its sound, and Bluetooth carries on over a map that the acoustic fixes taught."""

import json
import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from msgspec import structs

from chirpfix.client import Client
from chirpfix.evidence_messages import RadioReading, RadioReport, ScanOrder
from chirpfix.hub.outputs import add_outputs
from chirpfix.hub.radio_maps import radio_map_path
from chirpfix.live_messages import LiveFix
from chirpfix.site import Area, Tag
from chirpfix.site.evidence import BluetoothId
from chirpfix.site.web import Floor
from chirpfix.site.zones import Zone
from chirpfix_tools.demo.office import demo_pockets, demo_scene
from chirpfix_tools.demo.simulated_site import SimulatedSite
from chirpfix_tools.simulator import scenes
from chirpfix_tools.simulator.bluetooth import Airwaves, Pocket
from live import collect

HALL = Zone(corners=[(-5, -5), (13, -5), (13, 11), (-5, 11)])
DESKS = {
    f"desk-{x}-{y}": Zone(corners=[(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)]) for x in range(8) for y in range(6)
}


def sources(fixes):
    return [source for source, _ in groupby(fix.source for fix in fixes)]


def errors_m(scene, fixes):
    return np.array([math.dist((fix.x, fix.y, fix.z), scene.position(fix.tag, fix.t)) for fix in fixes])


def share_inside_r95(scene, fixes):
    return np.mean(errors_m(scene, fixes) <= [fix.r95_m for fix in fixes])


def test_a_tag_goes_silent_is_followed_by_bluetooth_and_comes_back(radio_rig, mosquitto):
    tag = Tag(code=7, lost_after_s=5, bluetooth=BluetoothId(address="C3:00:00:00:00:07"))
    rig = radio_rig(pockets=(Pocket("tag-1", 24, 38),), tags={"tag-1": tag}, zones={"hall": HALL, **DESKS})
    with Client(mosquitto.connection("walk"), acoustic_only=True) as strict:
        rig.run(42)
        assert strict.link.settle() and list(strict.fixes(0)) == rig.by("acoustic")
    rough = rig.by("bluetooth")
    assert sources(rig.fixes) == ["acoustic", "bluetooth", "acoustic"] and len(rough) >= 11
    assert all(0 < gap_s < 2.5 for gap_s in np.diff([fix.t for fix in rig.fixes]))
    assert errors_m(rig.scene, rough).mean() < 1.5 and share_inside_r95(rig.scene, rough) >= 0.9
    assert 1 < np.median([fix.r95_m for fix in rough]) < 4
    assert errors_m(rig.scene, rig.fixes[-3:]).max() < 0.15
    meanwhile = [event for event in rig.events if rough[0].unix_time_s <= event.unix_time_s <= rough[-1].unix_time_s]
    assert not [event for event in meanwhile if event.event != "leave" or event.zone == "hall"]


def test_the_map_outlasts_a_restart_but_not_a_move_of_the_anchors(radio_rig):
    rig = radio_rig(pockets=(Pocket("tag-1", 18, 99),))
    rig.run(18)
    anchors = rig.hub.site.anchors
    shifted = {name: structs.replace(a, position=(a.position[0] - 2, *a.position[1:])) for name, a in anchors.items()}
    rig.restart_hub(anchors=shifted)
    rig.run(4)
    assert not rig.by("bluetooth")
    rig.restart_hub(anchors=anchors)
    rig.run(5)
    assert len(rig.by("bluetooth")) >= 3 and np.median(errors_m(rig.scene, rig.by("bluetooth"))) < 2


def test_a_damaged_map_is_set_aside_and_with_no_map_there_is_no_fix(radio_rig, tmp_path):
    radio_map_path(tmp_path / "site.toml").write_text('{"kind": "rad')
    rig = radio_rig(pockets=(Pocket("tag-1", 0, 99),))
    rig.run(4)
    assert not rig.fixes and (tmp_path / "site.radio.unreadable").read_text() == '{"kind": "rad'


def test_a_weak_tag_is_followed_over_a_map_that_a_strong_one_taught(radio_rig):
    scene = scenes.walk(seconds=40, tags=2, tags_from_s=2, blocked=0)
    rig = radio_rig(scene, (Pocket("tag-2", 9, 99, loss_db=0),), gains_db={"tag-1": 8, "tag-2": -8})
    rig.run(30)
    rough = [fix for fix in rig.by("bluetooth") if fix.t > 20]
    assert {fix.tag for fix in rough} == {"tag-2"} and len(rough) >= 7
    assert errors_m(rig.scene, rough).mean() < 1.5 and np.median([fix.r95_m for fix in rough]) < 4


def test_a_tag_that_pings_seldom_is_not_handed_over_between_pings(radio_rig):
    scene = scenes.walk(seconds=50, tags_from_s=2, blocked=0)
    tag_pings = [ping for ping in scene.emissions if ping.source == "tag-1" and ping.t_s > 14]
    skipped = set(tag_pings) - set(tag_pings[::6])
    rig = radio_rig(replace(scene, emissions=tuple(ping for ping in scene.emissions if ping not in skipped)))
    rig.run(40)
    assert rig.by("bluetooth") and sources([fix for fix in rig.fixes if fix.t > 30]) == ["acoustic"]


@pytest.mark.slow
def test_a_tag_is_followed_onto_another_floor(radio_rig):
    floors = {"west": "low", "east": "high", "store": "high"}
    scene = scenes.two_rooms(seconds=140, blocked=0)
    areas = {name: Area(bounds=area.bounds, floor=floors[name]) for name, area in scene.site.areas.items()}
    rig = radio_rig(scene, (Pocket("tag-1", 90, 140, 0),), areas=areas, floors={"low": Floor(), "high": Floor()})
    rig.run(135)
    placed = [(rig.scene.position("tag-1", fix.t)[0], floors[fix.area]) for fix in rig.by("bluetooth")]
    assert {floor for x, floor in placed if x < 2} == {"low"} and {floor for x, floor in placed if x > 10} == {"high"}


def test_only_anchors_learn_the_identities_and_they_stop_when_no_tag_has_one(radio_rig):
    anchors = scenes.walk(seconds=1).site.anchors
    rig, seen = radio_rig(anchors={**anchors, "a6": structs.replace(anchors["a6"], bluetooth=False)}), {}
    rig.client.subscribe(rig.topics.everything, bytes, lambda got: seen.update({got.topic: got.message}))
    rig.run(2)
    scanning = [f"a{number}" for number in range(1, 6)]
    assert {topic for topic, text in seen.items() if b"C3:00" in text} == set(map(rig.topics.scan, scanning))
    assert {topic for topic in seen if topic.endswith("/radio")} == set(map(rig.topics.radio, scanning))
    rig.restart_hub(tags={"tag-1": Tag(code=7)})
    rig.run(0.5)
    assert [json.loads(seen[rig.topics.scan(anchor)])["tags"] for anchor in scanning] == [{}] * 5
    reports = collect(rig.client, rig.topics.radio("+"), RadioReport)
    rig.run(1)
    assert not reports


def test_a_site_with_no_bluetooth_tag_orders_no_scan(radio_rig):
    rig = radio_rig(tags={"tag-1": Tag(code=7)})
    orders = collect(rig.client, rig.topics.scan("+"), ScanOrder)
    rig.run(1)
    rig.hub.close()
    assert not orders and not radio_map_path(rig.path).exists()


def test_reports_that_are_late_or_of_strangers_are_dropped_and_counted(radio_rig):
    rig = radio_rig(tags={"tag-1": Tag(code=7, bluetooth=BluetoothId(irk="00" * 16))})

    def report(anchor, tag, sent_t, run="first"):
        message = RadioReport(run=run, sent_t=sent_t, readings=[RadioReading(tag, sent_t - 0.1, -70)])
        rig.client.publish(rig.topics.radio(anchor), message)
        rig.run(2)

    report("a1", "tag-1", 500)
    report("a1", "tag-1", 500.2)  # held up on the way
    report("a1", "tag-1", 3, run="after a reboot")
    report("a2", "stranger", 0)
    report("impostor", "tag-1", 0)
    assert [rig.hub.dropped[reason] for reason in ("stale", "unknown_source", "unknown_anchor")] == [1, 1, 1]


@pytest.mark.slow
def test_the_demos_scene_hands_over_with_real_anchors_hearing_sound(mosquitto, tmp_path):
    scene = demo_scene(44, seed=0)
    site = mosquitto.enter_context(SimulatedSite(scene, mosquitto.connection("demo"), tmp_path, lockstep=True))
    site.start()
    site.add_radios(Airwaves(scene, demo_pockets(44)))
    add_outputs(site.hub)
    fixes = collect(site.subscriber, site.subscriber.topics.tag("+", "fix"), LiveFix)
    while site.now_s < 44:
        site.step()
    assert fixes[0].t < 6 and sources(fix for fix in fixes if fix.t > 23)[:3] == ["acoustic", "bluetooth", "acoustic"]
    assert share_inside_r95(scene, [fix for fix in fixes if fix.source == "bluetooth"]) >= 0.9
