"""One answer per tag: while it has no acoustic fix, its topic carries the best other evidence."""

import math
import statistics
from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import pairwise

from chirpfix.hub.floors import floors_by_area
from chirpfix.hub.output import Output
from chirpfix.hub.service import Hub
from chirpfix.live_messages import FixSource, LiveFix
from chirpfix.site import Site

SOONEST_S = 2.0  # after the last acoustic fix
MISSED_PINGS = 2.5  # a tag that pings seldom has not lost its sound between two pings
STANDS_FOR_S = 3.0  # each source speaks at least every 2 s, so one that is older has stopped
OLDEST_ESTIMATE_S = 4.5  # the slowest source dates its answers back by 2 s, and may take 2 s more
UNKNOWN_HEIGHT_M = 1.0  # at 95 %: from a bag on the floor to a raised hand
R95_IN_SIGMAS = math.sqrt(-2 * math.log(0.05))  # of a round Gaussian in the plane


@dataclass(frozen=True)
class Estimate:
    source: FixSource
    t: float
    x: float
    y: float
    r95_m: float
    floor: str | None  # None for any
    room: str | None = None


@dataclass
class _TagState:
    acoustic: LiveFix | None = None
    acoustic_times: deque[float] = field(default_factory=lambda: deque(maxlen=8))
    patience_s: float = SOONEST_S
    published_t: float = -math.inf
    offers: dict[FixSource, tuple[float, float]] = field(default_factory=dict)  # when each came, and its r95_m


class Fallback(Output):
    """Sources call `offer`."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._floors: dict[str, str] = {}
        self._tags: dict[str, _TagState] = defaultdict(_TagState)

    def on_site(self, site: Site) -> None:
        self._floors = floors_by_area(site)
        for tag in self._tags.keys() - site.tags.keys():
            del self._tags[tag]

    def on_fix(self, fix: LiveFix) -> None:
        state = self._tags[fix.tag]
        state.published_t = fix.t
        if fix.source == "acoustic":
            state.acoustic = fix
            state.acoustic_times.append(fix.t)
            gaps_s = [later - earlier for earlier, later in pairwise(state.acoustic_times)] or [0.0]
            before_it_is_lost_s = self._hub.site.tags[fix.tag].lost_after_s / 2
            state.patience_s = max(SOONEST_S, min(MISSED_PINGS * statistics.median_low(gaps_s), before_it_is_lost_s))

    def last_acoustic(self, tag: str) -> LiveFix | None:
        return self._tags[tag].acoustic

    def has_lost_sound(self, tag: str, now_s: float) -> bool:
        state = self._tags[tag]
        return state.acoustic is None or now_s - state.acoustic.t - state.acoustic.age_s > state.patience_s

    def offer(self, tag: str, estimate: Estimate) -> None:
        """Publishes it, unless sound or another source knows better, or it is older than the tag's last fix."""
        state, now_s = self._tags[tag], self._hub.link.clock()
        if now_s - estimate.t > OLDEST_ESTIMATE_S:
            self._hub.dropped["stale"] += 1
            return
        state.offers[estimate.source] = now_s, estimate.r95_m
        best_m = min(r95_m for at_s, r95_m in state.offers.values() if now_s - at_s <= STANDS_FOR_S)
        is_wanted = self.has_lost_sound(tag, now_s) and estimate.t > state.published_t and estimate.r95_m <= best_m
        if is_wanted and (fix := self._as_fix(tag, estimate, now_s)):
            self._hub.publish_fix(fix)

    def _as_fix(self, tag: str, estimate: Estimate, now_s: float) -> LiveFix | None:
        site = self._hub.site
        areas = {area for area, floor in self._floors.items() if estimate.floor in (None, floor)}
        placed = [(anchor.area, anchor.position or anchor.near) for anchor in site.anchors.values()]
        on_floor = [(area, position) for area, position in placed if position and area in areas]
        if not on_floor:
            return None
        area, _ = min(on_floor, key=lambda anchor: math.dist(anchor[1][:2], (estimate.x, estimate.y)))
        z, height_error_m = site.tags[tag].height, 0.0
        if z is None:
            last, height_error_m = self.last_acoustic(tag), UNKNOWN_HEIGHT_M
            heights = [position[2] for its_area, position in on_floor if its_area == area]
            z = last.z if last and last.area in areas else statistics.fmean(heights)
        flat, upright = round((estimate.r95_m / R95_IN_SIGMAS) ** 2, 3), (height_error_m / 2) ** 2
        return LiveFix(
            tag=tag,
            t=estimate.t,
            x=round(estimate.x, 2),
            y=round(estimate.y, 2),
            z=round(z, 2),
            r95_m=round(math.hypot(estimate.r95_m, height_error_m), 2),
            los=[],
            nlos=[],
            area=area,
            velocity=(0.0, 0.0, 0.0),
            covariance=((flat, 0.0, 0.0), (0.0, flat, 0.0), (0.0, 0.0, upright)),
            unix_time_s=round(self._hub.wall_clock() - (now_s - estimate.t), 4),
            age_s=round(now_s - estimate.t, 4),
            source=estimate.source,
            room=estimate.room,
        )
