"""How good a list of fixes is."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.messages import Fix
from chirpfix_tools.simulator.scene import Scene

WRONG_M = 0.5


@dataclass(frozen=True)
class TrueFix:
    """Where a tag was at the middle of one ping, and which anchors had a clear path."""

    tag: str
    t: float
    x: float
    y: float
    z: float
    los: tuple[str, ...]


@dataclass(frozen=True)
class Score:
    """Shares run from 0 to 1. All but the first three are over the fixes, and NaN if there are none."""

    pings: int
    fixes: int
    answered: float  # the yield: pings with a fix within WRONG_M
    median_m: float
    p95_m: float
    wrong: float  # farther off than WRONG_M
    inside_r95: float
    median_r95_m: float
    los_accuracy: float  # over the anchors that the fixes name


def true_fixes(scene: Scene, clock: str | None = None) -> list[TrueFix]:
    """One per ping of a tag, timed in scene time or on the anchor `clock`. `locate` uses the site's first anchor."""
    truth = []
    for emission in sorted(scene.emissions):
        if emission.source in scene.site.tags:
            flight = scene.flight(emission)
            paths = {anchor: scene.true_arrival(flight, anchor) for anchor in scene.anchors_in_earshot(flight)}
            t = scene.microphones[clock].clock.reading_s(flight.times_s[1]) if clock else flight.times_s[1]
            clear = tuple(anchor for anchor, path in paths.items() if path and path.los)
            truth.append(TrueFix(emission.source, t, *flight.positions[1], clear))
    return truth


def score(fixes: Iterable[Fix], truth: Sequence[TrueFix], after_s: float = -math.inf) -> Score:
    """Matches each fix to its tag's nearest ping in time, and leaves out the pings before `after_s`.

    Errors are in three dimensions. A fix of a tag that never pinged is wrong.
    """
    pings: dict[str, list[TrueFix]] = defaultdict(list)
    for ping in sorted(truth, key=lambda ping: ping.t):
        pings[ping.tag].append(ping)
    errors_m, radii_m, verdicts, answered = [], [], [], set()
    for fix in fixes:
        later = bisect(pings[fix.tag], fix.t, key=lambda ping: ping.t)
        true = min(pings[fix.tag][max(later - 1, 0) : later + 1], key=lambda ping: abs(ping.t - fix.t), default=None)
        if (true or fix).t < after_s:
            continue
        errors_m.append(math.dist((fix.x, fix.y, fix.z), (true.x, true.y, true.z)) if true else math.inf)
        radii_m.append(fix.r95_m)
        if true:
            verdicts += [anchor in true.los for anchor in fix.los] + [anchor not in true.los for anchor in fix.nlos]
        if errors_m[-1] <= WRONG_M:
            answered.add(true)
    stated = [pair for pair in zip(errors_m, radii_m, strict=True) if not math.isnan(pair[1])]
    count = sum(ping.t >= after_s for ping in truth)
    return Score(
        pings=count,
        fixes=len(errors_m),
        answered=len(answered) / max(count, 1),
        median_m=_quantile(errors_m, 0.5),
        p95_m=_quantile(errors_m, 0.95),
        wrong=_share([error_m > WRONG_M for error_m in errors_m]),
        inside_r95=_share([error_m <= radius_m for error_m, radius_m in stated]),
        median_r95_m=_quantile([radius_m for _, radius_m in stated], 0.5),
        los_accuracy=_share(verdicts),
    )


def _quantile(values: list[float], share: float) -> float:
    return float(np.quantile(values, share, method="inverted_cdf")) if values else math.nan


def _share(flags: list[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan
