"""The services as systemd starts them: real pyalsaaudio and libasound, to real Mosquitto over TLS."""

import json
import math
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from chirpfix.connection import load_connection
from chirpfix.link import Link
from chirpfix.live_messages import AnchorStatus, LiveFix, Online
from chirpfix.messages import Arrival
from chirpfix.sound.ping import SAMPLE_RATE, ping_waveform
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.recordings import write_sound
from chirpfix_tools.simulator import MicrophoneStream, scenes
from live import PATIENCE_S, HubRig, Mosquitto, chirpfix_process, collect, eventually, free_port, process

PERIOD = 960
UNITS = ["chirpfix-anchor.service", "chirpfix-hub.service"]


def on_the_left(mono):
    return (np.stack([mono, np.zeros_like(mono)], axis=1) * 2**31).astype("<i4").tobytes()


def test_anchors_on_alsa_give_right_fixes_over_tls_and_an_overrun_costs_no_wrong_one(
    chirpfix, program, pipes, tmp_path
):
    scene = scenes.square(seconds=400, tags_from_s=0, speed_mps=0)
    site_file, secrets, port = tmp_path / "square.toml", tmp_path / "square-secrets", free_port()
    site_file.write_text(site_text(scene.site))
    chirpfix("provision", site_file, "--host", "127.0.0.1", "--port", port, "--subscriber", "robot")
    shim, trigger = tmp_path / "overrun.so", tmp_path / "overrun-now"
    subprocess.run([program("gcc"), "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("overrun.c")], check=True)
    microphones = {name: (pipes.microphone(name), MicrophoneStream(scene, name)) for name in scene.site.anchors}

    with Mosquitto(program("mosquitto"), secrets / "mosquitto.conf", port) as stack:
        stack.start()
        client = stack.enter_context(Link(load_connection(secrets / "subscribers/robot.toml")))
        client.require_connection()
        fixes = collect(client, client.topics.tag("tag-1", "fix"), LiveFix)
        online = {}
        client.subscribe(
            client.topics.anchor("+", "online"), Online, lambda got: online.update({got.topic: got.message})
        )
        statuses = collect(client, client.topics.anchor("a2", "status"), AnchorStatus)
        heard = collect(client, client.topics.anchor("a2", "arrival"), Arrival)
        hub = stack.enter_context(process(sys.executable, "-m", "chirpfix.hub", secrets / "hub.toml", site_file))
        anchors = {}
        for name in microphones:
            file = secrets / f"anchors/{name}.toml"
            file.write_text(replace(load_connection(file), device=name).to_toml())
            preload = {"LD_PRELOAD": str(shim), "OVERRUN_WHEN": str(trigger)} if name == "a2" else {}
            started = process(sys.executable, "-m", "chirpfix.anchor", file, env=pipes.environment | preload)
            anchors[name] = stack.enter_context(started)
        eventually(lambda: len(online) == len(anchors), lambda: client.deliver(0.1))
        started_s = time.monotonic()

        def feed():
            now_s = client.deliver(0.01) - started_s
            for descriptor, stream in microphones.values():
                while stream.scene_s < now_s - 0.2:
                    os.write(descriptor, on_the_left(stream.read(PERIOD)[:, 0]))

        eventually(lambda: len(fixes) >= 3, feed)
        epoch = heard[-1].epoch
        trigger.touch()
        eventually(lambda: heard[-1].epoch != epoch and statuses[-1].overruns, feed)
        before = len(fixes) + 1
        eventually(lambda: sum("a2" in fix.los for fix in fixes[before:]) >= 2, feed)

        a1 = client.topics.anchor("a1", "online")
        with Link(load_connection(secrets / "anchors/a1.toml"), a1) as namesake:
            namesake.require_connection()
        eventually(lambda: not online[a1].online, feed)
        eventually(lambda: online[a1].online, feed)

        anchors["a1"].kill()
        eventually(lambda: not online[a1].online, lambda: client.deliver(0.1))  # its last will
        assert [row["online"] for row in chirpfix("status", site_file)] == [False, True, True, True]
        hub.terminate()
        assert hub.wait(PATIENCE_S) == 0

    errors_m = [math.dist((fix.x, fix.y, fix.z), scene.position("tag-1", 0)) for fix in fixes]
    assert np.median(errors_m) < 0.05 and max(errors_m) < 0.2


def test_the_anchor_feeds_the_watchdog_only_once_sound_comes_and_needs_no_broker_for_that(pipes, tmp_path):
    microphone, login = pipes.microphone("mic"), tmp_path / "door.toml"
    login.write_text(f'site = "lab"\nname = "door"\ndevice = "mic"\nbroker = "127.0.0.1:{free_port()}"')
    noise, told = np.random.default_rng(0).normal(0, 1e-4, PERIOD), []
    with ExitStack() as stack:
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(name := f"\0chirpfix-test-{os.getpid()}")
        systemd.settimeout(PATIENCE_S)
        environment = pipes.environment | {"NOTIFY_SOCKET": f"@{name[1:]}"}
        anchor = stack.enter_context(process(sys.executable, "-m", "chirpfix.anchor", login, env=environment))

        def wait_for(text):
            eventually(lambda: told and text in told[-1], lambda: told.append(systemd.recv(4096).decode()))

        wait_for("the sound card delivers nothing")
        assert told[0] == "READY=1" and "WATCHDOG=1" not in told
        for _ in range(20):
            os.write(microphone, on_the_left(noise))
        wait_for("WATCHDOG=1")
        wait_for("no_broker: cannot reach the broker")
        anchor.terminate()
        wait_for("STOPPING=1")


def test_the_anchor_loads_no_heavy_library():
    code = "import sys, chirpfix.anchor.__main__; print(*{'scipy', 'click', 'rich', 'tomlkit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_an_anchor_can_hear_a_file_in_place_of_its_microphone(mosquitto, chirpfix, tmp_path):
    rig = HubRig(mosquitto, scenes.square(seconds=1), tmp_path)
    heard = collect(rig.client, rig.topics.anchor("a1", "arrival"), Arrival)
    sound = np.random.default_rng(0).normal(0, 1e-4, SAMPLE_RATE)
    ping = ping_waveform(rig.scene.site.tags["tag-1"].code, rig.scene.site.signal.band_hz)
    sound[12_000:][: len(ping)] += 0.01 * ping
    write_sound(tmp_path / "a1.flac", sound, SAMPLE_RATE)
    chirpfix("anchor", rig.path, "a1", "--broker", mosquitto.url, "--file", tmp_path / "a1.flac")
    eventually(lambda: heard, lambda: rig.client.deliver(0.1))
    assert [(arrival.source, round(arrival.t, 3)) for arrival in heard] == [("tag-1", 0.25)]


@pytest.mark.parametrize(("air_gain", "verdict"), [(0.1, "ok"), (0, "fail")])
def test_doctor_plays_through_alsa_and_listens_for_its_own_ping(pipes, air_gain, verdict):
    microphone, speaker, rng = pipes.microphone("mic"), pipes.speaker("amp"), np.random.default_rng(0)
    words = ("doctor", "--device", "mic", "--playback-device", "amp")
    played, loudest = b"", 0
    with chirpfix_process(*words, env=pipes.environment, stdout=subprocess.PIPE) as doctor:
        while doctor.poll() is None:  # the air between the two, which waits for the speaker so as never to cut a ping
            if select.select([speaker], [], [], 0.1)[0]:
                played += os.read(speaker, 8 * PERIOD - len(played))
            if len(played) == 8 * PERIOD:
                left, right = np.frombuffer(played, "<i4").reshape(-1, 2).T / 2**31
                assert np.array_equal(left, right)
                played, loudest = b"", max(loudest, np.abs(left).max())
                with suppress(BlockingIOError):
                    os.write(microphone, on_the_left(air_gain * left + rng.normal(0, 1e-4, PERIOD)))
                time.sleep(0.02)
        found = {row["check"]: row["result"] for row in map(json.loads, doctor.stdout)}
    assert [found[check] for check in ("device", "channels", "clipping", "response")] == ["ok", "ok", "ok", verdict]
    assert loudest == pytest.approx(0.09, rel=0.1)  # 20 dB under the ping's peak of 0.9


def test_the_demo_prints_fixes_near_the_truth_and_ctrl_c_leaves_nothing(tmp_path):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with chirpfix_process("demo", text=True, start_new_session=True, **options) as demo:
        broker = demo.stderr.readline().partition(" at ")[2].split()[0].rstrip(".")
        fixes = [json.loads(demo.stdout.readline()) for _ in range(3)]
        demo.send_signal(signal.SIGINT)
        _, complaints = demo.communicate(timeout=PATIENCE_S)
    assert demo.returncode == 0 and "Traceback" not in complaints and broker.startswith("mqtt://127.0.0.1:")
    assert all(math.dist((fix["x"], fix["y"], fix["z"]), fix["truth"]) < 0.3 for fix in fixes)
    assert not list(tmp_path.glob("chirpfix*"))
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)


def test_the_demo_can_use_another_broker(mosquitto, chirpfix):
    client = mosquitto.link("demo")
    seen = collect(client, client.topics.tag("+", "fix"), LiveFix)
    printed = chirpfix("demo", "--seconds", 5, "--json", "--broker", mosquitto.url)
    client.settle()
    client.deliver()
    assert printed and [fix["x"] for fix in printed] == [fix.x for fix in seen[: len(printed)]]


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_accepts_each_unit_and_rates_it_3_or_lower(program, tmp_path, unit):
    text = (resources.files("chirpfix") / "systemd" / unit).read_text()
    (tmp_path / unit).write_text(text.replace("/opt/chirpfix/current/bin/python", sys.executable))
    analyze = program("systemd-analyze")
    subprocess.run([analyze, "verify", "--recursive-errors=no", tmp_path / unit], check=True)
    subprocess.run([analyze, "security", "--offline=true", "--threshold=30", tmp_path / unit], check=True)
