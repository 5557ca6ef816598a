"""`chirpfix survey` with no recordings: it asks the speakers itself, over a real broker."""

import threading
import time

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from chirpfix.messages import PingRequest
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import ArrivalErrors, ArrivalStream, Emission, scenes


def test_a_live_survey_finds_the_anchors(chirpfix, mosquitto, tmp_path):
    scene = scenes.survey(seed=2, seconds=600).on_request()
    (tmp_path / "site.toml").write_text(site_text(scene.site))
    anchors, stream = mosquitto.link(scene.site.name), ArrivalStream(scene, ArrivalErrors(delayed=0))
    started_s, done = time.monotonic() - 1, threading.Event()

    def play(request):
        stream.add(Emission(time.monotonic() - started_s, request.message.speaker))

    def answer():
        while not done.is_set():
            for arrival, _ in stream.until(anchors.deliver(0.01) - started_s):
                anchors.publish(anchors.topics.anchor(arrival.anchor, "arrival"), arrival)

    anchors.subscribe(anchors.topics.command("+", "ping"), PingRequest, play)
    anchors.settle()
    thread = threading.Thread(target=answer)
    thread.start()
    try:
        rows = chirpfix("survey", tmp_path / "site.toml", "--broker", mosquitto.url, "--rounds", 4)
    finally:
        done.set()
        thread.join()
    found = np.array([[row[axis] for axis in "xyz"] for row in rows])
    assert pdist(found) == pytest.approx(pdist([m.position for m in scene.microphones.values()]), abs=0.05)


def test_a_live_survey_that_hears_nothing_says_what_to_check(refusal, mosquitto, tmp_path):
    (tmp_path / "site.toml").write_text("[anchors.a]\n[anchors.b]\n[anchors.c]\n")
    assert "no anchor heard any speaker" in refusal("survey", tmp_path / "site.toml", "--broker", mosquitto.url)
