"""When an estimate is not good enough to publish. No fix is better than one that may be half a metre off."""

import numpy as np

from chirpfix.messages import NoFixReason
from chirpfix.solver.tracking import TRACK_LASTS_S, Estimate

WIDEST_R95_M = 0.45
# With the verdict on a path in doubt, a wider fix is often at the wrong one of two places.
WIDEST_DISPUTED_R95_M, SURE_VERDICT = 0.28, 0.95
# With no path to spare, large errors are commoner than the fit believes, so a wider fix must all but rule them out.
WIDEST_UNCHECKED_R95_M, UNCHECKED_P_WRONG = 0.25, 0.001
EARLY_M = 0.05  # beyond the radius. No path is early, so half of such fixes are wrong
TIGHT_R95_M = 0.125  # when a track holds a fix this tightly, an early path is noise, or an anchor that lost samples
FEWEST_CLEAR_PATHS = 2  # with a track; the radial speeds make up the rest
COASTING_S = 2.5  # per path beyond the first: how long a track may lean on fewer paths than a position needs


def reason_to_withhold(estimate: Estimate, clear: int, needed: int, since_s: float) -> NoFixReason | None:
    """`needed` clear paths give a position with no track, and the tag last had so many `since_s` ago."""
    if estimate.out_of_bounds:
        return "out_of_bounds"
    if clear > needed:
        disputed = np.abs(estimate.p_clear - 0.5).min() < SURE_VERDICT - 0.5
        return "ambiguous" if estimate.r95_m > (WIDEST_DISPUTED_R95_M if disputed else WIDEST_R95_M) else None
    loose = estimate.r95_m > WIDEST_UNCHECKED_R95_M and estimate.p_wrong > UNCHECKED_P_WRONG
    early = estimate.late_m.min() < -(estimate.r95_m + EARLY_M)
    doubtful = loose or (early and (estimate.r95_m > TIGHT_R95_M or since_s > TRACK_LASTS_S))
    if clear == needed:
        return "ambiguous" if doubtful else None
    coasted_too_long = clear < FEWEST_CLEAR_PATHS or since_s > COASTING_S * (clear - 1)
    return "too_few_clear_paths" if doubtful or coasted_too_long else None


def needs_a_second(estimate: Estimate, clear: int, needed: int, since_s: float, locking: bool) -> bool:
    """Any few paths fit some place, so a first fix with none to spare may have to wait for the next to agree.

    It does if it is loose and among blocked paths, or if some anchors that heard it are still `locking`.
    """
    loose = (estimate.p_clear <= 0.5).any() and estimate.r95_m > TIGHT_R95_M
    return bool(since_s > TRACK_LASTS_S and clear == needed and (loose or locking))
