"""The paper's localisation loop: one ping of a tag, one of the reference speaker, and no memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.los.dual import SAME_PING_S
from chirpfix.messages import Fix
from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Site
from chirpfix.sound.ping import PING_S
from chirpfix_tools.paper_chain.receiving import Reception
from chirpfix_tools.paper_chain.solvers import Differences, chan, taylor

LATEST_START_S = 0.3  # between two recordings, with the time of flight
OUTSIDE_M = 0.5  # a position this far outside the site's bounds is thrown away
UNKNOWN = (math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class _Ping:
    source: str
    t_s: float  # roughly, on the first anchor's recording
    heard: dict[str, Reception]


def check_site(site: Site) -> None:
    unplaced = [name for name, anchor in site.anchors.items() if anchor.position is None]
    unplaced += [name for name, speaker in site.speakers.items() if site.speaker_position(speaker) is None]
    if len(site.area_names()) != 1 or unplaced or not site.speakers:
        raise ChirpfixError(
            "the paper's chain needs one area, a speaker, and a position for every anchor and speaker. "
            'Use a site like that of the scene "square" or "walk".'
        )


def paper_fixes(site: Site, receptions: Sequence[Reception], extended: bool = False) -> list[Fix]:
    """`extended` takes our detector's times, which Doppler does not shift, and drops every NLOS path."""
    check_site(site)
    pings = _pings(site, receptions)
    references = [ping for ping in pings if ping.source in site.speakers]
    fixes = (_loop(site, ping, references, extended) for ping in pings if ping.source in site.tags)
    return sorted(filter(None, fixes), key=lambda fix: fix.t)


def _loop(site: Site, ping: _Ping, references: list[_Ping], extended: bool) -> Fix | None:
    area, height_m = site.area_names()[0], site.tags[ping.source].height
    clear = [anchor for anchor, reception in ping.heard.items() if reception.los]
    blocked = [anchor for anchor in ping.heard if anchor not in clear]
    if not references or (len(blocked) > 1 and not extended):
        return None
    nearest = sorted(references, key=lambda reference: abs(reference.t_s - ping.t_s))[:3]
    reference = max(nearest, key=lambda one: sum(anchor in one.heard and one.heard[anchor].los for anchor in clear))
    used = [anchor for anchor in clear if anchor in reference.heard]
    if len(used) < (4 if height_m is None else 3):
        return None

    temperature_c = site.area(area).temperature_c
    sound_mps = sound_speed_mps(ROOM_TEMPERATURE_C if temperature_c is None else temperature_c)
    speaker = np.array(site.speaker_position(site.speakers[reference.source]))
    # Both times are on one anchor's clock, so its offset cancels. What is left over is common to all anchors.
    ranges_m = np.array(
        [
            sound_mps * (_time_s(ping.heard[anchor], extended) - _time_s(reference.heard[anchor], extended))
            + math.dist(speaker, _microphone(site, reference.heard[anchor]))
            for anchor in used
        ]
    )
    microphones = np.array([_microphone(site, ping.heard[anchor]) for anchor in used])
    position = _solve(Differences(microphones, ranges_m[1:] - ranges_m[0], height_m), site.area(area).bounds)
    if position is None:
        return None
    x, y, z = position.tolist()
    t = ping.t_s - float(np.linalg.norm(microphones - position, axis=1).mean()) / sound_mps + PING_S / 2
    return Fix(
        tag=ping.source, t=t, x=x, y=y, z=z, los=clear, nlos=blocked, area=area,
        r95_m=math.nan, velocity=UNKNOWN, covariance=(UNKNOWN, UNKNOWN, UNKNOWN),
    )  # fmt: skip


def _solve(measured: Differences, bounds: Sequence[Sequence[float]] | None) -> np.ndarray | None:
    def outside(position: np.ndarray) -> bool:
        return bounds is not None and math.dist(position, np.clip(position, bounds[0], bounds[1])) > OUTSIDE_M

    roots = sorted(chan(measured), key=lambda root: (outside(root), np.linalg.norm(measured.misfit_m(root))))
    position = taylor(measured, roots[0]) if roots else None
    return None if position is None or outside(position) else position


def _time_s(reception: Reception, extended: bool) -> float:
    return reception.detector_s if extended else reception.gcc_s


def _microphone(site: Site, reception: Reception) -> np.ndarray:
    anchor = site.anchors[reception.anchor]
    return np.array(anchor.position) + np.array(anchor.second_microphone if reception.microphone else 0)


def _pings(site: Site, receptions: Sequence[Reception]) -> list[_Ping]:
    by_anchor = {anchor: [one for one in receptions if one.anchor == anchor] for anchor in site.anchors}
    first = next(filter(None, by_anchor.values()), [])
    leads_s = {anchor: _lead_s(own, first) for anchor, own in by_anchor.items()}
    pings: list[_Ping] = []
    for reception in sorted(receptions, key=lambda one: (one.source, one.gcc_s - leads_s[one.anchor])):
        t_s = reception.gcc_s - leads_s[reception.anchor]
        if not pings or pings[-1].source != reception.source or t_s - pings[-1].t_s > 2 * SAME_PING_S:
            pings.append(_Ping(reception.source, t_s, {}))
        pings[-1].heard.setdefault(reception.anchor, reception)
    return pings


def _lead_s(own: list[Reception], first: list[Reception]) -> float:
    """Roughly how much earlier one recording started than the first: the commonest gap between like pings."""
    gaps_s = np.subtract.outer([one.gcc_s for one in own], [one.gcc_s for one in first])
    alike = np.array([one.source for one in own], str)[:, None] == np.array([one.source for one in first], str)
    gaps_s = np.sort(gaps_s[alike & (np.abs(gaps_s) < LATEST_START_S)])
    if not len(gaps_s):
        return 0.0
    ends = gaps_s.searchsorted(gaps_s + SAME_PING_S / 2)
    start = int(np.argmax(ends - np.arange(len(gaps_s))))
    return float(np.median(gaps_s[start : ends[start]]))
