"""Which zones a tag is in, decided so that an edge or a vague fix causes no flicker."""

import math
from collections.abc import Iterable, Mapping

from chirpfix.site.zones import Zone

SURE_SHARE = 0.8  # of a fix's probability must lie inside a zone to enter it
DOUBTFUL_SHARE = 0.05
LEAVING_MARGIN_M = 0.15  # a worn tag sways by this much while its wearer stands still
FIXES_IN_A_ROW = 2  # one stray fix changes nothing
ROUGH_FIXES_IN_A_ROW = 5  # of Bluetooth, whose errors last for seconds
DOUBT_LASTS_S = 30.0  # a tag that is neither clearly in nor clearly out keeps its zone for this long

# Equally likely places around a fix whose r95_m is 1: a round Gaussian, sampled along a sunflower's spiral.
_GOLDEN_ANGLE, _PLACES = math.pi * (3 - math.sqrt(5)), 40
_RADII = [math.sqrt(math.log(1 - (k + 0.5) / _PLACES) / math.log(0.05)) for k in range(_PLACES)]
_CLOUD = [(r * math.cos(k * _GOLDEN_ANGLE), r * math.sin(k * _GOLDEN_ANGLE)) for k, r in enumerate(_RADII)]
_CLOUD_RADIUS = _RADII[-1]


class Outline:
    """One zone's shape."""

    def __init__(self, zone: Zone) -> None:
        self.floor, self.area_m2 = zone.floor, zone.area_m2
        self._edges = zone.edges
        xs, ys = zip(*zone.corners, strict=True)
        self._box = min(xs), max(xs), min(ys), max(ys)

    def contains(self, x: float, y: float) -> bool:
        crossings = sum(
            (ay > y) != (by > y) and x < ax + (y - ay) * (bx - ax) / (by - ay) for (ax, ay), (bx, by) in self._edges
        )
        return crossings % 2 == 1

    def depth_m(self, x: float, y: float) -> float:
        """The distance to the nearest edge; negative outside."""
        nearest_m = math.inf
        for (ax, ay), (bx, by) in self._edges:
            dx, dy = bx - ax, by - ay
            along = min(1, max(0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy or 1)))
            nearest_m = min(nearest_m, math.hypot(x - ax - along * dx, y - ay - along * dy))
        return nearest_m if self.contains(x, y) else -nearest_m

    def share(self, x: float, y: float, r95_m: float) -> float:
        """The probability that a tag with this fix is inside."""
        west, east, south, north = self._box
        if not (west - r95_m < x < east + r95_m and south - r95_m < y < north + r95_m):
            return 0.0
        if abs(depth_m := self.depth_m(x, y)) > _CLOUD_RADIUS * r95_m:
            return float(depth_m > 0)
        return sum(self.contains(x + r95_m * dx, y + r95_m * dy) for dx, dy in _CLOUD) / _PLACES


class Whereabouts:
    """One tag's zones."""

    def __init__(self, zones: Iterable[str] = ()) -> None:
        self.zones = set(zones)
        self._streaks: dict[str, int] = {}  # fixes in a row that speak for a change
        self._doubted_since_s: dict[str, float] = {}

    def move(
        self,
        outlines: Mapping[str, Outline],
        floor: str | None,
        x: float,
        y: float,
        r95_m: float,
        t: float,
        in_a_row: int = FIXES_IN_A_ROW,
        room: str | None = None,
    ) -> None:
        """`room` is a zone that the tag is known to be in, wherever in it that is."""
        streaks, doubted_since_s = {}, {}
        for name, outline in outlines.items():
            on_its_floor = outline.floor in (None, floor)
            share = outline.share(x, y, r95_m) if on_its_floor else 0.0
            if name == room:
                changing = name not in self.zones
            elif name not in self.zones:
                changing = share >= SURE_SHARE
            elif changing := share <= DOUBTFUL_SHARE:
                doubted_since_s[name] = since_s = self._doubted_since_s.get(name, t)
                clearly_out = not on_its_floor or -outline.depth_m(x, y) > max(r95_m, LEAVING_MARGIN_M)
                changing = clearly_out or t - since_s > DOUBT_LASTS_S
            if changing:
                streaks[name] = self._streaks.get(name, 0) + 1
                if streaks[name] >= in_a_row:
                    self.zones ^= {name}
                    del streaks[name]
        self._streaks, self._doubted_since_s = streaks, doubted_since_s
