"""The anchor and the hub with arrays in place of microphones and MQTT."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from chirpfix.anchor.listener import Listener
from chirpfix.errors import ChirpfixError
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Arrival, Fix, NoFix
from chirpfix.site import Site
from chirpfix.solver.area import AreaSolver, Event
from chirpfix.solver.grouping import WAIT_S
from chirpfix.solver.handover import Handover
from chirpfix.solver.twins import Twins
from chirpfix.sound.ping import SAMPLE_RATE

EPOCH = "recording"
TICK_S = 0.03


def detect(site: Site, samples: np.ndarray, rate: int = SAMPLE_RATE, anchor: str = "microphone") -> list[Arrival]:
    """The arrivals in one microphone's samples, (frames,) or (frames, channels), with full scale at 1."""
    return sorted(listen(site, anchor, [samples], rate, LosClassifier.load()), key=lambda arrival: arrival.t)


def locate(site: Site, recordings: Mapping[str, np.ndarray] | np.ndarray, rate: int = SAMPLE_RATE) -> list[Fix]:
    """Fixes from each anchor's samples by name, or from (frames, anchors) on one clock, in the site's order."""
    shared_clock = isinstance(recordings, np.ndarray)
    if isinstance(recordings, np.ndarray):
        check_channels(site, recordings.shape[-1])
        recordings = dict(zip(site.anchors, recordings.T, strict=True))
    if unknown := recordings.keys() - site.anchors.keys():
        raise ChirpfixError(f'the site has no anchor "{min(unknown)}". Name each recording after its anchor.')
    classifier = LosClassifier.load()
    streams = [listen(site, anchor, [samples], rate, classifier) for anchor, samples in recordings.items()]
    return [answer for answer in answers(site, as_received(streams), shared_clock) if isinstance(answer, Fix)]


def check_channels(site: Site, channels: int) -> None:
    if channels != len(site.anchors):
        raise ChirpfixError(
            f"the recording has {channels} channel(s) and the site {len(site.anchors)} anchors. "
            "Give one channel per anchor, in the site file's order, or one recording per anchor."
        )


def check_finite(samples: np.ndarray, name: str) -> None:
    if not np.isfinite(samples).all():
        raise ChirpfixError(f"{name}: the sound holds NaN or infinity. Export it again as 16- or 24-bit PCM.")


def listen(
    site: Site, anchor: str, blocks: Iterable[np.ndarray], rate: int, classifier: LosClassifier
) -> Iterator[Arrival]:
    """One anchor's arrivals, in the order in which it would publish them."""
    listener = Listener(site, anchor, classifier, EPOCH, rate)
    for block in blocks:
        check_finite(block, f'anchor "{anchor}"')
        yield from listener.hear(block[:, None] if block.ndim == 1 else block)
    yield from listener.finish()


def as_received(streams: Iterable[Iterable[Arrival]]) -> Iterator[tuple[float, Arrival]]:
    """Interleaves the anchors' arrivals as a hub on a perfect network would get them, with the time of each."""
    merged = heapq.merge(*streams, key=lambda arrival: (arrival.sent_t, arrival.anchor))
    return ((arrival.sent_t, arrival) for arrival in merged)


def answers(site: Site, received: Iterable[tuple[float, Arrival]], shared_clock: bool = False) -> Iterator[Fix | NoFix]:
    """What the hub would publish for these arrivals, each given with the time when it was received."""
    solvers = {area: AreaSolver(site, area, shared_clock) for area in site.area_names()}
    handover, twins, now_s = Handover(), Twins(), 0.0

    def published(events: Iterable[Event]) -> Iterator[Fix | NoFix]:
        results = (event for event in events if isinstance(event, Fix | NoFix) and handover.add(event))
        return filter(None, (twins.screen(result, site.tags[result.tag].height) for result in results))

    def catch_up(time_s: float) -> Iterator[Fix | NoFix]:
        for solver in solvers.values():
            yield from published(solver.advance(time_s))

    caught_up_s = -np.inf
    for now_s, arrival in received:
        if now_s > caught_up_s + TICK_S:
            yield from catch_up(caught_up_s := now_s)
        yield from published(solvers[site.anchors[arrival.anchor].area].add(arrival, now_s))
    yield from catch_up(now_s + WAIT_S)
