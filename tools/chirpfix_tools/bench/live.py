"""The running services over a real broker: delay, an anchor's memory, and the hub's capacity."""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
from msgspec.structs import replace

from chirpfix.anchor.audio import BLOCK_S
from chirpfix.anchor.listener import Listener
from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.hub.outputs import add_outputs
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.hub.solving import TICK_S
from chirpfix.link import Link, Received
from chirpfix.live_messages import HubStatus, LiveFix
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Arrival, PingRequest
from chirpfix.offline import detect
from chirpfix.site.web import Web
from chirpfix.sound.ping import PING_S, SAMPLE_RATE
from chirpfix.web.output import LiveMap
from chirpfix_tools.bench.broker import START_PATIENCE_S, child, loopback_broker, mosquitto_program
from chirpfix_tools.bench.memory import resident_mib
from chirpfix_tools.bench.timing import Figure
from chirpfix_tools.demo.simulated_site import PLAYBACK_DELAY_S, site_text
from chirpfix_tools.simulator import ArrivalStream, Emission, Scene, render, scenes, true_fixes

LOCKED_AFTER_S = 8.0
DELAY_FOR_S, LOAD_FOR_S = 40.0, 10.0
MEMORY_HOURS = 0.1  # `make test-slow` runs all 24
FLAT_MIB = 1.0
TAGS_PER_AREA = 10
KEPT_UP = 0.95  # of the pings get a fix; a hub that gave fewer would seem cheap
CORES = "cores"


def figures(seed: int) -> Iterator[Figure]:
    broker = "Mosquitto" if mosquitto_program() else "the demo's broker, as Mosquitto is not installed"
    yield _delay(seed, broker)
    if sys.platform == "linux":  # which tells a process's peak memory, and each thread's CPU time
        yield _memory(seed)
        yield from _capacity(seed, broker)


def _delay(seed: int, broker: str) -> Figure:
    median_ms, p95_ms = 1000 * np.quantile(delays_s(scenes.walk(seed=seed, seconds=DELAY_FOR_S)), [0.5, 0.95])
    what = f"End of ping to subscriber, 95th percentile; over {broker}"
    return Figure(what, float(p95_ms), None, "ms", f"median {median_ms:.0f} ms", "200 ms", bool(p95_ms <= 200))


def _memory(seed: int) -> Figure:
    scene = scenes.walk(seed=seed, rate_hz=2.5, tags_from_s=0)
    with _site_on_a_broker(scene) as (path, connection):
        readings = list(resident_mib(scene, connection.broker, path.parent, MEMORY_HOURS))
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
    """From each ping's end at its tag, until its fix reaches a subscriber, with the hub in a process of its own."""
    classifier, heard = LosClassifier.load(), list[tuple[float, Arrival]]()
    for anchor, sound in render(scene).items():
        heard += _as_published(scene, anchor, sound, classifier)
    received: list[Received[LiveFix]] = []
    with _site_on_a_broker(scene) as (path, connection), Link(connection) as link:
        (login := path.with_name("hub.toml")).write_text(connection.to_toml())
        link.subscribe(link.topics.tag("+", "fix"), LiveFix, received.append)
        link.subscribe(link.topics.hub("status"), HubStatus, lambda _: None)
        with child(sys.executable, "-m", "chirpfix.hub", login, path, stderr=DEVNULL):
            started_s = link.deliver(START_PATIENCE_S)  # until the hub's first status
            for at_s, arrival in sorted(heard, key=lambda pair: pair[0]):
                time.sleep(max(0, started_s + at_s - time.monotonic()))
                link.publish(link.topics.anchor(arrival.anchor, "arrival"), arrival)
            time.sleep(1)
            link.deliver()
    middles_s = started_s + np.array([ping.t for ping in true_fixes(scene)])
    if not (locked := [got for got in received if got.at_s > started_s + LOCKED_AFTER_S]):
        raise ChirpfixError('the hub gave no fix. Run "chirpfix demo" to see why.')
    return [got.at_s - middles_s[np.abs(middles_s - got.message.t).argmin()] - PING_S / 2 for got in locked]


def _as_published(
    scene: Scene, anchor: str, sound: np.ndarray, classifier: LosClassifier
) -> Iterator[tuple[float, Arrival]]:
    """Each arrival, and when an anchor with a core to itself has it: after its block, and the CPU time that takes."""
    listener, block = Listener(scene.site, anchor, classifier, "bench"), round(BLOCK_S * SAMPLE_RATE)
    free_at_s, sound = 0.0, sound.reshape(len(sound), -1)
    for start in range(0, len(sound), block):
        began_s = time.thread_time()
        found = listener.hear(sound[start : start + block])
        captured_s = scene.microphones[anchor].clock.start_s + (start + block) / SAMPLE_RATE
        free_at_s = max(free_at_s, captured_s) + time.thread_time() - began_s
        yield from ((free_at_s, arrival) for arrival in found)


def hub_load(seed: int, areas: int) -> tuple[float, float]:
    """The CPU seconds of all the hub's threads per second of a scene, and the share of pings that got a fix.

    The scene's clock waits for the hub, so the figure holds on a busy machine, and on one that is too slow.
    """
    seconds, now_s = LOCKED_AFTER_S + LOAD_FOR_S, 0.0
    scene = scenes.building(areas, seed=seed, seconds=seconds + 1, tags=TAGS_PER_AREA * areas, rate_hz=2, tags_from_s=0)
    short = scenes.walk(seed=seed, seconds=2)
    real = detect(short.site, render(short)["a1"])[0]  # lends its features, which are most of a message
    stream, fixes, cpu_s = ArrivalStream(scene.on_request()), list[float](), 0.0

    def play(request: Received[PingRequest]) -> None:
        stream.add(Emission(now_s + PLAYBACK_DELAY_S, request.message.speaker))

    with _site_on_a_broker(scene) as (path, connection), Link(connection) as anchors, ExitStack() as stack:
        anchors.subscribe(anchors.topics.tag("+", "fix"), LiveFix, lambda got: fixes.append(got.message.t))
        anchors.subscribe(anchors.topics.command("+", "ping"), PingRequest, play)
        anchors.require_connection()
        others = set(threading.enumerate())
        link = stack.enter_context(Link(connection, clock=lambda: now_s))
        link.require_connection()
        hub = stack.enter_context(closing(Hub(SiteFile(path, scene.site.name), link)))
        hub.add(LiveMap(hub, add_outputs(hub)))
        clocks = [time.pthread_getcpuclockid(thread.ident or 0) for thread in set(threading.enumerate()) - others]
        for tick in range(round(seconds / TICK_S)):
            now_s = tick * TICK_S
            if tick == round(LOCKED_AFTER_S / TICK_S):
                cpu_s = -sum(map(time.clock_gettime, clocks))
            for arrival, _ in stream.until(now_s):
                full = replace(arrival, features=real.features, shape=real.shape)
                anchors.publish(anchors.topics.anchor(arrival.anchor, "arrival"), full)
            anchors.settle()
            anchors.deliver()
            began_s = time.thread_time()
            link.settle()
            hub.step(wait_s=0)
            cpu_s += time.thread_time() - began_s
        cpu_s += sum(map(time.clock_gettime, clocks))
    pings = [ping.t_s + PING_S / 2 for ping in scene.emissions if ping.source in scene.site.tags]
    given, due = (sum(LOCKED_AFTER_S < t < seconds - 1 for t in times_s) for times_s in (fixes, pings))
    return cpu_s / LOAD_FOR_S, given / due


@contextmanager
def _site_on_a_broker(scene: Scene) -> Iterator[tuple[Path, Connection]]:
    with tempfile.TemporaryDirectory(prefix="chirpfix-") as folder, loopback_broker(Path(folder)) as url:
        (path := Path(folder) / "site.toml").write_text(site_text(replace(scene.site, web=Web(port=0))))
        yield path, Connection(site=scene.site.name, broker=url)
