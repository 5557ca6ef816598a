"""Notices two devices that ping with one tag's code, by the tag seeming to leap to and fro."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

from chirpfix.messages import Fix, NoFix
from chirpfix.solver.tracking import paths_needed

COMPARED_WITHIN_S = 3.0
SLACK_M, SLACK_MPS, SLACK_MPS2 = 0.25, 0.5, 1.5  # for a velocity that is off, and a turn at 6 m/s2
DOUBTED_FOR_S = 1.8  # after a leap, so that a second device has time to show itself again
LEAPS = 3  # one stray fix makes two
DOUBLED_FOR_S = 7.0  # while two pings overlap only one is heard, and jitter seldom lets that last so long
DETAIL = "It leaps between places, so two devices seem to ping with its code. Switch one off, or give it its own."


@dataclass
class _Trail:
    latest: Fix | None = None
    checked: Fix | None = None  # the latest with a path to spare; such a fix is all but never a stray
    leaps_s: deque[float] = field(default_factory=lambda: deque([-math.inf] * LEAPS, LEAPS))
    doubled_until_s: float = -math.inf

    def follow(self, fix: Fix, checked: bool) -> None:
        proven = checked and _is_leap(self.checked, fix)
        if proven or _is_leap(self.latest, fix):
            self.leaps_s.append(fix.t)
            if proven or fix.t < max(self.doubled_until_s, self.leaps_s[0] + DOUBLED_FOR_S):
                self.doubled_until_s = fix.t + DOUBLED_FOR_S
        self.latest, self.checked = fix, fix if checked else self.checked


class Twins:
    """Site-wide, since the two may be in different areas."""

    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = defaultdict(_Trail)

    def screen(self, answer: Fix | NoFix, height_m: float | None) -> Fix | NoFix | None:
        """The answer; or None just after a leap; or `duplicate_code` in its place. `height_m` is the tag's."""
        trail = self._trails[answer.tag]
        if isinstance(answer, Fix):
            trail.follow(answer, checked=len(answer.los) > paths_needed(height_m))
        if answer.t < trail.doubled_until_s:
            return NoFix(
                tag=answer.tag,
                t=answer.t,
                area=answer.area,
                reason="duplicate_code",
                detail=DETAIL,
                heard_by=[*answer.los, *answer.nlos] if isinstance(answer, Fix) else answer.heard_by,
                p_los=1 if isinstance(answer, Fix) else answer.p_los,
            )
        return None if isinstance(answer, Fix) and answer.t < trail.leaps_s[-1] + DOUBTED_FOR_S else answer


def _is_leap(earlier: Fix | None, fix: Fix) -> bool:
    """Whether it is farther from the earlier one than their velocities and radii explain."""
    if earlier is None or (apart_s := abs(fix.t - earlier.t)) > COMPARED_WITHIN_S:
        return False
    start, half_s = (earlier.x, earlier.y, earlier.z), (fix.t - earlier.t) / 2
    expected = [at + (v + w) * half_s for at, v, w in zip(start, earlier.velocity, fix.velocity, strict=True)]
    slack_m = earlier.r95_m + fix.r95_m + SLACK_M + SLACK_MPS * apart_s + SLACK_MPS2 * apart_s**2
    return math.dist(expected, (fix.x, fix.y, fix.z)) > slack_m
