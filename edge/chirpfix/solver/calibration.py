"""Fits the anchors' clocks, the speed of sound and the errors in typed positions to recent speaker pings.

Times are given as distances at the layout's nominal speed of sound. The unknowns are, in order: each anchor's
offset, each anchor's rate, the share by which sound is slower than nominal, and three coordinates per body.
"""

from dataclasses import dataclass

import numpy as np

from chirpfix.solver.layout import Layout
from chirpfix.solver.paths import MOST_P_LOS, blocked_density, normal_density, with_odds

# Merged echoes bias a link at every ping. Most of that is the same in both directions, and so spares the clocks.
PAIR_SIGMA_M, ONE_WAY_SIGMA_M = 0.007, 0.006
CLEAR_LINK_ODDS = 8.0  # over a tag's path, since speakers are put where the anchors can see them
WANDER_MPS2 = 1e-5  # 0.06 ppm a second; old pings count for less by this
ANNEALING_M = (0.3, 0.12, 0.06, 0.035, 0.025)  # what counts as agreement, from the first round to the last
AGREEMENT_ODDS = 10.0  # that two links which agree are direct, and not equally late
WILD_PER_M = 0.01
DOPPLER_SIGMA_MPS = 0.012  # of a clock rate read from one ping's Doppler shift, draughts included
BEST_DOPPLER_SIGMA_MPS = 0.004
OFFSET_SIGMA_M = 30.0  # only holds the time line still, since no anchor is the master
# How far off typed coordinates are: from a laser to pacing, with the odds of each.
POSITION_SIGMAS_M, POSITION_ODDS = np.array([0.005, 0.011, 0.02, 0.045]), np.array([0.35, 0.4, 0.22, 0.03])
TAPED_SIGMA_M = 0.015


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
    trust: np.ndarray  # per anchor: the probability that its clock rests on direct paths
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
    repeats = np.bincount(link)[link]
    variance = soundings.sigma_m**2 + repeats * (ONE_WAY_SIGMA_M**2 + soundings.sigma_m**2 / 4 + blur_m**2) + stale_m**2
    p_los = with_odds(soundings.p_los, 1)

    prior, prior_sigma = _priors(layout, soundings)
    in_ping = (soundings.ping == np.arange(soundings.ping.max() + 1)[:, None]).astype(float)
    late_m = measured - design @ prior - slowness * length_m
    late_m -= _consensus(late_m, in_ping * p_los)[soundings.ping]
    for scale_m in ANNEALING_M:
        tolerance_m = np.sqrt(scale_m**2 + soundings.sigma_m**2 + stale_m**2 + blur_m**2)
        clear = _p_clear(late_m, tolerance_m, p_los)
        weights = clear / (variance + repeats * PAIR_SIGMA_M**2 + (scale_m - ANNEALING_M[-1]) ** 2)
        centred, target = _less_ping_means(weights, soundings.ping, in_ping, design, measured - design @ prior)
        change = np.linalg.solve(
            centred.T * weights @ centred + np.diag(prior_sigma**-2.0), centred.T * weights @ target
        )
        late_m = target - centred @ change

    pairs, pair_sigma_m = _pair_biases(layout, soundings)
    weights, known = clear / variance, slice(len(prior))
    centred, target = _less_ping_means(
        weights, soundings.ping, in_ping, np.hstack([design, pairs]), measured - design @ prior
    )
    sigmas = np.tile(np.concatenate([prior_sigma, pair_sigma_m]), (len(POSITION_SIGMAS_M), 1))
    sigmas[:, 2 * n + 1 : len(prior)] = POSITION_SIGMAS_M[:, None]
    odds, changes, covariances = _weigh_priors(centred.T * weights @ centred, centred.T * weights @ target, sigmas)
    return Calibration(
        unknowns=prior + odds @ changes[:, known],
        covariance=np.einsum("k,kij->ij", odds, covariances[:, known, known]),
        trust=_trust(layout, soundings, clear),
        position_sigma_m=float(np.sqrt(odds @ POSITION_SIGMAS_M**2)),
    )


def prior_covariance(layout: Layout) -> np.ndarray:
    """For anchors that share one clock and hear no speaker."""
    clocks = np.zeros(2 * len(layout.anchors))
    return np.diag(np.square([*clocks, layout.speed_share_sigma, *[TAPED_SIGMA_M] * (3 * layout.bodies)]))


def _priors(layout: Layout, soundings: Soundings) -> tuple[np.ndarray, np.ndarray]:
    n = len(layout.anchors)
    mean = np.zeros(2 * n + 1 + 3 * layout.bodies)
    sigma = np.full(len(mean), TAPED_SIGMA_M)
    for anchor in np.unique(soundings.anchor):
        rates_mps = np.sort(soundings.rate_mps[soundings.anchor == anchor])
        mean[n + anchor] = (rates_mps[len(rates_mps) // 2] + rates_mps[(len(rates_mps) - 1) // 2]) / 2
    counts = np.bincount(soundings.anchor, minlength=n).clip(min=1)
    sigma[:n], sigma[2 * n] = OFFSET_SIGMA_M, layout.speed_share_sigma
    sigma[n : 2 * n] = (DOPPLER_SIGMA_MPS / np.sqrt(counts)).clip(min=BEST_DOPPLER_SIGMA_MPS)
    return mean, sigma


def _trust(layout: Layout, soundings: Soundings, clear: np.ndarray) -> np.ndarray:
    """A fit agrees with a lone link whatever it is, so only the classifier or a second link can vouch for it."""
    shape = (len(layout.speakers), len(layout.anchors))
    link = np.ravel_multi_index((soundings.speaker, soundings.anchor), shape)

    def by_link(values: np.ndarray) -> np.ndarray:
        return np.bincount(link, values, shape[0] * shape[1]).reshape(shape)

    p_los = with_odds(soundings.p_los, CLEAR_LINK_ODDS)
    fitting, vouched = by_link(clear), by_link(clear * p_los)
    used = fitting > 0.5
    p_direct = (vouched / fitting.clip(min=0.5)).clip(max=MOST_P_LOS) * used
    odds = (1 / (1 - p_direct).prod(axis=0) - 1) * AGREEMENT_ODDS ** (used.sum(axis=0) - 1.0)
    settled = (fitting.sum(axis=0) > 1.05) & (vouched.sum(axis=0) > 0.5 * by_link(p_los).sum(axis=0))
    return settled * odds / (1 + odds)


def _consensus(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted median of `values` for each row of `weights`."""
    order = values.argsort()
    gathered = weights[:, order].cumsum(axis=1)
    return values[order[(gathered >= gathered[:, -1:] / 2).argmax(axis=1)]]


def _p_clear(late_m: np.ndarray, tolerance_m: np.ndarray, p_los: np.ndarray) -> np.ndarray:
    if_clear = p_los * normal_density(late_m, tolerance_m)
    return if_clear / (if_clear + (1 - p_los) * blocked_density(late_m, tolerance_m, WILD_PER_M) + 1e-3)


def _less_ping_means(
    weights: np.ndarray, ping: np.ndarray, in_ping: np.ndarray, *arrays: np.ndarray
) -> list[np.ndarray]:
    """Takes each ping's unknown moment out of the problem."""
    means = in_ping * (weights + 1e-9)
    means /= means.sum(axis=1, keepdims=True)
    return [array - (means @ array)[ping] for array in arrays]


def _pair_biases(layout: Layout, soundings: Soundings) -> tuple[np.ndarray, np.ndarray]:
    """A column for each pair of bodies that hear each other, and how large its bias may be."""
    ends = np.sort([layout.speaker_bodies[soundings.speaker], soundings.anchor], axis=0)
    pair = ends[0] * layout.bodies + ends[1]
    columns = (pair[:, None] == np.unique(pair[ends[0] != ends[1]])).astype(float)
    return columns, np.sqrt(PAIR_SIGMA_M**2 + soundings.sigma_m**2 @ columns / columns.sum(axis=0))


def _weigh_priors(normal: np.ndarray, pull: np.ndarray, sigmas: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each row of prior deviations: how likely the pings make it, its fit, and that fit's covariance."""
    information = normal + np.eye(len(pull)) / sigmas[:, None] ** 2
    covariances = np.linalg.inv(information)
    changes = covariances @ pull
    log_odds = np.log(POSITION_ODDS) - np.log(sigmas).sum(axis=1)
    log_odds += (changes @ pull - np.linalg.slogdet(information)[1]) / 2
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum(), changes, covariances
