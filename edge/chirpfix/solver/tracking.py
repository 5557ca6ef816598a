"""One tag's position and velocity from ping to ping."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chirpfix.solver.confining import confined
from chirpfix.solver.consensus import Consensus, explore
from chirpfix.solver.multilateration import EMISSION, POSITION, STATE, TAG_CLOCK, VELOCITY, Hypotheses, Priors, Ranges
from chirpfix.solver.volume import TYPED_PENALTY, Volume

# Ways of moving: the density of random acceleration across and up, in m2/s3, and the odds of each.
GAITS = np.array([[0.002, 0.001], [0.25, 0.05], [5.0, 0.5], [2.0, 0.05]])
GAIT_ODDS = np.array([0.3, 0.5, 0.1, 0.1])
COMES_TO_REST, AT_REST_MPS = 3, 0.02  # the last gait ends standing still, wherever that is
GAIT_MEMORY = 0.7  # the chance that a gait is kept for reasons other than luck
CARRIED_OFF_ODDS = 0.002  # that the track says nothing about this ping
TRACK_LASTS_S = 5.0
FRESH_SPEED_MPS = (1.5, 1.5, 0.5)
TAG_CLOCK_MPS = 0.04  # 120 ppm
TAG_CLOCK_WANDER = 1e-6  # m2/s3
HEIGHT_SIGMA_M, BOB_MPS = 0.002, 0.15
IN_DOUBT_M = 0.08
LOST_OUTSIDE = 2.0  # nats of the volume's penalty
UNSETTLED_R95_M, STANDING_MPS = 0.3, 0.08
MISLEADING_R95_M = 1.0  # a track keeps only the likeliest of several places, and would grow sure of it
DISPUTED_R95_M, DISCORD_M = 0.12, 0.035  # a narrower fix is unsettled too, if its hypotheses are this far apart
TRACKED, UPWARD = slice(0, EMISSION), [2, 5]


def _gait_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per gait: the covariance gained, by power of the time; which of the state is kept; and what replaces the rest."""
    density, axes = GAITS[:, [0, 0, 1]], np.arange(3)
    gained, keeps = np.zeros((len(GAITS), EMISSION, EMISSION, 3)), np.ones((len(GAITS), EMISSION))
    gained[:, axes + 3, axes + 3, 0], gained[:, TAG_CLOCK, TAG_CLOCK, 0] = density, TAG_CLOCK_WANDER
    gained[:, axes, axes + 3, 1] = gained[:, axes + 3, axes, 1] = density / 2
    gained[:, axes, axes, 2] = density / 3
    keeps[COMES_TO_REST, VELOCITY] = 0
    return gained, keeps, (1 - keeps[:, None]) * np.eye(EMISSION) * AT_REST_MPS**2


RANDOM_MOTION, KEEPS, AT_REST = _gait_tables()


@dataclass(frozen=True)
class Estimate:
    state: np.ndarray
    covariance: np.ndarray  # (3, 3), of the position
    r95_m: float
    p_wrong: float
    p_clear: np.ndarray
    late_m: np.ndarray
    out_of_bounds: bool


def paths_needed(height_m: float | None) -> int:
    """For a position with no track."""
    return 4 if height_m is None else 3


def fresh_priors(volume: Volume, height_m: float | None) -> Priors:
    """A tag that may be anywhere: one row per start."""
    starts = volume.starts
    if height_m is not None:
        starts = np.column_stack([starts[:, :2], np.full(len(starts), height_m)])
        starts = starts[:1] if np.allclose(starts, starts[0], atol=0.5) else starts
    mean = np.zeros((len(starts), EMISSION))
    mean[:, POSITION] = volume.centre
    covariance = np.diag(np.square([*volume.spread_m, *FRESH_SPEED_MPS, TAG_CLOCK_MPS]))
    priors = _priors(mean, np.tile(covariance, (len(starts), 1, 1)), np.full(len(starts), 1 / len(starts)), height_m)
    priors.start[:, POSITION] = starts
    return priors


def _priors(mean: np.ndarray, covariance: np.ndarray, odds: np.ndarray, height_m: float | None) -> Priors:
    if height_m is not None:
        mean[:, UPWARD], covariance[:, UPWARD], covariance[:, :, UPWARD] = (height_m, 0), 0, 0
        covariance[:, UPWARD, UPWARD] = HEIGHT_SIGMA_M**2, BOB_MPS**2
    state, information = np.zeros((len(mean), STATE)), np.zeros((len(mean), STATE, STATE))
    state[:, TRACKED], information[:, TRACKED, TRACKED] = mean, np.linalg.inv(covariance)
    return Priors(state, information, np.log(odds) - 0.5 * np.linalg.slogdet(covariance)[1], state.copy())


def _is_worth_keeping(consensus: Consensus, r95_m: float) -> bool:
    """A tag that stands in doubt repeats the same evidence, which must not add up to certainty."""
    if np.abs(consensus.state[VELOCITY][:2]).max() > STANDING_MPS:
        return r95_m < MISLEADING_R95_M
    return r95_m < DISPUTED_R95_M or (r95_m < UNSETTLED_R95_M and consensus.discord_m < DISCORD_M)


class Track:
    def __init__(self, volume: Volume, height_m: float | None, microphones: int):
        self.site_time_s = -np.inf
        self._volume, self._height_m = volume, height_m
        self._plenty = paths_needed(height_m) + 1  # so many that agree with the track leave no reason to look elsewhere
        self._fresh = fresh_priors(volume, height_m)
        self._state, self._covariance = np.zeros(EMISSION), np.eye(EMISSION)
        self._gait_odds = GAIT_ODDS
        # How a lasting error in each microphone's range has moved the state. No number of pings averages it away.
        self._sensitivity = np.zeros((STATE, microphones))

    @property
    def position(self) -> np.ndarray:
        return self._state[POSITION]

    def is_current(self, site_time_s: float) -> bool:
        return 0 < site_time_s - self.site_time_s < TRACK_LASTS_S

    def update(
        self,
        site_time_s: float,
        ranges: Ranges,
        heard: np.ndarray,
        lasting: np.ndarray,
        second_opinion: Callable[[Hypotheses], Hypotheses],
    ) -> Estimate:
        """`site_time_s` is a guess of the moment of emission, from which the ranges are counted.

        `heard` numbers the ranges' microphones, and `lasting` is the covariance of all microphones' lasting errors.
        `second_opinion` weighs the hypotheses again; it is asked only if they leave the position in doubt.
        """
        elapsed_s = site_time_s - self.site_time_s if self.is_current(site_time_s) else 0.0
        motion = np.eye(STATE)
        motion[POSITION, VELOCITY] = np.eye(3) * elapsed_s
        gaits = len(GAITS) if elapsed_s else 0
        priors = self._predict(motion[TRACKED, TRACKED], elapsed_s) if gaits else self._fresh
        found = self._explore(ranges, priors, gaits)
        consensus = Consensus.of(found)
        if in_doubt := consensus.covariance[POSITION, POSITION].trace() > IN_DOUBT_M**2:
            consensus = Consensus.of(second_opinion(found))
        state, covariance, best = consensus.state, consensus.covariance, consensus.likely[0]

        gain = found.covariance[best] @ found.jacobian[best].T * (found.clear[best] / ranges.sigma_m**2)
        motion[UPWARD] *= self._height_m is None  # what a prior sets afresh carries no old error
        motion[VELOCITY] *= found.prior[best] != COMES_TO_REST
        carried = found.covariance[best] @ priors.information[found.prior[best]] * (found.prior[best] < gaits)
        sensitivity = carried @ motion @ self._sensitivity
        sensitivity[:, heard] += gain
        shared = sensitivity[POSITION] @ lasting @ sensitivity[POSITION].T
        # The ranges' deviations hold the lasting errors too, so the fit has counted some of them already.
        counted = gain[POSITION] * lasting.diagonal()[heard] @ gain[POSITION].T
        shared *= max(0.0, 1 - counted.trace() / (shared.trace() + 1e-12))
        r95_m, p_wrong = consensus.r95_m_and_p_wrong(shared)

        outside = float(self._volume.penalty(state[POSITION], covariance.diagonal()[POSITION]))
        if outside > LOST_OUTSIDE:
            # Under level anchors a track can follow the tag's mirror image, and only a fresh start finds the way back.
            self.site_time_s = -np.inf
        elif _is_worth_keeping(consensus, r95_m):
            self.site_time_s, self._sensitivity = site_time_s, sensitivity
            self._state, self._covariance = state[TRACKED], covariance[TRACKED, TRACKED]
            by_gait = np.bincount(found.prior[consensus.likely], consensus.weights, len(GAITS))[: len(GAITS)]
            kept = GAIT_MEMORY * by_gait * bool(gaits)
            self._gait_odds = kept + (1 - kept.sum()) * GAIT_ODDS
        if in_doubt:  # the track is left unconfined, since the next ping will bring the same blocked paths again
            consensus = Consensus.of(confined(consensus.hypotheses.rows(consensus.likely), ranges, self._volume))
            r95_m, p_wrong = consensus.r95_m_and_p_wrong(shared)
        return Estimate(
            state=consensus.state,
            covariance=consensus.covariance[POSITION, POSITION] + shared,
            r95_m=r95_m,
            p_wrong=p_wrong,
            p_clear=consensus.p_clear,
            late_m=consensus.hypotheses.late_m[consensus.likely[0]],
            out_of_bounds=outside >= TYPED_PENALTY,
        )

    def _explore(self, ranges: Ranges, priors: Priors, gaits: int) -> Hypotheses:
        """Near the track first, and everywhere if that leaves too few clear paths."""
        near = explore(ranges, priors, np.arange(gaits), self._volume, self._plenty) if gaits else None
        if near and near.clear[near.log_odds.argmax()].sum() >= self._plenty:
            return near
        anywhere = explore(ranges, priors, np.arange(gaits, len(priors.mean)), self._volume, self._plenty + 1)
        return near + anywhere if near else anywhere

    def _predict(self, motion: np.ndarray, elapsed_s: float) -> Priors:
        """One row per gait, then the rows of a tag that was carried off."""
        noise = RANDOM_MOTION @ (elapsed_s, elapsed_s**2, elapsed_s**3)
        covariance = (motion @ self._covariance @ motion.T + noise) * KEEPS[:, None] * KEEPS[..., None] + AT_REST
        mean = motion @ self._state * KEEPS
        mean[COMES_TO_REST, POSITION] -= self._state[VELOCITY] * (elapsed_s / 2)
        tracked = _priors(mean, covariance, self._gait_odds, self._height_m)
        fresh = self._fresh
        return Priors(
            np.concatenate([tracked.mean, fresh.mean]),
            np.concatenate([tracked.information, fresh.information]),
            np.concatenate([tracked.log_weight, fresh.log_weight + np.log(CARRIED_OFF_ODDS)]),
            np.concatenate([tracked.start, fresh.start]),
        )
