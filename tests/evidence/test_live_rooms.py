"""A device publishes magnetometer samples, and the hub names its room."""

import os

import numpy as np
import pytest

from chirpfix.evidence_messages import RoomAnswer
from chirpfix.magnetic.classifier import RoomClassifier, Walk
from chirpfix.magnetic.walk import even_trace
from chirpfix.site import Tag
from chirpfix.site.evidence import BluetoothId
from chirpfix.site.zones import Zone
from chirpfix_tools.simulator.bluetooth import Pocket
from live import collect
from magnetic.test_magnetic import ROOMS, corridor_walk

KITCHEN = {"k": Zone(corners=[(10, 0), (22, 0), (22, 2), (10, 2)], label="Kitchen")}
PHONE = {"tag-1": Tag(code=7, magnetometer=True)}
SILENT = (Pocket("tag-1", 0, 99),)


@pytest.fixture
def model(tmp_path):
    rows = [(room, corridor_walk(number, seed)) for number, room in enumerate(ROOMS) for seed in range(3)]
    classifier = RoomClassifier([Walk(room, even_trace(row[:, 0], row[:, 1:])) for room, row in rows], "route")
    classifier.save(tmp_path / "rooms.json")


def walk_along(rig, corridor, tag="tag-1"):
    """Publishes as a device would, with no chirpfix code, and gives the hub's answers."""
    answers = collect(rig.client, rig.topics.room("+"), RoomAnswer)
    for second in np.split(corridor_walk(corridor, 7), 12):
        rig.client.publish(rig.topics.magnetometer(tag), {"samples": second.tolist()})
        rig.run(1)
    return list(answers)


def test_a_silent_tag_gets_its_room_and_a_fix_that_covers_the_zone(radio_rig, model):
    rig = radio_rig(pockets=SILENT, tags=PHONE, zones=KITCHEN)
    assert [answer.room for answer in walk_along(rig, ROOMS.index("kitchen"))] == ["kitchen"] * 4
    assert len(rig.fixes) >= 2
    for fix in rig.fixes:
        assert (fix.source, fix.room, fix.x, fix.y) == ("magnetic", "k", 16, 1) and fix.r95_m > np.hypot(6, 1)
    assert [(event.event, event.zone) for event in rig.events] == [("found", None), ("enter", "k")]


@pytest.mark.parametrize(("corridor", "room"), [(9, None), (ROOMS.index("lab"), "lab")])
def test_an_unknown_room_or_one_with_no_zone_gives_no_fix(radio_rig, model, corridor, room):
    rig = radio_rig(pockets=SILENT, tags=PHONE, zones=KITCHEN)
    assert walk_along(rig, corridor)[-1].room == room and not rig.fixes


def test_sound_and_then_bluetooth_come_before_a_room(radio_rig, model):
    tags = {"tag-1": Tag(code=7, magnetometer=True, bluetooth=BluetoothId(address="C3:00:00:00:00:07"))}
    rig = radio_rig(pockets=(Pocket("tag-1", 20, 99, loss_db=0),), tags=tags, zones=KITCHEN)
    assert walk_along(rig, 1)[-1].room == "kitchen"
    rig.run(8)
    assert walk_along(rig, 1)[-1].room == "kitchen"
    assert rig.by("bluetooth") and not rig.by("magnetic")


def test_bad_samples_are_counted_and_a_model_that_comes_later_is_taken_up(radio_rig, request, caplog):
    rig = radio_rig(pockets=SILENT, tags={**PHONE, "badge": Tag(code=8)})
    assert not walk_along(rig, 1) and caplog.text.count("chirpfix magnetic train") == 1
    request.getfixturevalue("model")
    rig.client.publish(rig.topics.magnetometer("badge"), {"samples": [[0, 1, 2, 3]]})
    for samples in ([[0, 0, 0, 0], [0, 1e300, 0, 0]], [[0, 1, 2]], [[0, 1, 2, 3]] * 501):
        rig.client.publish(rig.topics.magnetometer("tag-1"), {"samples": samples})
    assert walk_along(rig, 1)[-1].room == "kitchen"
    counts = [rig.hub.drops()[key] for key in ("no_magnetic_model", "unknown_source", "impossible_sample", "malformed")]
    assert counts == [12, 1, 2, 2]


def test_samples_that_a_device_queued_while_offline_name_no_room(radio_rig, model):
    rig = radio_rig(pockets=SILENT, tags=PHONE, zones=KITCHEN)
    answers, topic = collect(rig.client, rig.topics.room("+"), RoomAnswer), rig.topics.magnetometer("tag-1")
    for number, second in enumerate(np.split(corridor_walk(1, 7), 12)):
        rig.now_s += 600 * (number == 4)
        rig.client.publish(topic, {"samples": second.tolist()})
        rig.run(1 if number < 4 else 0.1)
    assert not answers and not rig.fixes and rig.hub.drops()["stale"]
    assert walk_along(rig, 1)[-1].room == "kitchen"


def test_a_device_that_floods_is_matched_no_more_often_than_a_walker(radio_rig, model):
    rig = radio_rig(pockets=SILENT, tags=PHONE)
    answers = collect(rig.client, rig.topics.room("+"), RoomAnswer)
    for _ in range(50):
        rig.client.publish(rig.topics.magnetometer("tag-1"), {"samples": corridor_walk(1, 7).tolist()})
    rig.run(0.3)
    assert len(answers) == 1 and rig.hub.drops()["flooding"] == 49


def test_a_model_is_taken_up_although_its_date_is_that_of_the_unusable_one(radio_rig, model, tmp_path):
    rig, path = radio_rig(pockets=SILENT, tags=PHONE), tmp_path / "rooms.json"
    good = path.read_bytes()
    path.write_text("{")
    os.utime(path, (0, 0))
    rig.client.publish(rig.topics.magnetometer("tag-1"), {"samples": [[0, 1, 2, 3]]})
    rig.run(0.3)
    path.write_bytes(good)
    os.utime(path, (0, 0))  # as after "chmod", or a copy that keeps the date
    assert walk_along(rig, 1)[-1].room == "kitchen"


def test_a_full_queue_drops_its_oldest_samples(radio_rig, model, monkeypatch):
    monkeypatch.setattr("chirpfix.hub.magnetic.MOST_WAITING", 1)
    rig = radio_rig(pockets=SILENT, tags={**PHONE, "badge": Tag(code=8, magnetometer=True)})
    answers = collect(rig.client, rig.topics.room("+"), RoomAnswer)
    for tag in ("tag-1", "badge"):
        rig.client.publish(rig.topics.magnetometer(tag), {"samples": corridor_walk(1, 7).tolist()})
    rig.run(0.3)
    assert [answer.tag for answer in answers] == ["badge"] and rig.hub.drops()["overloaded"] == 1
