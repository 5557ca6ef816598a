"""Four anchor processes, the hub's and Mosquitto's, in real time, through one fault after another."""

import asyncio
import resource
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from chirpfix.connection import Connection
from chirpfix.history import history_path, read_history
from chirpfix.live_messages import LiveFix
from chirpfix.site import load_site
from chirpfix.site.outputs import History
from chirpfix.site.web import Web
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.recordings import write_sound
from chirpfix_tools.simulator import render, scenes
from drilling import BACK_WITHIN_S, OLDEST_S, assert_unharmed
from live import process


@contextmanager
def relay(port):
    """Yields a URL that leads to the broker, and an Event. While that is clear, bytes neither pass nor fail."""
    passing, loop, listener = threading.Event(), asyncio.new_event_loop(), socket.create_server(("127.0.0.1", 0))
    ending = asyncio.Event()

    async def wait_for_network():
        while not passing.is_set():
            await asyncio.sleep(0.05)

    async def carry(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await wait_for_network()
                writer.write(data)
        await wait_for_network()
        writer.close()

    async def join(reader, writer):
        await wait_for_network()
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))
        except OSError:
            writer.close()

    async def serve():
        await asyncio.start_server(join, sock=listener)
        await ending.wait()

    passing.set()
    thread = threading.Thread(target=lambda: asyncio.Runner(loop_factory=lambda: loop).run(serve()), daemon=True)
    thread.start()
    try:
        yield f"mqtt://127.0.0.1:{listener.getsockname()[1]}", passing
    finally:
        loop.call_soon_threadsafe(ending.set)
        thread.join()
        listener.close()


@pytest.mark.slow
def test_kills_a_minute_without_network_and_a_full_disk(mosquitto, tmp_path):
    scene = scenes.square(seed=1, seconds=170, tags_from_s=0)
    path, login = tmp_path / "site.toml", tmp_path / "hub.toml"
    path.write_text(site_text(replace(scene.site, web=Web(port=0), history=History(enabled=True))))
    for name, sound in render(scene).items():
        write_sound(tmp_path / f"{name}.wav", sound, 48_000)
    url, passing = mosquitto.enter_context(relay(mosquitto.connection("square").address.port))
    login.write_text(Connection(site="square", broker=url).to_toml())
    client, fixes, start_s, recovered_s = mosquitto.link("square"), [], time.monotonic() + 3, {}

    def on_fix(received):
        assert received.at_s - received.message.t < OLDEST_S
        fixes.append(replace(received.message, t=received.message.t - start_s))

    def start_anchor(name):
        words = url, "square", tmp_path / f"{name}.wav", start_s + scene.microphones[name].clock.start_s
        return mosquitto.enter_context(process(sys.executable, Path(__file__).with_name("timed_anchor.py"), *words))

    def start_hub():
        return mosquitto.enter_context(
            process(sys.executable, "-m", "chirpfix.hub", login, path, stderr=subprocess.DEVNULL)
        )

    def wait(seconds):
        until_s = time.monotonic() + seconds
        while client.deliver(0.1) < until_s:
            pass

    def recover(fault, anchor=None):
        mended_s = time.monotonic() - start_s
        wait(BACK_WITHIN_S + 3)
        assert_unharmed(scene, fixes, mended_s)
        back_s = next(fix.t for fix in fixes if fix.t > mended_s and (anchor is None or anchor in fix.los))
        recovered_s[fault] = round(back_s - mended_s, 1)

    client.subscribe(client.topics.tag("+", "fix"), LiveFix, on_fix)
    hub, anchors = start_hub(), {name: start_anchor(name) for name in scene.microphones}
    wait(12)

    mosquitto.kill()
    wait(3)
    mosquitto.start()
    recover("broker")

    hub.kill()
    wait(2)
    hub = start_hub()
    recover("hub")

    anchors["a2"].kill()
    wait(2)
    start_anchor("a2")
    recover("anchor", "a2")

    passing.clear()
    wait(60)
    passing.set()
    recover("network")

    logged = len(list(read_history(history_path(path), "fix")))
    resource.prlimit(hub.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    path.write_text(path.read_text() + "\n[tags.new]\ncode = 90\n")
    recover("disk")
    assert len(list(read_history(history_path(path), "fix"))) >= logged > 0 and "new" in load_site(path).tags
    print("seconds until the next fix:", recovered_s)
    assert max(recovered_s.values()) < BACK_WITHIN_S
