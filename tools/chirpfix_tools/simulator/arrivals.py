"""Arrivals with no audio, for long runs and large sites. Their errors are assumed, not derived from sound."""

import heapq
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from chirpfix.messages import Arrival, Reference
from chirpfix_tools.simulator.chance import draws
from chirpfix_tools.simulator.paths import diffraction_gain
from chirpfix_tools.simulator.scene import Emission, Flight, Scene, TrueArrival

EPOCH = "simulated"
SNR_DB_AT_1_M = 45  # for a source of 70 dB SPL
AIR_DB_PER_M = 0.45
FAINTEST_SNR_DB = 8  # a weaker first path goes unnoticed, and an echo is timed in its place
ECHO_LATE_M = (0.3, 3.0)


@dataclass(frozen=True)
class ArrivalErrors:
    noise_m: float = 0.004
    bias_m: float = 0.008  # each link is late by a steady amount up to this, from echoes that graze a wall
    radial_mps: float = 0.03
    missed: float = 0.03  # of clear paths
    missed_blocked: float = 0.25
    missed_next_room: float = 0.7
    echo: float = 0.01  # of clear paths, timed on an echo
    los_separation: float = 2.6  # between clear and blocked paths, in deviations: 2.6 classifies 90 % correctly
    decision_s: float = 0.3  # from a ping's first sample until the anchor has decided
    network_s: float = 0.01  # mean delay
    delayed: float = 0.01  # share of messages that the network holds up
    delayed_s: float = 0.5  # by up to this


class Received(NamedTuple):
    arrival: Arrival
    now_s: float  # scene time at the hub


class ArrivalStream:
    """What the hub receives, in order of receipt. `add` plays a speaker that the hub has asked for."""

    def __init__(self, scene: Scene, errors: ArrivalErrors | None = None) -> None:
        self._scene, self._errors = scene, errors or ArrivalErrors()
        self._waiting = sorted(scene.emissions)
        self._random = random.Random(scene.seed)
        self._order = itertools.count()
        self._undecided: list[tuple[float, int, Arrival]] = []
        self._in_transit: list[tuple[float, int, Arrival]] = []
        self._references: dict[str, Reference] = {}

    def add(self, emission: Emission) -> None:
        heapq.heappush(self._waiting, emission)

    def until(self, now_s: float) -> list[Received]:
        """All that has come in since the last call."""
        while self._waiting and self._waiting[0].t_s <= now_s:
            self._hear(self._scene.flight(heapq.heappop(self._waiting)))
        while self._undecided and self._undecided[0][0] <= now_s:
            self._send(*heapq.heappop(self._undecided))
        received = []
        while self._in_transit and self._in_transit[0][0] <= now_s:
            at_s, _, arrival = heapq.heappop(self._in_transit)
            received.append(Received(arrival, at_s))
        return received

    def _hear(self, flight: Flight) -> None:
        for anchor in self._scene.anchors_in_earshot(flight):
            microphone = self._scene.microphones[anchor]
            for channel in range(microphone.channels):
                truth = self._scene.true_arrival(flight, anchor, channel)
                if not (truth and truth.t > 0 and truth.scene_s < microphone.dead_from_s):
                    continue
                if arrival := self._measure(flight, anchor, channel, truth):
                    decided_s = truth.scene_s + self._errors.decision_s
                    heapq.heappush(self._undecided, (decided_s, next(self._order), arrival))

    def _measure(self, flight: Flight, anchor: str, channel: int, truth: TrueArrival) -> Arrival | None:
        scene, errors, name = self._scene, self._errors, flight.emission.source
        rng = random.Random(draws(scene.seed, *flight.emission, anchor, channel)[0])
        loss_db, missed = (truth.block.loss_db, errors.missed_blocked) if truth.block else (0, errors.missed)
        if truth.doorway and not truth.los:
            loss_db -= 20 * math.log10(diffraction_gain(truth.late_m, scene.site.signal.band_hz[0]))
            missed = errors.missed_next_room
        clear_db = SNR_DB_AT_1_M + scene.sources[name].level_db_spl - 70
        clear_db -= 20 * math.log10(max(truth.range_m, 0.02)) + AIR_DB_PER_M * truth.range_m
        if rng.random() < missed or clear_db < FAINTEST_SNR_DB:
            return None
        snr_db, late_m, radial_mps = clear_db - loss_db, truth.late_m, truth.heard_radial_mps
        if snr_db < FAINTEST_SNR_DB or (rng.random() < errors.echo and truth.range_m > 1):
            snr_db, late_m = max(clear_db - 8, FAINTEST_SNR_DB), late_m + rng.uniform(*ECHO_LATE_M)
            radial_mps -= truth.radial_mps * rng.uniform(0, 2)  # an echo left in another direction
        late_m += errors.bias_m * draws("bias", scene.seed, name, anchor)[channel] + rng.gauss(0, errors.noise_m)
        evidence = errors.los_separation * rng.gauss(errors.los_separation * (0.5 if truth.los else -0.5), 1)
        return Arrival(
            anchor=anchor,
            source=name,
            epoch=EPOCH,
            t=truth.t + late_m / flight.sound_mps,
            sent_t=scene.microphones[anchor].clock.reading_s(truth.scene_s + errors.decision_s),
            sigma_s=max(errors.noise_m, 1e-4) / flight.sound_mps,
            los=evidence > 0,
            p_los=(1 + math.tanh(evidence / 2)) / 2,
            snr_db=snr_db + rng.gauss(0, 1.5),
            radial_mps=radial_mps + rng.gauss(0, errors.radial_mps),
            microphone=1 if channel else 0,
        )

    def _send(self, decided_s: float, order: int, arrival: Arrival) -> None:
        if reference := self._references.get(arrival.anchor):
            arrival = msgspec.structs.replace(arrival, reference=reference, tdoa_s=arrival.t - reference.t)
        if arrival.source in self._scene.site.speakers and arrival.microphone == 0:
            self._references[arrival.anchor] = Reference(arrival.source, arrival.t)
        delay_s = self._errors.network_s * self._random.expovariate(1)
        if self._random.random() < self._errors.delayed:
            delay_s += self._random.uniform(0, self._errors.delayed_s)
        heapq.heappush(self._in_transit, (decided_s + delay_s, order, arrival))


def arrivals(scene: Scene, errors: ArrivalErrors | None = None) -> Iterator[Received]:
    """The whole scene, made a second at a time."""
    stream = ArrivalStream(scene, errors)
    for second in range(math.ceil(scene.seconds)):
        yield from stream.until(second)
    yield from stream.until(math.inf)
