"""Notices two devices that ping with one tag's code, by the tag seeming to leap to and fro."""

import math
from collections import deque
from dataclasses import dataclass, field

from chirpfix.messages import Fix, NoFix

COMPARED_WITHIN_S = 3.0
SLACK_M, SLACK_MPS, SLACK_MPS2 = 0.25, 0.5, 1.5  # for a velocity that is off, and a turn at 6 m/s2
LEAPS, LEAPS_WITHIN_S = 4, 6.0  # one stray fix makes two leaps
DETAIL = "It leaps between places, so two devices seem to ping with its code. Switch one off, or give it its own."


@dataclass
class _Trail:
    latest: Fix
    published: Fix
    leaps_s: deque[float] = field(default_factory=lambda: deque(maxlen=LEAPS))
    doubled_until_s: float = -math.inf


class Twins:
    """Site-wide, since the two may be in different areas."""

    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = {}

    def screen(self, fix: Fix) -> Fix | NoFix | None:
        """The fix; or None for a leap that the next ping has yet to bear out; or the reason why none is given."""
        if (trail := self._trails.get(fix.tag)) is None:
            self._trails[fix.tag] = _Trail(fix, fix)
            return fix
        leapt, trail.latest = _is_leap(trail.latest, fix), fix
        if leapt:
            trail.leaps_s.append(fix.t)
            known = fix.t < trail.doubled_until_s
            if known or (len(trail.leaps_s) == LEAPS and fix.t - trail.leaps_s[0] < LEAPS_WITHIN_S):
                trail.doubled_until_s = fix.t + LEAPS_WITHIN_S
        if fix.t < trail.doubled_until_s:
            heard_by = [*fix.los, *fix.nlos]
            return NoFix(
                tag=fix.tag, t=fix.t, area=fix.area, reason="duplicate_code", detail=DETAIL, heard_by=heard_by, p_los=1
            )
        if leapt and _is_leap(trail.published, fix):
            return None
        trail.published = fix
        return fix


def _is_leap(earlier: Fix, fix: Fix) -> bool:
    """Whether it is farther from the earlier one than their velocities and radii explain."""
    if (apart_s := abs(fix.t - earlier.t)) > COMPARED_WITHIN_S:
        return False
    start, half_s = (earlier.x, earlier.y, earlier.z), (fix.t - earlier.t) / 2
    expected = [at + (v + w) * half_s for at, v, w in zip(start, earlier.velocity, fix.velocity, strict=True)]
    slack_m = earlier.r95_m + fix.r95_m + SLACK_M + SLACK_MPS * apart_s + SLACK_MPS2 * apart_s**2
    return math.dist(expected, (fix.x, fix.y, fix.z)) > slack_m
