"""Distances between anchors from their speakers' pings, with no positions and no common clock.

A ping is timed at another anchor against its own. The clocks' offset enters the two directions with opposite signs.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.solver.clocks import middle_s
from chirpfix.solver.epochs import Epochs
from chirpfix.solver.grouping import WAIT_S, Group, Grouper

FARTHEST_APART_S = 15.0  # two pings further apart than this have too much clock wander between them
SAME_PATH_S = 6e-5  # 2 cm
LARGEST_RATE = 3e-4


@dataclass(frozen=True)
class Link:
    """`length_m` is the mean of the paths from each one's speaker to the other's microphone."""

    speakers: tuple[str, str]
    length_m: float
    sigma_m: float
    p_los: float


@dataclass(frozen=True)
class _Crossing:
    at_s: float
    lag_s: float  # the far anchor's time less the near one's
    sigma_s: float
    p_los: float


def measure_links(site: Site, area: str, received: Iterable[tuple[float, Arrival]], speed_mps: float) -> list[Link]:
    """`received` is each arrival with the time at which it reached this machine."""
    speakers = {name: speaker for name, speaker in site.speakers_in(area).items() if speaker.anchor}
    crossings: dict[tuple[str, str], dict[frozenset[str], list[_Crossing]]] = defaultdict(lambda: defaultdict(list))
    for ping in _pings(site, area, ((at_s, arrival) for at_s, arrival in received if arrival.source in speakers)):
        if own := ping.arrivals.get((str(speakers[ping.source].anchor), 0)):
            for (anchor, _), far in ping.arrivals.items():
                crossing = _Crossing(ping.time_s, middle_s(far) - middle_s(own), far.sigma_s, far.p_los)
                epochs = frozenset({f"{own.anchor}/{own.epoch}", f"{anchor}/{far.epoch}"})
                crossings[ping.source, anchor][epochs].append(crossing)
    links = []
    for (first, one), (second, other) in combinations(speakers.items(), 2):
        out, back = crossings[first, str(other.anchor)], crossings[second, str(one.anchor)]
        trips = [trip for epochs in out.keys() & back.keys() for trip in _round_trips(out[epochs], back[epochs])]
        if trips and one.anchor != other.anchor:
            lag_s, sigma_s, p_los = _direct_trip(np.array(sorted(trips)))
            length_m = (lag_s * speed_mps + one.gap_m + other.gap_m) / 2
            links.append(Link((first, second), length_m, sigma_s * speed_mps / 2, p_los))
    return links


def _pings(site: Site, area: str, received: Iterable[tuple[float, Arrival]]) -> list[Group]:
    epochs = {name: Epochs() for name in site.anchors_in(area)}
    grouper, now_s = Grouper({(name, 0) for name in epochs}), 0.0
    groups: list[Group] = []
    for now_s, arrival in received:
        epoch = epochs.get(arrival.anchor)
        if epoch and not arrival.microphone and epoch.admit(arrival, now_s) in ("fresh", "restarted"):
            groups += grouper.overdue(now_s)
            groups += grouper.add(arrival, arrival.t + epoch.offset_s, False, now_s) or []
    return groups + grouper.overdue(now_s + WAIT_S)


def _round_trips(out: list[_Crossing], back: list[_Crossing]) -> list[tuple[float, float, float]]:
    """Each outward ping with the nearest returning one: their summed lag, its deviation, and their p_los."""
    slopes = [
        sign * (later.lag_s - earlier.lag_s) / (later.at_s - earlier.at_s)
        for sign, crossings in ((1, out), (-1, back))
        for index, earlier in enumerate(crossings)
        for later in crossings[index + 1 : index + 6]
    ]
    if not (slopes := [slope for slope in slopes if abs(slope) < LARGEST_RATE]):
        return []
    rate, trips = float(np.median(slopes)), []
    for there in out:
        home = min(back, key=lambda crossing: abs(crossing.at_s - there.at_s))
        if abs(apart_s := there.at_s - home.at_s) < FARTHEST_APART_S:
            lag_s = there.lag_s + home.lag_s - rate * apart_s
            trips.append((lag_s, float(np.hypot(there.sigma_s, home.sigma_s)), min(there.p_los, home.p_los)))
    return trips


def _direct_trip(trips: np.ndarray) -> tuple[float, float, float]:
    """The earliest trips that several others agree with, since a blocked path is only ever late."""
    agreeing = np.abs(trips[:, :1] - trips[:, 0]) < SAME_PATH_S
    support = agreeing @ (trips[:, 2] + 0.05)
    chosen = trips[agreeing[(support >= 0.6 * support.max()).argmax()]]
    weights = (chosen[:, 2] + 0.05) / chosen[:, 1] ** 2
    lag_s, sigma_s, p_los = (weights @ chosen / weights.sum()).tolist()
    if np.count_nonzero(trips[:, 0] < lag_s - 2 * SAME_PATH_S) > 1:
        return lag_s, sigma_s, 0.0  # a faint, earlier path was heard now and then, so this one is an echo
    return lag_s, sigma_s, p_los if len(chosen) > 1 else p_los / 2
