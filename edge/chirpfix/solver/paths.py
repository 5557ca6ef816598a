"""What a measured path can be: clear and nearly exact, blocked and late, or rarely just wrong."""

import numpy as np

# A blocked path bends around a body, or is an echo from a wall: each one's share, and its mean excess length.
LATE_SHARES_AND_MEANS_M = ((0.35, 0.14), (0.65, 1.5))
LEAST_P_LOS, MOST_P_LOS = 0.01, 0.995  # one anchor is never sure enough to outvote the others


def with_odds(p_los: np.ndarray, odds: float) -> np.ndarray:
    """An anchor's `p_los`, where clear paths are `odds` times commoner than in its model's training."""
    return (p_los * odds / (p_los * odds + 1 - p_los)).clip(LEAST_P_LOS, MOST_P_LOS)


def normal_density(residual: np.ndarray, sigma: np.ndarray | float) -> np.ndarray:
    return np.exp(-0.5 * (residual / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)


def normal_share_below(z: np.ndarray) -> np.ndarray:
    """The normal distribution function, to within 0.0003."""
    return 0.5 + 0.5 * np.tanh(z * (0.7979 + 0.0357 * z * z))


def blocked_density(late_m: np.ndarray, sigma_m: np.ndarray | float, wild_per_m: np.ndarray | float) -> np.ndarray:
    """How likely a path that is not clear seems `late_m` late, when the direct length is known to `sigma_m`."""
    excess_m, blur_m2, density = np.maximum(late_m, 0), np.pi / 2 * sigma_m**2, 0.0
    for share, mean_m in LATE_SHARES_AND_MEANS_M:
        per_m = (mean_m**2 + blur_m2) ** -0.5
        density = density + share * per_m * np.exp(-excess_m * per_m)
    return density * normal_share_below(late_m / sigma_m) + wild_per_m
