"""Blocked paths as walls: a tag cannot be where one of them would have come early.

Clear paths alone can leave a direction almost free, as four anchors on a rectangle do. The fit's normal distribution
then reaches far past the places that the blocked paths and the bounds allow.
"""

from dataclasses import replace

import numpy as np

from chirpfix.solver.multilateration import POSITION, Hypotheses, Ranges
from chirpfix.solver.paths import blocked_density
from chirpfix.solver.volume import Volume

DEVIATIONS = np.linspace(-3.5, 3.5, 57)  # along the loosest direction
STEP = DEVIATIONS[1] - DEVIATIONS[0]
NORMAL = np.exp(-0.5 * DEVIATIONS**2) / np.exp(-0.5 * DEVIATIONS**2).sum()


def confined(found: Hypotheses, ranges: Ranges, volume: Volume) -> Hypotheses:
    """Each hypothesis with the mean, spread and odds that it has within those walls."""
    variances, directions = np.linalg.eigh(found.covariance[:, POSITION, POSITION])
    loosest = (found.covariance[:, :, POSITION] @ directions[:, :, -1:])[..., 0] / np.sqrt(variances[:, -1:])
    slope_m = (found.jacobian @ loosest[..., None])[..., 0]
    spread_m2 = ((found.jacobian @ found.covariance) * found.jacobian).sum(axis=2) + ranges.sigma_m**2
    position_m2 = found.covariance.diagonal(axis1=1, axis2=2)[:, POSITION]

    def log_odds(deviations: np.ndarray, left_out: float) -> np.ndarray:
        """(deviations, hypotheses), with the share `left_out` of the variance in that direction taken away."""
        steps = deviations[:, None, None]
        sigma_m = np.sqrt(spread_m2 - left_out * slope_m**2)
        late = np.log(blocked_density(found.late_m - steps * slope_m, sigma_m, ranges.wild_per_m))
        places = found.state[:, POSITION] + steps * loosest[:, POSITION]
        outside = volume.penalty(places, position_m2 - left_out * loosest[:, POSITION] ** 2)
        return (late * ~found.clear).sum(axis=2) - outside

    # The fit has counted the walls once, blurred by all of the variance. That is taken out again.
    odds = NORMAL[:, None] * np.exp(log_odds(DEVIATIONS, 1 - STEP**2 / 4) - log_odds(np.zeros(1), 0))
    total = odds.sum(axis=0)
    mean = DEVIATIONS @ odds / total
    variance = DEVIATIONS**2 @ odds / total - mean**2 + STEP**2 / 4
    return replace(
        found,
        state=found.state + mean[:, None] * loosest,
        covariance=found.covariance + (variance - 1)[:, None, None] * loosest[:, :, None] * loosest[:, None],
        late_m=found.late_m - mean[:, None] * slope_m,
        log_odds=found.log_odds + np.log(total),
    )
