"""What a hub meets in a month with nobody watching: leftovers on the broker, edits, and a disk that fills."""

import shutil

import pytest

from chirpfix.events import Presence, TagEvent
from chirpfix.history import history_path, read_history
from chirpfix.link import Link
from chirpfix.live_messages import AnchorStatus, Online
from chirpfix.messages import AreaStatus
from chirpfix.site import Anchor, Area
from chirpfix.site.outputs import History, HomeAssistant
from chirpfix.site.web import Floor
from chirpfix.site.zones import Zone
from live import collect

ROOM = [(0, 0), (4, 0), (4, 4), (0, 4)]
DESK = [(1, 1), (3, 1), (3, 3), (1, 3)]


def kept(mosquitto, topic_filter, kind):
    messages = collect(late := mosquitto.link("walk"), topic_filter, kind)
    late.deliver()
    return messages


def test_the_farewell_of_an_earlier_hub_does_not_leave_this_one_offline(rig_with, mosquitto):
    rig = rig_with()
    with Link(mosquitto.connection("walk"), rig.topics.hub("online")) as earlier:
        earlier.require_connection()
    rig.run(0.2)
    assert kept(mosquitto, rig.topics.hub("online"), Online) == [Online(online=True)]


@pytest.mark.parametrize("while_down", [False, True])
def test_a_deleted_area_leaves_no_status_on_the_broker(rig_with, mosquitto, while_down):
    rig = rig_with()
    anchors = rig.hub.site.anchors
    rig.edit(anchors={**anchors, "far": Anchor(area="shed")})
    rig.run(0.6)
    assert {status.area for status in kept(mosquitto, rig.topics.area("+", "status"), AreaStatus)} == {"main", "shed"}
    rig.restart_hub(mosquitto, anchors=anchors) if while_down else rig.edit(anchors=anchors)
    rig.run(0.2)
    assert [status.area for status in kept(mosquitto, rig.topics.area("+", "status"), AreaStatus)] == ["main"]


def test_a_zone_holds_on_the_floor_where_the_map_shows_an_area_that_names_none(rig_with):
    zones = {floor: Zone(corners=ROOM, floor=floor) for floor in ("ground", "attic")}
    rig = rig_with(place=(2, 2), zones=zones, floors={"ground": Floor(), "attic": Floor()})
    events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    rig.run(7)
    assert [event.zone for event in events if event.event == "enter"] == ["ground"]


def test_a_zone_on_a_floor_with_no_anchors_is_named_in_the_log(rig_with, caplog):
    zones = {"desk": Zone(corners=DESK, floor="Grund"), "room": Zone(corners=ROOM, floor="ground")}
    rig_with(zones=zones, areas={"main": Area(floor="ground")})
    assert "zones.desk.floor" in caplog.text and 'Did you mean "ground"' in caplog.text and "room" not in caplog.text


def test_a_zone_that_is_redrawn_smaller_comes_first(rig_with):
    rig = rig_with(place=(2, 2), zones={"a": Zone(corners=DESK), "b": Zone(corners=ROOM)})
    presence = collect(rig.client, rig.topics.tag("+", "presence"), Presence)
    rig.run(7)
    rig.edit(zones={"a": Zone(corners=ROOM), "b": Zone(corners=DESK)})
    assert [each.zones for each in presence[-2:]] == [["a", "b"], ["b", "a"]]


def test_an_anchor_whose_state_flaps_does_not_flood_home_assistants_recorder(rig_with):
    rig = rig_with(home_assistant=HomeAssistant(enabled=True))
    states, topic = (
        collect(rig.client, rig.topics.home_assistant("anchor", "a1"), dict),
        rig.topics.anchor("a1", "status"),
    )
    for number in range(100):
        rig.client.publish(topic, AnchorStatus(software="1", state="fault", problem=f"number {number}"))
    rig.run(0.1)
    assert 2 <= len(states) <= 10
    rig.wait(60)
    rig.client.publish(topic, AnchorStatus(software="1", state="locked"))
    rig.run(0.1)
    assert states[-1]["state"] == "locked"


def test_the_history_leaves_the_last_of_the_disk_free_and_goes_on_expiring(rig_with, mosquitto, monkeypatch, caplog):
    rig = rig_with(history=History(enabled=True, most_days=1))
    rig.run(2)
    rig.restart_hub(mosquitto)
    before = len(list(read_history(history_path(rig.path), "arrival")))
    nearly_full = shutil.disk_usage(rig.path)._replace(free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    rig.run(2)
    rig.restart_hub(mosquitto)
    assert len(list(read_history(history_path(rig.path), "arrival"))) == before > 0 and "nearly full" in caplog.text
    rig.wait(86_400 + 10)
    rig.hub.close()
    assert not list(read_history(history_path(rig.path), "arrival"))
