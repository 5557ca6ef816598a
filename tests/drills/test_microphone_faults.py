"""The real anchors and hub on real Mosquitto, with simulated sound."""

import numpy as np
import pytest

from chirpfix.anchor.audio import Block
from chirpfix.live_messages import LiveFix
from chirpfix.messages import Arrival
from chirpfix_tools.demo.simulated_site import STEP_S, SimulatedDevices, SimulatedSite
from chirpfix_tools.simulator import scenes
from drilling import assert_unharmed
from live import collect


@pytest.fixture
def site(mosquitto, tmp_path, request):
    scene = scenes.walk(seed=getattr(request, "param", 1), seconds=30, tags_from_s=1, blocked=0).on_request()
    site = mosquitto.enter_context(SimulatedSite(scene, mosquitto.connection("walk"), tmp_path, lockstep=True))
    site.start()
    site.fixes = collect(site.subscriber, site.subscriber.topics.tag("+", "fix"), LiveFix)
    return site


def run(site, seconds):
    for _ in range(round(seconds / STEP_S)):
        site.step()


@pytest.mark.slow
@pytest.mark.parametrize("site", [1, 2, 3], indirect=True)
@pytest.mark.parametrize(("gain", "complaint"), [(0, "no signal"), (3000, "clips")], ids=["silent", "clipping"])
def test_a_microphone_fails_and_says_so_and_is_used_again_once_it_works(site, monkeypatch, gain, complaint):
    run(site, 6)
    read, faulty = SimulatedDevices.read, site._devices["a3"]

    def spoil(devices):
        block = read(devices)
        return Block(np.clip(gain * block.samples, -1, 1), block.rate) if block and devices is faulty else block

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedDevices, "read", spoil)
        run(site, 10)
    assert complaint in site.anchors["a3"].problem
    assert_unharmed(site.scene, site.fixes, back_from_s=6)
    run(site, 10)
    assert_unharmed(site.scene, site.fixes, back_from_s=16)
    assert site.anchors["a3"].state == "locked" and any("a3" in fix.los for fix in site.fixes if fix.t > 16)


def test_adding_a_tag_keeps_every_anchors_epoch_and_lock(site):
    heard = collect(site.subscriber, site.subscriber.topics.anchor("+", "arrival"), Arrival)
    run(site, 5)
    site.hub.site_file.save(site.hub.site_file.path.read_text() + "\n[tags.new]\ncode = 90\n")
    run(site, 4)
    assert all("new" in anchor.site.tags and anchor.state == "locked" for anchor in site.anchors.values())
    assert len({(arrival.anchor, arrival.epoch) for arrival in heard}) == len(site.anchors)
    assert_unharmed(site.scene, site.fixes, back_from_s=6)
