"""The running services, in real time, over a real broker: delay, an anchor's memory, and the hub's capacity."""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL

import msgspec
import numpy as np
import psutil

from chirpfix.anchor.service import AnchorService
from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.live_messages import HubStatus, LiveFix
from chirpfix.los.classifier import LosClassifier
from chirpfix.offline import detect
from chirpfix.site.web import Web
from chirpfix.sound.ping import PING_S, SAMPLE_RATE
from chirpfix_tools.bench.broker import START_PATIENCE_S, child, loopback_broker, mosquitto_program
from chirpfix_tools.bench.memory import resident_mib
from chirpfix_tools.bench.timing import Figure
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.recordings import Recording, write_sound
from chirpfix_tools.replaying import FileSource
from chirpfix_tools.simulator import Scene, arrivals, render, scenes, true_fixes

LOCKED_AFTER_S = 8.0
DELAY_FOR_S, LOAD_FOR_S = 40.0, 10.0
MEMORY_HOURS = 0.1  # `make test-slow` runs all 24
FLAT_MIB = 1.0
TAGS_PER_AREA = 10
KEPT_UP = 0.95  # of the pings get a fix; a hub that falls behind skips some, and would seem cheap
CORES = "cores"


def figures(seed: int) -> Iterator[Figure]:
    broker = "Mosquitto" if mosquitto_program() else "the demo's broker, as Mosquitto is not installed"
    yield _delay(seed, broker)
    if sys.platform == "linux":
        yield _memory(seed)
    yield from _capacity(seed, broker)


def _delay(seed: int, broker: str) -> Figure:
    median_ms, p95_ms = 1000 * np.quantile(delays_s(scenes.walk(seed=seed, seconds=DELAY_FOR_S)), [0.5, 0.95])
    what = f"End of ping to subscriber, 95th percentile; over {broker}"
    return Figure(what, float(p95_ms), None, "ms", f"median {median_ms:.0f} ms", "200 ms", bool(p95_ms <= 200))


def _memory(seed: int) -> Figure:
    with _broker() as (folder, url):
        readings = list(resident_mib(scenes.walk(seed=seed, rate_hz=2.5, tags_from_s=0), url, folder, MEMORY_HOURS))
    peak_mib, growth_mib = readings[-1][1], readings[-1][0] - readings[len(readings) // 4][0]
    result = f"{growth_mib:+.1f} MiB over {MEMORY_HOURS * 60:g} minutes of sound"
    met = peak_mib <= 80 and growth_mib < FLAT_MIB
    return Figure("Anchor's resident memory, at its peak", peak_mib, None, "MiB", result, "80 MiB, and flat", met)


def _capacity(seed: int, broker: str) -> Iterator[Figure]:
    cores, answered = hub_load(seed, areas=25)
    what, result = f"Hub: 200 anchors, 25 areas, 250 tags at 2 Hz; over {broker}", f"{answered:.0%} of pings got a fix"
    yield Figure(what, cores, None, CORES, result, "one core", cores <= 1 and answered >= KEPT_UP)
    (large, answered), (small, _) = hub_load(seed, areas=20), hub_load(seed, areas=2)
    result, met = f"{large / small:.1f} times the cost", large <= 12 * small and answered >= KEPT_UP
    yield Figure("Hub with 20 such areas; beside 2", large, small, CORES, result, "12 times", met)


def delays_s(scene: Scene) -> list[float]:
    """From each ping's end at its tag, until its fix reaches a subscriber. The anchors share this process."""
    received_s: list[tuple[float, LiveFix]] = []
    with _hub(scene) as (folder, connection, _), ExitStack() as stack:
        subscriber, classifier, anchors = stack.enter_context(Link(connection)), LosClassifier.load(), []
        subscriber.subscribe(
            connection.topics.tag("+", "fix"), LiveFix, lambda got: received_s.append((got.at_s, got.message))
        )
        for name, sound in render(scene).items():
            write_sound(folder / f"{name}.wav", sound, SAMPLE_RATE)
            source = FileSource(Recording.open(folder / f"{name}.wav"))
            anchors.append((AnchorService(name, stack.enter_context(Link(connection)), source, classifier), source))
        started_s = time.monotonic() + 1

        def listen(anchor: AnchorService, source: FileSource) -> None:
            time.sleep(max(0, started_s + scene.microphones[anchor.name].clock.start_s - time.monotonic()))
            while not source.finished:
                anchor.step()

        threads = [threading.Thread(target=listen, args=pair, daemon=True) for pair in anchors]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            subscriber.deliver(0.5)
    middles_s = started_s + np.array([ping.t for ping in true_fixes(scene)])
    found = [(at_s, middles_s[np.abs(middles_s - fix.t).argmin()]) for at_s, fix in received_s]
    if not (locked := [at_s - middle_s - PING_S / 2 for at_s, middle_s in found if at_s > started_s + LOCKED_AFTER_S]):
        raise ChirpfixError("no fix came, so this machine cannot run six anchors at once. Time it on a faster one.")
    return locked


def hub_load(seed: int, areas: int) -> tuple[float, float]:
    """The hub's CPU seconds per second once its clocks are locked, and the share of pings that got a fix."""
    seconds = LOCKED_AFTER_S + LOAD_FOR_S
    scene = scenes.building(areas, seed=seed, seconds=seconds + 1, tags=TAGS_PER_AREA * areas, rate_hz=2)
    short = scenes.walk(seed=seed, seconds=2)
    heard = detect(short.site, render(short)["a1"])[0]  # lends its features, which are most of a message
    messages = [
        (at_s, arrival.anchor, msgspec.json.encode(msgspec.structs.replace(arrival, **extras)))
        for extras in [{"features": heard.features, "shape": heard.shape}]
        for arrival, at_s in arrivals(scene)
    ]
    times_s: list[float] = []
    with _hub(scene) as (_, connection, hub), Link(connection) as link:
        link.subscribe(connection.topics.tag("+", "fix"), LiveFix, lambda got: times_s.append(got.message.t))
        link.require_connection()
        started_s, readings = time.monotonic(), []
        for at_s, anchor, payload in messages:
            while (early_s := started_s + at_s - time.monotonic()) > 0:
                link.deliver(early_s)
            link.publish(connection.topics.anchor(anchor, "arrival"), payload)
            if at_s > (LOCKED_AFTER_S, seconds, np.inf)[len(readings)]:
                readings.append((time.monotonic(), sum(hub.cpu_times()[:2])))
        link.settle()
        link.deliver()
    (first_s, first_cpu_s), (last_s, last_cpu_s) = readings
    pings = sum(LOCKED_AFTER_S <= ping.t_s < seconds for ping in scene.emissions if ping.source in scene.site.tags)
    fixes = sum(LOCKED_AFTER_S <= time_s - started_s - PING_S / 2 < seconds for time_s in times_s)
    return (last_cpu_s - first_cpu_s) / (last_s - first_s), fixes / pings


@contextmanager
def _broker() -> Iterator[tuple[Path, str]]:
    with tempfile.TemporaryDirectory(prefix="chirpfix-") as folder, loopback_broker(Path(folder)) as url:
        yield Path(folder), url


@contextmanager
def _hub(scene: Scene) -> Iterator[tuple[Path, Connection, psutil.Process]]:
    """The hub as systemd starts it, with all its outputs."""
    with _broker() as (folder, url):
        connection, login, site = (
            Connection(site=scene.site.name, broker=url),
            folder / "hub.toml",
            folder / "site.toml",
        )
        login.write_text(connection.to_toml())
        site.write_text(site_text(msgspec.structs.replace(scene.site, web=Web(port=0))))
        with child(sys.executable, "-m", "chirpfix.hub", login, site, stderr=DEVNULL) as hub:
            with Link(connection) as link:
                running: list[object] = []
                link.subscribe(connection.topics.hub("status"), HubStatus, running.append)
                link.deliver(START_PATIENCE_S)
            if not running:
                raise ChirpfixError('the hub did not start. Run "chirpfix demo" to see why.')
            yield folder, connection, psutil.Process(hub.pid)
