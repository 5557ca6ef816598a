"""Labels from geometry: where the clear paths alone fix a tag, a spare path that is late was blocked."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from chirpfix.messages import Arrival, Fix
from chirpfix.offline import answers
from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.site import Site
from chirpfix.solver.epochs import Epochs
from chirpfix.solver.tracking import paths_needed
from chirpfix.sound.ping import PING_S

Heard = Sequence[tuple[float, Arrival]]  # each with the time when the hub got it

NO_OPINION = 0.51  # over a half, so that the solver forgives the few centimetres that a grazing echo adds
SAME_PING_S = 0.08  # under half the shortest interval between pings, and over the network's jitter
WIDEST_R95_M = 0.15
MICROPHONES_AGREE_M = 0.02


class Label(NamedTuple):
    row: int  # of what was heard
    los: bool
    fix: Fix | None  # none for an anchor's own speaker


def fixes_from(site: Site, heard: Heard) -> list[Fix]:
    return [answer for answer in answers(site, heard) if isinstance(answer, Fix)]


def labelled(site: Site, heard: Heard) -> Iterator[Label]:
    """The solver is not told what the anchors made of the tags' paths, or a model would learn its own mistakes."""
    blind = [(now_s, replace(a, p_los=NO_OPINION) if a.source in site.tags else a) for now_s, a in heard]
    sure: dict[tuple[str, str], list[Fix]] = defaultdict(list)
    for fix in fixes_from(site, blind):
        needed = paths_needed(site.tags[fix.tag].height)
        if len(fix.los) >= needed and fix.r95_m <= WIDEST_R95_M:
            sure[fix.tag, fix.area].append(fix)

    paths: dict[tuple[str, float, str], list[tuple[float, Label]]] = defaultdict(list)
    epochs: dict[str, Epochs] = defaultdict(Epochs)
    for index, (now_s, arrival) in enumerate(heard):
        anchor = site.anchors[arrival.anchor]
        if epochs[arrival.anchor].admit(arrival, now_s) in ("stale", "old_epoch"):
            continue
        if (speaker := site.speakers.get(arrival.source)) and speaker.anchor == arrival.anchor:
            yield Label(index, True, None)  # nothing fits between an anchor and its own speaker
        middle_s = arrival.t + PING_S / 2 + epochs[arrival.anchor].offset_s
        fixes = sure.get((arrival.source, anchor.area), [])
        after = bisect_left(fixes, middle_s, key=lambda fix: fix.t)
        for fix in fixes[max(after - 1, 0) : after + 1]:
            if anchor.position is None or arrival.anchor not in fix.los + fix.nlos:
                continue
            microphone = np.add(anchor.position, (arrival.microphone and anchor.second_microphone) or 0)
            flight_s = math.dist(microphone, (fix.x, fix.y, fix.z)) / NOMINAL_SOUND_MPS
            if abs(middle_s - flight_s - fix.t) < SAME_PING_S:
                label = Label(index, arrival.anchor in fix.los, fix)
                paths[fix.tag, fix.t, arrival.anchor].append((arrival.t - flight_s, label))

    for microphones in paths.values():
        earliest_s = min(microphones)[0]
        for left_s, label in microphones:  # a fix calls an anchor clear if either of its microphones is
            if not label.los or (left_s - earliest_s) * NOMINAL_SOUND_MPS < MICROPHONES_AGREE_M:
                yield label
