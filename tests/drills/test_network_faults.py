"""The real hub on real Mosquitto, on the scene's clock, while the broker and the network misbehave."""

import random
import time

import pytest
from msgspec.structs import replace

from chirpfix_tools.simulator import scenes
from live import eventually


@pytest.fixture
def drill(start, seed):
    drill = start(scenes.walk(seed=seed, seconds=90, tags_from_s=1, blocked=0.1))
    drill.run(8)
    assert drill.fixes
    return drill


def test_the_broker_is_killed_and_restarted(drill):
    drill.mosquitto.kill()
    eventually(lambda: drill.client.problem and drill.hub.link.problem)
    drill.run(7)
    drill.mosquitto.start()
    eventually(lambda: drill.client.connected and drill.hub.link.connected, lambda: (time.sleep(0.05), drill.run(0.05)))
    drill.assert_unharmed(back_from_s=15)


def test_the_hub_restarts(drill):
    drill.restart_hub()
    drill.assert_unharmed(back_from_s=8)


def test_the_hub_starts_while_old_arrivals_are_still_on_their_way(drill):
    drill.network.tamper = lambda arrival, at_s: [(arrival, max(at_s, 14 + (at_s - 8) / 4))]
    drill.run_until(13)
    drill.restart_hub()
    drill.assert_unharmed(back_from_s=16)


@pytest.mark.parametrize("anchors", [["a1"], ["a1", "a2", "a3", "a4", "a5", "a6"]], ids=["one", "all"])
def test_anchors_restart(drill, anchors):
    def restart(arrival, at_s):
        if arrival.anchor not in anchors:
            return [(arrival, at_s)]
        began_t = 11 + 0.1234 * anchors.index(arrival.anchor)
        renewed = replace(arrival, epoch="second", t=arrival.t - began_t, sent_t=arrival.sent_t - began_t)
        return [(replace(renewed, reference=None), at_s)] if renewed.t > 0 else []

    drill.network.tamper = restart
    drill.assert_unharmed(back_from_s=11)
    assert set(anchors) <= {anchor for fix in drill.fixes if fix.t > 12 for anchor in fix.los}


@pytest.mark.parametrize("kept", [False, True], ids=["lost", "held"])
def test_the_network_drops_for_a_minute(drill, kept):
    drill.network.tamper = lambda arrival, at_s: [(arrival, max(at_s, 68))] if kept or at_s > 68 else []
    drill.assert_unharmed(back_from_s=68)
    assert not [fix for fix in drill.fixes if 9 < fix.t < 66]


def test_messages_come_late_twice_and_out_of_order(drill, seed):
    rng = random.Random(seed)

    def shuffle(arrival, at_s):
        return [(arrival, at_s + rng.expovariate(1 / rng.choice([0.03, 0.2, 2]))) for _ in range(rng.randint(1, 3))]

    drill.network.tamper = shuffle
    drill.run(10)
    drill.assert_unharmed(back_from_s=18)


@pytest.mark.parametrize("lag_s", [0.8, 3.0])
@pytest.mark.parametrize("anchors", [["a1"], ["a1", "a2"]], ids=["one", "two"])
def test_some_anchors_have_a_steadily_slow_network(drill, anchors, lag_s):
    drill.network.tamper = lambda a, at_s: [(a, at_s + lag_s * (a.anchor in anchors and at_s < 20))]
    drill.assert_unharmed(back_from_s=20)
    assert sum(10 < fix.t < 20 for fix in drill.fixes) >= 4


def test_a_steady_lag_of_every_message_is_not_taken_for_the_present(drill):
    drill.network.tamper = lambda arrival, at_s: [(arrival, max(at_s, min(at_s + 4, 26)))]
    drill.assert_unharmed(back_from_s=26)
    assert not [fix for fix in drill.fixes if 9 < fix.t < 24]
