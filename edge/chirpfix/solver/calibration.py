"""Fits the anchors' clocks, the speed of sound and the errors in typed positions to recent speaker pings.

Times are given as distances at the layout's nominal speed of sound. The unknowns are, in order: each anchor's
offset, each anchor's rate, the share by which sound is slower than nominal, and three coordinates per body.
"""

from dataclasses import dataclass

import numpy as np

from chirpfix.solver.layout import Layout
from chirpfix.solver.paths import LEAST_P_LOS, MOST_P_LOS, blocked_density, normal_density

LINK_SIGMA_M = 0.008  # merged echoes and the devices' responses bias a link by about this, at every ping
WANDER_MPS2 = 1e-5  # 0.06 ppm a second; old pings count for less by this
ANNEALING_M = (0.3, 0.12, 0.06, 0.035, 0.025)  # what counts as agreement, from the first round to the last
WILD_PER_M = 0.01
DOPPLER_SIGMA_MPS = 0.012  # of a clock rate read from one ping's Doppler shift, draughts included
BEST_DOPPLER_SIGMA_MPS = 0.004
OFFSET_SIGMA_M = 30.0  # only holds the time line still, since no anchor is the master
# How far off typed coordinates are: surveyed, taped or paced, with the odds of each.
POSITION_SIGMAS_M, POSITION_ODDS = np.array([0.003, 0.015, 0.04]), np.array([0.3, 0.6, 0.1])


@dataclass(frozen=True)
class Soundings:
    """Speaker pings as the anchors heard them; one row per arrival."""

    ping: np.ndarray  # numbered from 0, with none left out
    speaker: np.ndarray
    anchor: np.ndarray
    time_m: np.ndarray  # by the present clocks, from any origin that the ping's rows share
    age_s: np.ndarray
    sigma_m: np.ndarray
    p_los: np.ndarray
    rate_mps: np.ndarray  # the anchor's rate that the Doppler shift implies, less its present one


@dataclass(frozen=True)
class Calibration:
    unknowns: np.ndarray  # changes to the present clocks; absolute for the rest
    covariance: np.ndarray
    clear: np.ndarray  # per sounding: the probability that it is a direct path
    position_sigma_m: float


def calibrate(layout: Layout, soundings: Soundings, slowness: float) -> Calibration:
    """`slowness` is where the search for it starts."""
    n, rows = len(layout.anchors), np.arange(len(soundings.ping))
    length_m, outward, blur_m = layout.links(soundings.speaker, soundings.anchor)
    design = np.zeros((len(rows), 2 * n + 1 + 3 * layout.bodies))
    design[rows, soundings.anchor], design[rows, n + soundings.anchor], design[:, 2 * n] = -1, soundings.age_s, length_m
    for body, sign in ((layout.speaker_bodies[soundings.speaker], 1), (soundings.anchor, -1)):
        design[rows[:, None], 2 * n + 1 + 3 * body[:, None] + np.arange(3)] += sign * outward
    measured = soundings.time_m - length_m
    link = soundings.speaker * n + soundings.anchor
    stale_m = WANDER_MPS2 * soundings.age_s**2
    # A link's bias is the same at each ping, so its pings together must count as one.
    variance = soundings.sigma_m**2 + np.bincount(link)[link] * (LINK_SIGMA_M**2 + blur_m**2) + stale_m**2
    p_los = soundings.p_los.clip(LEAST_P_LOS, MOST_P_LOS)

    prior, prior_sigma = _priors(layout, soundings)
    unknowns = prior.copy()
    unknowns[2 * n] = slowness
    in_ping = (soundings.ping == np.arange(soundings.ping.max() + 1)[:, None]).astype(float)
    late_m = measured - design @ unknowns
    late_m -= _consensus(late_m, in_ping * p_los)[soundings.ping]
    for scale_m in ANNEALING_M:
        tolerance_m = np.sqrt(scale_m**2 + soundings.sigma_m**2 + stale_m**2 + blur_m**2)
        clear = _p_clear(late_m, tolerance_m, p_los)
        weights = clear / (variance + (scale_m - ANNEALING_M[-1]) ** 2) + 1e-9
        means = in_ping * weights / (in_ping @ weights)[:, None]  # takes out each ping's unknown moment
        centred, target = design - (means @ design)[soundings.ping], measured - (means @ measured)[soundings.ping]
        normal, pull = centred.T * weights @ centred, centred.T * weights @ (target - centred @ prior)
        unknowns = prior + np.linalg.solve(normal + np.diag(prior_sigma**-2.0), pull)
        late_m = target - centred @ unknowns
    change, covariance, position_sigma_m = _weigh_position_errors(normal, pull, prior_sigma, 2 * n + 1)
    return Calibration(prior + change, covariance, clear, position_sigma_m)


def prior_covariance(layout: Layout) -> np.ndarray:
    """For anchors that share one clock and hear no speaker."""
    clocks = np.zeros(2 * len(layout.anchors))
    return np.diag(np.square([*clocks, layout.speed_share_sigma, *[POSITION_SIGMAS_M[1]] * (3 * layout.bodies)]))


def _priors(layout: Layout, soundings: Soundings) -> tuple[np.ndarray, np.ndarray]:
    n = len(layout.anchors)
    mean = np.zeros(2 * n + 1 + 3 * layout.bodies)
    sigma = np.full(len(mean), POSITION_SIGMAS_M[1])
    for anchor in np.unique(soundings.anchor):
        rates_mps = np.sort(soundings.rate_mps[soundings.anchor == anchor])
        mean[n + anchor] = (rates_mps[len(rates_mps) // 2] + rates_mps[(len(rates_mps) - 1) // 2]) / 2
    counts = np.bincount(soundings.anchor, minlength=n).clip(min=1)
    sigma[:n], sigma[2 * n] = OFFSET_SIGMA_M, layout.speed_share_sigma
    sigma[n : 2 * n] = (DOPPLER_SIGMA_MPS / np.sqrt(counts)).clip(min=BEST_DOPPLER_SIGMA_MPS)
    return mean, sigma


def _consensus(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted median of `values` for each row of `weights`."""
    order = values.argsort()
    gathered = weights[:, order].cumsum(axis=1)
    return values[order[(gathered >= gathered[:, -1:] / 2).argmax(axis=1)]]


def _p_clear(late_m: np.ndarray, tolerance_m: np.ndarray, p_los: np.ndarray) -> np.ndarray:
    if_clear = p_los * normal_density(late_m, tolerance_m)
    return if_clear / (if_clear + (1 - p_los) * blocked_density(late_m, tolerance_m, WILD_PER_M) + 1e-3)


def _weigh_position_errors(
    normal: np.ndarray, pull: np.ndarray, prior_sigma: np.ndarray, first_position: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """The fit and its covariance, averaged over how carefully the site was measured, as the pings suggest."""
    sigmas = np.tile(prior_sigma, (len(POSITION_SIGMAS_M), 1))
    sigmas[:, first_position:] = POSITION_SIGMAS_M[:, None]
    information = normal + np.eye(len(pull)) / sigmas[:, None] ** 2
    covariances = np.linalg.inv(information)
    changes = covariances @ pull
    log_odds = (
        np.log(POSITION_ODDS) - np.log(sigmas).sum(axis=1) + (changes @ pull - np.linalg.slogdet(information)[1]) / 2
    )
    odds = np.exp(log_odds - log_odds.max())
    odds /= odds.sum()
    return odds @ changes, np.einsum("k,kij->ij", odds, covariances), float(np.sqrt(odds @ POSITION_SIGMAS_M**2))
