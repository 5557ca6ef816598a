"""Dual receiving: what one anchor makes of a ping heard on two microphones, and of the pings before it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from chirpfix.los.evidence import Evidence
from chirpfix.messages import Arrival

RETENTION_DB = 13.0  # a first path barely over the detector's own threshold is as likely to be a scrap of an echo
TRUST = 0.95  # in the classifier, since no site is quite like the rooms that it learnt from
APART = 0.3  # the odds that something blocks just one of two microphones a hand apart
MEMORY_S = 0.3  # evidence fades by e in this time, which is how long a walker takes to cross a path
SAME_PING_S = 0.075  # half a ping: one source cannot start two so close together


@dataclass(frozen=True)
class Reception:
    kept: Arrival | None  # None is the paper's "invalid reception"
    evidence: Evidence  # that at least one microphone has a clear path


def retained(arrivals: Sequence[Arrival], retention_db: float, order: Callable[[Arrival], float]) -> list[Arrival]:
    """The three RSS rules: of two that are strong enough, the first is kept; of one, that one; otherwise neither.

    It gives all that are strong enough, the kept one first. The RSS is the first path's level over the noise.
    """
    return sorted((arrival for arrival in arrivals if arrival.snr_db >= retention_db), key=order)


def receive(arrivals: Sequence[Arrival], retention_db: float = RETENTION_DB) -> Reception:
    """One ping's arrivals, one for each microphone that heard it. The first is the first to arrive."""
    strong = retained(arrivals, retention_db, attrgetter("t"))
    if not strong:
        return Reception(None, Evidence())
    evidence = Evidence.from_probability(strong[0].p_los)
    for arrival in strong[1:]:
        evidence = evidence.either(Evidence.from_probability(arrival.p_los), APART)
    return Reception(strong[0], evidence.discounted(TRUST))


def faded(evidence: Evidence, age_s: float) -> Evidence:
    return evidence.discounted(math.exp(-abs(age_s) / MEMORY_S))


class LinkBelief:
    """The evidence about one source at one anchor, within one epoch."""

    def __init__(self) -> None:
        self._earlier = Evidence()
        self._ping: list[Arrival] = []

    @property
    def reception(self) -> Reception:
        """Of the latest ping alone."""
        return receive(self._ping)

    @property
    def evidence(self) -> Evidence:
        """Of the latest ping, combined with those before it."""
        return self._earlier.combined(self.reception.evidence)

    def add(self, arrival: Arrival) -> None:
        if self._ping and abs(age_s := arrival.t - self._ping[0].t) > SAME_PING_S:
            self._earlier, self._ping = faded(self.evidence, age_s), []
        self._ping.append(arrival)


class Beliefs:
    """Every source's `LinkBelief` at one anchor."""

    def __init__(self) -> None:
        self._links: defaultdict[str, LinkBelief] = defaultdict(LinkBelief)

    def attach(self, arrivals: Sequence[Arrival]) -> list[Arrival]:
        """Fills in `belief` and `kept`, for arrivals in order of `sent_t`. None waits for the other microphone."""
        attached = []
        for _, decided_together in groupby(arrivals, key=lambda arrival: arrival.sent_t):
            together = list(decided_together)
            for arrival in together:
                self._links[arrival.source].add(arrival)
            for arrival in together:
                link = self._links[arrival.source]
                belief, plausibility = link.evidence.interval
                kept = link.reception.kept is arrival
                attached.append(replace(arrival, belief=(round(belief, 3), round(plausibility, 3)), kept=kept))
        return attached
