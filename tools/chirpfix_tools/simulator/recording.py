"""What an anchor records: every ping, noise and faults, in blocks or all at once."""

import heapq
import math
import threading
from collections.abc import Iterator

import numpy as np

from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Anchor, Signal, Site, Tag
from chirpfix.sound.ping import PING_S, SAMPLE_RATE
from chirpfix_tools.simulator.chance import generator
from chirpfix_tools.simulator.devices import Microphone, Source
from chirpfix_tools.simulator.propagation import MARGIN_S, heard_ping
from chirpfix_tools.simulator.rooms import Room
from chirpfix_tools.simulator.scene import Block, Emission, Scene, TrueArrival

LOOK_AHEAD_S = 3 * MARGIN_S  # a rendered ping begins a little before its arrival
LINK_LEAD_S = 0.05
LINK_TAIL_S = 0.2


class MicrophoneStream:
    """One anchor's endless capture. It gives the same samples however it is cut into blocks, and never sleeps."""

    def __init__(self, scene: Scene, anchor: str) -> None:
        self._scene, self._anchor, self._microphone = scene, anchor, scene.microphones[anchor]
        self._waiting = sorted(scene.emissions)
        self._lock = threading.Lock()
        self._sounding: list[tuple[int, int, np.ndarray]] = []  # channel, first sample, samples
        self._gaps = list(self._microphone.clock.gaps)
        self._noise = generator("noise", scene.seed, anchor)
        self._next = 0  # on the unbroken count

    @property
    def scene_s(self) -> float:
        """The scene time of the next sample. To run live, sleep until this has passed after each `read`."""
        clock, count_s = self._microphone.clock, self._next / SAMPLE_RATE
        guess_s = clock.start_s + count_s / (1 + clock.ppm * 1e-6)
        return guess_s + count_s - clock.unbroken_s(guess_s)

    def add(self, emission: Emission) -> None:
        """One more ping, from any thread. Give the same one to every anchor's stream, timed after their `scene_s`."""
        with self._lock:
            heapq.heappush(self._waiting, emission)

    def read(self, frames: int) -> np.ndarray:
        """float32, (frames, channels)."""
        parts = []
        while self._gaps and self._gaps[0][0] < self._next + frames:
            at, lost = self._gaps.pop(0)
            parts.append(self._capture(max(at - self._next, 0)))
            frames -= len(parts[-1])
            self._capture(lost)
        return np.concatenate([*parts, self._capture(frames)])

    def blocks(self, frames: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
        """Until the scene ends."""
        total = round(self._microphone.clock.reading_s(self._scene.seconds) * SAMPLE_RATE)
        for done in range(0, total, frames):
            yield self.read(min(frames, total - done))

    def _capture(self, frames: int) -> np.ndarray:
        microphone, first = self._microphone, self._next
        self._next += frames
        self._render_due_pings()
        block = self._noise.standard_normal((frames, microphone.channels), np.float32)
        block *= 10 ** (microphone.noise_dbfs / 20)
        for channel, start, samples in self._sounding:
            part = samples[max(first - start, 0) : max(self._next - start, 0)]
            block[max(start - first, 0) :, channel][: len(part)] += part
        self._sounding = [ping for ping in self._sounding if ping[1] + len(ping[2]) > self._next]
        if microphone.tone_dbfs > -math.inf:
            turns = np.arange(first, self._next) * (microphone.tone_hz / SAMPLE_RATE)
            block += math.sqrt(2) * 10 ** (microphone.tone_dbfs / 20) * np.sin(math.tau * turns)[:, None]
        if microphone.dead_from_s < self.scene_s:
            dead_s = microphone.clock.unbroken_s(max(microphone.dead_from_s, microphone.clock.start_s))
            block[max(round(dead_s * SAMPLE_RATE) - first, 0) :] = 0
        return np.clip(block * 10 ** (microphone.gain_db / 20), -1, 1)

    def _render_due_pings(self) -> None:
        due, until_s = [], self.scene_s + LOOK_AHEAD_S
        with self._lock:
            while self._waiting and self._waiting[0].t_s < until_s:
                due.append(heapq.heappop(self._waiting))
        for flight in map(self._scene.flight, due):
            for channel in range(self._microphone.channels):
                if heard := heard_ping(self._scene, flight, self._anchor, channel):
                    self._sounding.append((channel, *heard))


def render(scene: Scene) -> dict[str, np.ndarray]:
    """Each anchor's recording at 48 kHz: float32, (frames,), or (frames, 2) with a second microphone."""
    return {anchor: recording(scene, anchor) for anchor in scene.microphones}


def render_link(
    room: Room,
    source: Source,
    microphone: Microphone,
    block: Block | None = None,
    *,
    code: int = 1,
    band_hz: tuple[float, float] = Signal().band_hz,
    temperature_c: float = ROOM_TEMPERATURE_C,
    seed: int = 0,
) -> tuple[np.ndarray, TrueArrival]:
    """About 0.4 s of sound, shaped as `render` gives it, with one ping that leaves at LINK_LEAD_S, and its truth."""
    ping = Emission(LINK_LEAD_S, "tag")
    flight_s = math.dist(source.motion.at(ping.t_s), microphone.position) / sound_speed_mps(temperature_c)
    scene = Scene(
        site=Site(signal=Signal(band_hz=band_hz), anchors={"anchor": Anchor()}, tags={"tag": Tag(code=code)}),
        rooms=(room,),
        microphones={"anchor": microphone},
        sources={"tag": source},
        emissions=(ping,),
        seconds=ping.t_s + flight_s + PING_S + LINK_TAIL_S,
        blocks=(block,) if block else (),
        temperature_c=temperature_c,
        seed=seed,
    )
    truth = scene.true_arrival(ping, "anchor")
    assert truth is not None  # both ends are in the one room
    return recording(scene, "anchor"), truth


def recording(scene: Scene, anchor: str) -> np.ndarray:
    samples = np.concatenate(list(MicrophoneStream(scene, anchor).blocks()))
    return samples if scene.microphones[anchor].second else samples[:, 0]
