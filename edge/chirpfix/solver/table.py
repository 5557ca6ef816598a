"""Positions from arrival times that already share a clock. Each row stands alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chirpfix.site.layout import Bounds
from chirpfix.solver.consensus import Consensus, explore
from chirpfix.solver.locator import WIDEST_R95_M
from chirpfix.solver.multilateration import POSITION, Ranges
from chirpfix.solver.paths import LEAST_P_LOS, MOST_P_LOS
from chirpfix.solver.tracking import fresh_priors, paths_needed
from chirpfix.solver.volume import Volume

UNLABELLED_P_LOS = 0.9
WILD_PER_M = 0.15  # other people's detectors are also wrong by being early
RADIO_FROM_MPS = 1e5
# What is assumed of the ranges until the table shows better, and the least that it can show.
SOUND_SIGMAS_M, RADIO_SIGMAS_M = (0.02, 0.006), (0.15, 0.03)
SAMPLED_ROWS = 60
ASSUMED_DEGREES = 2  # the weight of that assumption, in spare ranges
NO_DOPPLER_MPS = 1e3


@dataclass(frozen=True)
class RowFix:
    row: int
    position: np.ndarray
    r95_m: float
    clear: np.ndarray  # per anchor; False where it was late or unheard


def solve_rows(
    anchors: np.ndarray,
    times_s: np.ndarray,
    speed_mps: float,
    p_los: np.ndarray | None = None,
    bounds: Bounds | None = None,
    height_m: float | None = None,
) -> Iterator[RowFix]:
    """`anchors` is (n, 3); `times_s` and `p_los` are (rows, n), with NaN where there is none.

    The timing noise is learnt from the rows' own residuals. A row that does not settle a position is left out.
    """
    volume = Volume.around(anchors, bounds)
    priors, unknowns = fresh_priors(volume, height_m), paths_needed(height_m)
    p_los = np.nan_to_num(np.full_like(times_s, np.nan) if p_los is None else p_los, nan=UNLABELLED_P_LOS)
    p_los, heard = p_los.clip(LEAST_P_LOS, MOST_P_LOS), np.isfinite(times_s)
    solvable = (heard.sum(axis=1) >= unknowns).nonzero()[0]

    def solve(row: int, sigma_m: float) -> Consensus:
        used, none = heard[row], np.zeros(heard[row].sum())
        range_m = (times_s[row, used] - np.median(times_s[row, used])) * speed_mps
        ranges = Ranges(
            anchors[used], range_m, none + sigma_m, p_los[row, used], none, none + NO_DOPPLER_MPS, WILD_PER_M
        )
        return Consensus.of(explore(ranges, priors, np.arange(len(priors.mean)), volume, unknowns + 2))

    assumed_m, least_m = RADIO_SIGMAS_M if speed_mps > RADIO_FROM_MPS else SOUND_SIGMAS_M
    sigma_m, sampled = assumed_m, solvable[:: len(solvable) // SAMPLED_ROWS + 1]
    for _ in range(4):
        squares, degrees = ASSUMED_DEGREES * assumed_m**2, ASSUMED_DEGREES
        for found in (solve(row, sigma_m) for row in sampled):
            clear, late_m = found.hypotheses.clear[found.likely], found.hypotheses.late_m[found.likely]
            squares += found.weights @ (clear * late_m**2).sum(axis=1)
            degrees += found.weights @ (clear.sum(axis=1) - unknowns).clip(min=0)
        before_m, sigma_m = sigma_m, max(float(np.sqrt(squares / degrees)), least_m)
        if abs(sigma_m / before_m - 1) < 0.1:
            break
    for row in solvable.tolist():
        found = solve(row, sigma_m)
        if (r95_m := found.r95_m()) <= max(WIDEST_R95_M, 25 * sigma_m):
            clear = heard[row].copy()
            clear[heard[row]] = found.p_clear > 0.5
            yield RowFix(row, found.state[POSITION], r95_m, clear)
