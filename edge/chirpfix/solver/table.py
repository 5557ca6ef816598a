"""Positions from arrival times that already share a clock. Each row stands alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chirpfix.site.layout import Bounds
from chirpfix.solver.consensus import RADII_M, Consensus, explore, share_within
from chirpfix.solver.multilateration import POSITION, Ranges
from chirpfix.solver.paths import LEAST_P_LOS, MOST_P_LOS
from chirpfix.solver.robust_rows import SPARE_RANGES, fit_rows
from chirpfix.solver.tracking import fresh_priors, paths_needed
from chirpfix.solver.volume import Volume
from chirpfix.solver.withholding import WIDEST_R95_M

UNLABELLED_P_LOS = 0.9
WILD_PER_M = 0.15  # other people's detectors are also wrong by being early
RADIO_FROM_MPS = 1e5
# What is assumed of the ranges until the table shows better, and the least that it can show.
SOUND_SIGMAS_M, RADIO_SIGMAS_M = (0.02, 0.006), (0.15, 0.03)
SAMPLED_ROWS, NOISE_ROUNDS = 40, 4
BATCH_ROWS = 500
FARTHEST_M = 1e4  # keeps a mistyped time from overflowing
WIDEST_R95_SIGMAS = 25
ASSUMED_ROWS = 3  # the weight of that assumption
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
    table = _Table(anchors, times_s, speed_mps, p_los, bounds, height_m)
    sigma_m = table.noise_m(*(RADIO_SIGMAS_M if speed_mps > RADIO_FROM_MPS else SOUND_SIGMAS_M))
    for start in range(0, len(table.solvable), BATCH_ROWS):
        for fix in table.solve(table.solvable[start : start + BATCH_ROWS], sigma_m):
            if fix.r95_m <= max(WIDEST_R95_M, WIDEST_R95_SIGMAS * sigma_m):
                yield fix


class _Table:
    def __init__(
        self,
        anchors: np.ndarray,
        times_s: np.ndarray,
        speed_mps: float,
        p_los: np.ndarray | None,
        bounds: Bounds | None,
        height_m: float | None,
    ):
        self._anchors, self._height_m, self._needed = anchors, height_m, paths_needed(height_m)
        self._volume = Volume.around(anchors, bounds)
        self._priors = fresh_priors(self._volume, height_m)
        self._heard = np.isfinite(times_s)
        self.solvable = (self._heard.sum(axis=1) >= self._needed).nonzero()[0]
        p_los = np.full_like(times_s, np.nan) if p_los is None else p_los
        self._p_los = np.nan_to_num(p_los, nan=UNLABELLED_P_LOS).clip(LEAST_P_LOS, MOST_P_LOS)
        middle_s = np.take_along_axis(np.sort(times_s), self._heard.sum(axis=1, keepdims=True) // 2, axis=1)
        self._range_m = np.nan_to_num((times_s - middle_s) * speed_mps).clip(-FARTHEST_M, FARTHEST_M)

    def noise_m(self, assumed_m: float, least_m: float) -> float:
        """Alternates between which ranges are clear and how far those scatter, on a sample of the rows."""
        sigma_m, sampled = assumed_m, self.solvable[:: len(self.solvable) // SAMPLED_ROWS + 1]
        for _ in range(NOISE_ROUNDS):
            variances = [assumed_m**2] * ASSUMED_ROWS
            for fix in self.solve(sampled, sigma_m):
                if (spare := fix.clear.sum() - self._needed) > 0:
                    length_m = np.linalg.norm(self._anchors[fix.clear] - fix.position, axis=1)
                    chi_square_median = spare * (1 - 2 / (9 * spare)) ** 3
                    variances.append(
                        (self._range_m[fix.row, fix.clear] - length_m).var() * len(length_m) / chi_square_median
                    )
            before_m, sigma_m = sigma_m, max(float(np.sqrt(np.median(variances))), least_m)
            if abs(sigma_m / before_m - 1) < 0.15:
                break
        return sigma_m

    def solve(self, rows: np.ndarray, sigma_m: float) -> Iterator[RowFix]:
        if len(self._anchors) < self._needed + SPARE_RANGES or not len(rows):
            yield from (self._weigh_hypotheses(row, sigma_m) for row in rows.tolist())
            return
        weight = self._heard[rows] * self._p_los[rows]
        fits = fit_rows(self._anchors, self._range_m[rows], weight, sigma_m, self._volume, self._height_m)
        inside = share_within(fits.covariance, np.zeros_like(fits.position))
        for index, row in enumerate(rows.tolist()):
            if fits.settled[index]:
                r95_m = float(np.interp(0.95, inside[:, index], RADII_M))
                yield RowFix(row, fits.position[index], r95_m, fits.clear[index])
            else:
                yield self._weigh_hypotheses(row, sigma_m, fits.clear[index, self._heard[row]])

    def _weigh_hypotheses(self, row: int, sigma_m: float, hint: np.ndarray | None = None) -> RowFix:
        heard = self._heard[row]
        each = np.ones(heard.sum())
        ranges = Ranges(
            microphones=self._anchors[heard],
            range_m=self._range_m[row, heard],
            sigma_m=each * sigma_m,
            p_los=self._p_los[row, heard],
            radial_mps=each * 0,
            sigma_mps=each * NO_DOPPLER_MPS,
            wild_per_m=WILD_PER_M,
        )
        starts = np.arange(len(self._priors.mean))
        found, clear = (
            Consensus.of(explore(ranges, self._priors, starts, self._volume, self._needed + 1, hint)),
            heard.copy(),
        )
        clear[heard] = found.p_clear > 0.5
        return RowFix(row, found.state[POSITION], found.r95_m_and_p_wrong()[0], clear)
