"""The real anchor and hub services, with a simulated room in place of microphones and speakers."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomlkit

from chirpfix.anchor.audio import Block
from chirpfix.anchor.service import AnchorService
from chirpfix.connection import Connection
from chirpfix.files import write_atomically
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.site import Site
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.demo.radios import SimulatedRadios
from chirpfix_tools.simulator import Emission, MicrophoneStream, Scene
from chirpfix_tools.simulator.bluetooth import Airwaves

STEP_S = 0.04
PLAYBACK_DELAY_S = 0.1  # as long as a real anchor's playback buffer


def site_text(site: Site) -> str:
    document: Any = msgspec.json.decode(msgspec.json.encode(site))
    return tomlkit.dumps(document)


class SimulatedDevices:
    """One anchor's AudioSource and Player."""

    problem: str | None = None

    def __init__(self, stream: MicrophoneStream, clock: Callable[[], float], emit: Callable[[Emission], None]) -> None:
        self.stream, self._clock, self._emit = stream, clock, emit

    def read(self) -> Block | None:
        frames = int((self._clock() - self.stream.scene_s) * SAMPLE_RATE)
        return Block(self.stream.read(frames), SAMPLE_RATE) if frames > 0 else None

    def prepare(self, needed: bool) -> None:
        pass

    def play(self, speaker: str, samples: np.ndarray) -> None:
        """The scene renders that speaker's ping itself, at the level that the scene gives it."""
        self._emit(Emission(self._clock() + PLAYBACK_DELAY_S, speaker))


class SimulatedSite(ExitStack):
    """Every service runs on the scene's clock, so a slow machine slows the scene and spoils nothing.

    With `lockstep`, each step also waits until the broker has passed on every message, so a run repeats.
    """

    def __init__(self, scene: Scene, connection: Connection, folder: Path, lockstep: bool = False) -> None:
        super().__init__()
        self.scene, self.now_s = scene, 0.0
        self.played: list[Emission] = []  # by the anchors' speakers
        self.anchors: dict[str, AnchorService] = {}
        self._radios: SimulatedRadios | None = None
        self._connection, self._site_path, self._lockstep = connection, folder / "site.toml", lockstep
        self._devices = {
            name: SimulatedDevices(MicrophoneStream(scene, name), self.clock, self._emit) for name in scene.microphones
        }

    def clock(self) -> float:
        return self.now_s

    def new_link(self, online_topic: str | None = None) -> Link:
        link = self.enter_context(Link(self._connection, online_topic, self.clock))
        link.require_connection()
        return link

    def start(self) -> None:
        topics, classifier = self._connection.topics, LosClassifier.load()
        write_atomically(self._site_path, site_text(self.scene.site))
        self.subscriber = self.new_link()
        self.hub = Hub(SiteFile(self._site_path, topics.site), self.new_link(topics.hub("online")))
        self.callback(self.hub.close)
        self.hub.link.settle()
        for name, devices in self._devices.items():
            link = self.new_link(topics.anchor(name, "online"))
            self.anchors[name] = AnchorService(name, link, devices, classifier, devices)
            link.settle()

    def add_radios(self, airwaves: Airwaves) -> None:
        """After `start`."""
        self._radios = SimulatedRadios(airwaves, {name: anchor.link for name, anchor in self.anchors.items()})

    def step(self) -> None:
        self.now_s += STEP_S
        if self._radios:
            self._radios.step(self.now_s)
        for anchor in self.anchors.values():
            anchor.step()
        self._settle([*(anchor.link for anchor in self.anchors.values()), self.hub.link])
        self.hub.step(wait_s=0)
        self._settle([self.hub.link, self.subscriber, *(anchor.link for anchor in self.anchors.values())])
        self.subscriber.deliver()

    def step_in_real_time(self, started_s: float) -> None:
        """`started_s` is `time.monotonic()` at the scene's start. A scene that has fallen behind does not race."""
        began_s = time.monotonic()
        self.step()
        due_s = max(started_s + self.now_s, began_s + STEP_S * 0.8)
        time.sleep(max(0.001, due_s - time.monotonic()))

    def _settle(self, links: list[Link]) -> None:
        if self._lockstep:
            for link in links:
                link.settle()

    def _emit(self, emission: Emission) -> None:
        self.played.append(emission)
        for devices in self._devices.values():
            devices.stream.add(emission)
