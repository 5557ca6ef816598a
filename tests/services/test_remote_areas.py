"""When the hub leaves an area to another process, and when it takes it back."""

import pytest
from msgspec.structs import replace

from chirpfix.hub.area_service import AreaService
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.live_messages import AreaResult, LiveFix, Online
from chirpfix_tools.simulator import scenes
from live import HubRig, collect

HERE = Online(online=True)


@pytest.fixture
def rig(mosquitto, tmp_path):
    rig = HubRig(mosquitto, scenes.walk(seconds=24, blocked=0, tags_from_s=0), tmp_path)
    rig.STEP_S, rig.fixes = 0.1, collect(rig.client, rig.topics.tag("+", "fix"), LiveFix)
    return rig


def test_a_claim_that_only_the_broker_remembers_costs_under_ten_seconds(rig, mosquitto):
    rig.client.publish(rig.topics.area("main", "online"), HERE, retain=True)
    rig.client.settle()
    rig.hub = Hub(SiteFile(rig.path, "walk"), mosquitto.link("walk", clock=lambda: rig.now_s))
    rig.run(10)
    assert rig.fixes


def test_a_process_that_cannot_read_an_edit_hands_its_area_back(rig, mosquitto):
    area = AreaService("main", mosquitto.link("walk", clock=lambda: rig.now_s))
    claims = collect(rig.client, rig.topics.area("main", "online"), Online)

    def step():
        area.link.settle()
        area.step()
        area.link.settle()

    rig.run(0.3, each_step=step)
    assert claims[-1].online
    rig.client.publish(rig.topics.layout, {"site": {"from_a_later_version": 1}}, retain=True)
    rig.run(0.3, each_step=step)
    assert not claims[-1].online and "same version" in area.summary
    claims.clear()
    rig.now_s += 10
    rig.run(0.2, each_step=step, network=False)
    assert claims == []  # each would take the area from a namesake that can solve it


def test_results_that_were_held_up_until_the_hub_gave_their_process_up_are_still_old(rig):
    rig.run(6)
    template = rig.fixes[-1]

    def send(sent_s, x):
        rig.client.publish(rig.topics.area("main", "online"), HERE)
        fix = replace(template, t=sent_s - 0.4, x=x)
        rig.client.publish(rig.topics.area("main", "result"), AreaResult(sent_s=sent_s, fix=fix))
        rig.run(0.1, network=False)

    def pause(seconds):
        rig.now_s += seconds
        rig.run(0.1, network=False)

    pause(4)
    rig.fixes.clear()
    send(5000, x=1)
    pause(11)
    send(5003, x=2)
    pause(4)
    send(7, x=3)  # its machine has started again
    assert [fix.x for fix in rig.fixes] == [1, 3]
