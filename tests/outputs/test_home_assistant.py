"""What Home Assistant is told, and how often."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from chirpfix.hub.discovery import devices
from chirpfix.live_messages import AnchorStatus, Online
from chirpfix.site import Site, Tag
from chirpfix.site.outputs import HomeAssistant
from live import collect, eventually, process

ON = HomeAssistant(enabled=True)


def retained(mosquitto, topic_filter):
    link, found = mosquitto.link("walk"), {}
    link.subscribe(topic_filter, bytes, lambda got: found.update({got.topic: json.loads(got.message)}))
    link.settle()
    link.deliver()
    return found


def announced(mosquitto):
    return {config["device"]["name"] for config in retained(mosquitto, "+/device/#").values()}


def test_nothing_is_announced_unless_asked_for(rig_with, mosquitto):
    rig_with().run(6)
    assert not announced(mosquitto) and not retained(mosquitto, "chirpfix/walk/home-assistant/#")


def test_every_name_gets_a_topic_of_its_own_that_home_assistant_accepts():
    names = ["a.b", "a_b", "a-b", "a_2e_b", "Zoë", "Zoé", "鍵"]
    site = Site(name="my.häus", tags={name: Tag(code=code) for code, name in enumerate(names, 1)})
    assert len(devices(site)) == len(names) + 1
    assert all(re.fullmatch(r"homeassistant/device/[\w-]+/[\w-]+/config", t, re.ASCII) for t in devices(site))


def test_what_is_deleted_is_removed_even_if_the_hub_was_down(rig_with, mosquitto):
    rig = rig_with(home_assistant=ON, place=(2, 2))
    tags = rig.hub.site.tags
    rig.edit(tags={**tags, "spare": Tag(code=99)})
    assert announced(mosquitto) == {"walk", "tag-1", "spare", *rig.hub.site.anchors}
    rig.edit(tags=tags)
    rig.run(5)
    assert "spare" not in announced(mosquitto) and retained(mosquitto, "chirpfix/walk/home-assistant/tag/+")
    rig.restart_hub(mosquitto, tags={})
    rig.run(0.2)
    assert announced(mosquitto) == {"walk", *rig.hub.site.anchors}
    rig.wait(6)
    assert not retained(mosquitto, "chirpfix/walk/home-assistant/tag/+")
    rig.restart_hub(mosquitto, home_assistant=HomeAssistant())
    rig.run(0.2)
    assert not announced(mosquitto)


def test_it_announces_again_when_home_assistant_or_the_broker_restarts(rig_with, mosquitto):
    rig = rig_with(home_assistant=ON)
    configs = collect(rig.client, "homeassistant/device/#", bytes)
    rig.run(0.2)
    configs.clear()
    rig.client.publish("homeassistant/status", b"online")
    rig.run(0.2)
    assert len(configs) == 8
    mosquitto.kill()
    mosquitto.start()
    eventually(lambda: len(announced(mosquitto)) == 8)


def test_a_still_tag_is_recorded_once(rig_with):
    rig = rig_with(home_assistant=HomeAssistant(enabled=True, position_every_s=1), place=(2, 2))
    rig.run(8)
    states = collect(rig.client, rig.topics.home_assistant("tag", "tag-1"), dict)
    rig.run(7)
    (state,) = states
    assert (state["x"], state["y"]) == pytest.approx((2, 2), abs=0.1) and state["zone"] == "west"


def test_a_walkers_position_is_rationed_but_its_zone_is_not(rig_with):
    rig = rig_with(home_assistant=ON, seconds=17)
    states = collect(rig.client, rig.topics.home_assistant("tag", "tag-1"), dict)
    rig.run(13)
    assert len({state["x"] for state in states} - {None}) == 1 and states[-1]["zone"] == "west"
    rig.run(4)
    assert len({state["x"] for state in states} - {None}) == 2
    rig.wait(40)
    assert (states[-1]["zone"], states[-1]["x"]) == ("no fix", None)


def test_an_anchors_fault_goes_at_once_and_its_temperature_seldom(rig_with):
    rig = rig_with(home_assistant=ON)
    states = collect(rig.client, rig.topics.home_assistant("anchor", "a1"), dict)
    for state, temperature_c in [("locked", 40), ("locked", 45), ("locked", 50), ("fault", 55)]:
        status = AnchorStatus(software="1", state=state, temperature_c=temperature_c)
        rig.client.publish(rig.topics.anchor("a1", "status"), status)
        rig.run(0.1)
    assert [(state["state"], state["temperature_c"]) for state in states] == [("locked", 40), ("fault", 55)]


@pytest.mark.slow
def test_the_real_home_assistant_shows_the_site_and_works_the_mute_switch(rig_with, mosquitto, tmp_path):
    if not (python := os.environ.get("HOME_ASSISTANT_PYTHON")):
        pytest.skip("set HOME_ASSISTANT_PYTHON to a Python that has the homeassistant package")
    rig = rig_with(home_assistant=ON, place=(2, 2))
    rig.edit(tags={**rig.hub.site.tags, "Zoë.2": Tag(code=99, lost_after_s=3)})
    rig.client.publish(rig.topics.anchor("a1", "online"), Online(online=True), retain=True)
    status = AnchorStatus(software="1", state="fault", problem='check "the wire"', temperature_c=48.2)
    rig.client.publish(rig.topics.anchor("a1", "status"), status)
    rig.run(7)
    (tmp_path / "configuration.yaml").touch()
    script, port = Path(__file__).with_name("real_home_assistant.py"), mosquitto.url.rpartition(":")[2]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with process(python, script, tmp_path, port, **pipes) as home:

        def ask(line="states"):
            print(line, file=home.stdin, flush=True)
            return json.loads(home.stdout.readline())

        def until(entity, state):
            eventually(lambda: ask()["states"].get(entity) == state, lambda: rig.run(0.05, network=False))

        until("sensor.tag_1_zone", "west")
        until("sensor.zoe_2_zone", "no fix")
        until("sensor.a1_cpu_temperature", "48")
        until("switch.walk_mute", "off")
        seen = ask()
        states, attributes = seen["states"], seen["attributes"]
        assert len(states) == sum(len(config["components"]) for config in devices(rig.hub.site).values())
        assert float(states["sensor.tag_1_x"]) == pytest.approx(2, abs=0.1) and states["sensor.zoe_2_x"] == "unknown"
        assert (states["device_tracker.tag_1"], states["device_tracker.zoe_2"]) == ("home", "not_home")
        assert (states["binary_sensor.a1_connected"], states["sensor.a2_state"]) == ("on", "unavailable")
        assert attributes["binary_sensor.a1_problem"]["problem"] == status.problem
        assert attributes["sensor.tag_1_zone"]["zones"] == ["west"]
        ask("turn_on switch.walk_mute")
        until("switch.walk_mute", "on")
        assert rig.hub.silence.muted
        rig.edit(tags={"tag-1": rig.hub.site.tags["tag-1"]})
        until("sensor.zoe_2_zone", None)
        rig.hub.link.__exit__()
        eventually(lambda: ask()["states"]["sensor.tag_1_zone"] == "unavailable")
        assert ask()["complaints"] == []
