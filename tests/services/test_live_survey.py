"""`chirpfix survey` with no recordings: it asks the speakers itself, over a real broker."""

import threading
import time
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.distance import pdist

from chirpfix.hub.sounding import Sounding
from chirpfix.messages import PingRequest
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import ArrivalErrors, ArrivalStream, Emission, arrivals, scenes
from live import collect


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


def test_each_speaker_gets_its_rounds_and_a_flooding_anchor_crowds_no_other_out(mosquitto):
    scene, link = scenes.walk(seconds=3), mosquitto.link("walk")
    asked, sounding = (
        collect(link, link.topics.command("+", "ping"), PingRequest),
        Sounding(scene.site, "main", link, 3),
    )
    heard = next(each.arrival for each in arrivals(scene) if each.arrival.source in scene.site.speakers)
    for anchor in ["a1"] * 60_000 + ["a2"]:
        sounding.hear(replace(heard, anchor=anchor), -9)
    assert len(sounding.received) < 200 and sounding.received[-1][1].anchor == "a2"
    for step in range(100):
        sounding.tick(step / 10)
    link.settle()
    link.deliver()
    assert sounding.finished and Counter(each.speaker for each in asked) == dict.fromkeys(scene.site.speakers, 3)
