"""Sound in, fixes out: the real anchors and hub on real Mosquitto, in step with a simulated room."""

import math
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy.optimize import least_squares

from chirpfix.anchor.health import band_power, decibels
from chirpfix.live_messages import ChannelResponse, LiveFix, RecordRequest, SoundChunk
from chirpfix.messages import Arrival, Message, PingRequest
from chirpfix.offline import detect, locate
from chirpfix.physics import sound_speed_mps
from chirpfix_tools.cli import main
from chirpfix_tools.demo.simulated_site import STEP_S, SimulatedSite
from chirpfix_tools.simulator import render, scenes, score, true_fixes
from live import collect


@pytest.fixture
def start(mosquitto, tmp_path):
    def started(scene):
        site = SimulatedSite(scene, mosquitto.connection(scene.site.name), tmp_path, lockstep=True)
        mosquitto.enter_context(site).start()
        return site

    return started


def run(site, seconds):
    for _ in range(round(seconds / STEP_S)):
        site.step()


@contextmanager
def running(site):
    """For commands, which wait in real time."""
    stopping = threading.Event()

    def keep_stepping():
        while not stopping.wait(0.01):
            site.step()

    thread = threading.Thread(target=keep_stepping)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def follow(site, kind, topic):
    return collect(site.subscriber, f"{site.subscriber.topics.root}/{topic}", kind)


def test_the_live_services_and_locate_give_the_same_fixes(start):
    scene = scenes.walk(seconds=7, tags_from_s=2).on_request()
    for anchor in scene.microphones:  # so that both hear the anchors in the same order
        scene = scene.with_clock(anchor, start_s=0)
    site = start(scene)
    live = follow(site, LiveFix, "tag/+/fix")
    run(site, scene.seconds + 1)
    same_sound = replace(scene, emissions=(*scene.emissions, *site.played), seconds=site.now_s)
    offline = locate(scene.site, render(same_sound))
    assert len(live) == len(offline) >= 5
    apart_m = [math.dist((a.x, a.y, a.z), (b.x, b.y, b.z)) for a, b in zip(live, offline, strict=True)]
    assert np.median(apart_m) < 0.0002
    # A speaker ping that overlaps a tag's may reach the clocks just before that fix or just after it.
    assert all(distance_m < fix.r95_m / 10 for distance_m, fix in zip(apart_m, offline, strict=True))
    assert [(fix.los, fix.nlos) for fix in live] == [(fix.los, fix.nlos) for fix in offline]


def test_a_position_follows_from_the_published_tdoa_values_alone(start):
    scene = scenes.square(seconds=5, tags_from_s=1, speed_mps=0, ppm=5)  # a plain solver ignores the clocks' rates
    site, layout = start(scene), scene.site
    heard = follow(site, Arrival, "anchor/+/arrival")
    run(site, scene.seconds)
    pings = defaultdict(dict)
    for arrival in heard:
        if arrival.source == "tag-1" and arrival.los:
            nearest = min(true_fixes(scene), key=lambda ping, t=arrival.t: abs(ping.t - t + 0.03))
            pings[nearest][arrival.anchor] = arrival.tdoa_s
    anchors = np.array([anchor.position for anchor in layout.anchors.values()])
    from_speaker_m = np.linalg.norm(anchors - layout.speakers["main-reference"].position, axis=1)

    def misfit_m(guess, tdoa_s):
        ranges_m = np.linalg.norm(anchors - [*guess[:2], layout.tags["tag-1"].height], axis=1)
        return ranges_m - from_speaker_m + guess[2] - sound_speed_mps(layout.temperature_c) * tdoa_s

    errors_m = []
    for truth, tdoa_s in pings.items():
        if len(tdoa_s) == len(anchors):
            ordered = np.array([tdoa_s[name] for name in layout.anchors])
            x, y, _ = least_squares(misfit_m, [3.5, 3, 343 * ordered[0]], args=(ordered,)).x
            errors_m.append(math.hypot(x - truth.x, y - truth.y))
    assert len(errors_m) >= 3 and np.median(errors_m) < 0.05


def test_speakers_ping_when_the_hub_asks_and_not_while_muted(start):
    scene = scenes.walk(seconds=12, tags_from_s=1).on_request()
    site = start(scene)
    topics, fixes = site.subscriber.topics, follow(site, LiveFix, "tag/+/fix")
    run(site, 6)
    result = score(fixes, true_fixes(scene))
    assert result.fixes >= 3 and result.median_m < 0.08
    assert {anchor.state for anchor in site.anchors.values()} == {"locked"}

    def plays(anchor, speaker):
        site.played.clear()
        site.subscriber.publish(topics.command(anchor, "ping"), PingRequest(speaker=speaker))
        run(site, 0.2)
        return [ping.source for ping in site.played]

    site.subscriber.publish(topics.set_mute, b"ON")
    run(site, 0.2)
    assert plays("a1", "a1-speaker") == []
    site.subscriber.publish(topics.set_mute, b"off")
    run(site, 0.2)
    assert "a1-speaker" in plays("a1", "a1-speaker")


def test_an_edit_on_the_hub_reaches_every_anchor(start):
    site = start(scenes.square(seconds=6, tags_from_s=0))
    heard = follow(site, Arrival, "anchor/+/arrival")
    site.hub.site_file.save(site.hub.site_file.path.read_text().replace("tag-1", "robot"))
    run(site, 3)
    assert {arrival.anchor for arrival in heard if arrival.source == "robot"} == set(site.anchors)


def test_an_anchor_sends_its_latest_channel_response_when_asked(start):
    site = start(scenes.square(seconds=2))
    responses = follow(site, ChannelResponse, "anchor/a1/channel")
    run(site, 1.2)
    site.subscriber.publish(site.subscriber.topics.command("a1", "channel"), Message())
    run(site, 0.2)
    [response] = responses
    assert response.envelope[response.first] > 10 * response.noise


def test_status_lists_each_anchor_and_a_dead_microphone(start, chirpfix, mosquitto):
    site = start(scenes.square(seconds=7, tags_from_s=0).with_microphone("a4", dead_from_s=0))
    run(site, 6)
    site.anchors["a3"].link.__exit__()
    rows = chirpfix("status", site.hub.site_file.path, "--broker", mosquitto.url)
    assert [row["state"] for row in rows] == ["locked", "locked", "offline", "fault"]
    assert rows[0]["level_dbfs"] > rows[0]["noise_dbfs"] + 10 and abs(rows[0]["rate_ppm"]) < 100
    assert "GPIO20" in rows[3]["problem"]


def test_status_says_that_clocks_need_not_lock_while_no_tag_pings(start, mosquitto):
    site = start(scenes.walk(seconds=60, tags_from_s=59).on_request())
    run(site, 45)  # the first lock lasts about half a minute
    result = CliRunner().invoke(main, ["status", str(site.hub.site_file.path), "--broker", mosquitto.url])
    assert '"lock":"locking"' in result.stdout and "normal while no tag pings" in result.stderr


def test_record_keeps_the_pings_and_nothing_outside_the_band(start, chirpfix, refusal, mosquitto, tmp_path):
    scene = scenes.square(seconds=600, tags_from_s=0)
    site = start(scene.with_microphone("a1", tone_hz=1000, tone_dbfs=-20))  # louder than any voice
    record = ("record", site.hub.site_file.path, "--broker", mosquitto.url, "--seconds", 1.5, "-o", tmp_path / "take")
    with running(site):
        assert "speech" in refusal(*record, "--whole-spectrum")
        rows = chirpfix(*record)
        assert "earlier recording" in refusal(*record)
    assert [(row["anchor"], row["seconds"]) for row in rows] == [(name, 1.5) for name in scene.site.anchors]
    samples, rate = soundfile.read(tmp_path / "take/a1.wav", dtype="float32")
    assert decibels(band_power(samples, rate, (50, 12_000))) < -125
    assert "tag-1" in {arrival.source for arrival in detect(scene.site, samples)}


def test_an_anchor_sends_no_speech_unless_allowed_and_no_sound_for_a_retained_request(start, mosquitto):
    client = mosquitto.link("square")
    client.publish(client.topics.command("a2", "record"), RecordRequest(take="old", seconds=9), retain=True)
    client.settle()
    site = start(scenes.square(seconds=2))
    chunks = follow(site, SoundChunk, "anchor/+/sound")
    request = RecordRequest(take="new", seconds=9, whole_spectrum=True)
    site.subscriber.publish(client.topics.command("a1", "record"), request)
    run(site, 1)
    assert [(chunk.take, chunk.samples, chunk.last) for chunk in chunks] == [("new", b"", True)]
