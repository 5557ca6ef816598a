"""The anchors' positions from the distances between them, turned onto the site's axes by whatever hints there are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import shortest_path

from chirpfix.errors import ChirpfixError
from chirpfix.messages import Arrival
from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Site
from chirpfix.solver.paths import LEAST_P_LOS, MOST_P_LOS, blocked_density, normal_density
from chirpfix.solver.ranging import Link, measure_links

FEWEST_ANCHORS = 3
LINK_SIGMA_M = 0.01  # merged echoes bias a link by about this, at every ping
WILD_PER_M = 0.01
NEAR_SIGMA_M, POSITION_SIGMA_M, HEIGHT_SIGMA_M = 0.7, 0.15, 0.015  # a typed position may be the one that is wrong
UNHINTED_SIGMA_M = 20.0
STARTS, MOST_BARRED = 24, 45  # beyond ten anchors, one link cannot bend the rest
ANNEALING_M = (*[0.5] * 6, *[0.2] * 4, *[0.08] * 4, *[0.03] * 5, *[0.0] * 10)
RIVAL_NATS = 3.0  # another answer with a twentieth of the best one's odds is not ruled out
SAME_ANSWER_M = 0.15
WEAK_SIGMA_M = 0.10

Axes = Literal["site", "mirrored?", "own"]


@dataclass(frozen=True)
class Surveyed:
    position: np.ndarray
    sigma_m: float  # of its place among the others
    residual_m: float  # RMS over its clear links
    links: int
    blocked: list[str]


@dataclass(frozen=True)
class Survey:
    anchors: dict[str, Surveyed]
    axes: Axes  # "own" without hints; "mirrored?" where they fit the mirror image as well
    weakness: str | None  # why these positions should not be used, with the next step


def survey(site: Site, received: Iterable[tuple[float, Arrival]], area: str | None = None) -> Survey:
    """One area; by default the first. `received` is each arrival with the time at which it reached this machine."""
    area = area or site.area_names()[0]
    temperature_c = site.area(area).temperature_c
    speed_mps = sound_speed_mps(ROOM_TEMPERATURE_C if temperature_c is None else temperature_c)
    network = _Network(site, area, measure_links(site, area, received, speed_mps))
    fits = [network.fit(start) for start in network.starts()]
    # With few links to spare, a blocked one can bend the shape and put the blame on another.
    likeliest = max(fits, key=lambda fit: fit.log_odds).positions
    fits += [network.fit(likeliest, barred) for barred in range(min(len(network.ends), MOST_BARRED))]
    fits.sort(key=lambda fit: -fit.log_odds)
    best = fits[0]
    rivals = [fit.positions for fit in fits if fit.log_odds > best.log_odds - RIVAL_NATS]
    reshaped_m = np.max([np.linalg.norm(_aligned(r, best.positions) - best.positions, axis=1) for r in rivals], axis=0)
    sigma_m = np.maximum(network.shape_sigma_m(best), reshaped_m / 2)
    turned = any(np.abs(rival - best.positions).max() > SAME_ANSWER_M + 2 * sigma_m.max() for rival in rivals)
    axes: Axes = "own" if network.hinted.sum() < 3 else "mirrored?" if turned else "site"
    positions = best.positions if network.hinted.any() or network.has_heights else _own_axes(best.positions)
    anchors = {}
    for index, name in enumerate(network.names):
        touching = (network.ends == index).any(axis=1)
        clear, others = touching & (best.clear > 0.5), network.ends.sum(axis=1) - index
        residual_m = float(np.sqrt(np.mean(best.late_m[clear] ** 2))) if clear.any() else 0.0
        blocked = [network.names[other] for other in others[touching & ~clear]]
        anchors[name] = Surveyed(positions[index], float(sigma_m[index]), residual_m, int(clear.sum()), blocked)
    return Survey(anchors, axes, _weakness(anchors))


@dataclass(frozen=True)
class _Fit:
    positions: np.ndarray
    late_m: np.ndarray
    clear: np.ndarray
    information: np.ndarray  # from the links and heights alone
    log_odds: float


class _Network:
    def __init__(self, site: Site, area: str, links: Sequence[Link]):
        anchors = site.anchors_in(area)
        self.names = list(anchors)
        pairs = [[site.speakers[name] for name in link.speakers] for link in links]
        self.ends = np.array([[self.names.index(str(s.anchor)) for s in pair] for pair in pairs], int).reshape(-1, 2)
        self._length_m = np.array([link.length_m for link in links])
        self._p_los = np.clip([link.p_los for link in links], LEAST_P_LOS, MOST_P_LOS)
        self._check_links()

        self.hinted = np.array([bool(anchor.position or anchor.near) for anchor in anchors.values()])
        self._hints = np.array([anchor.position or anchor.near or (0, 0, 0) for anchor in anchors.values()], float)
        self._hint_sigma_m = np.array([POSITION_SIGMA_M if a.position else NEAR_SIGMA_M for a in anchors.values()])
        heights = np.array([np.nan if anchor.height is None else anchor.height for anchor in anchors.values()])
        self._heights, self._height_weights = np.nan_to_num(heights), np.isfinite(heights) / HEIGHT_SIGMA_M**2
        self.has_heights = bool(np.isfinite(heights).any())

        # Equal offsets cancel between the two directions. Unequal ones can be allowed for only in the site's axes.
        offsets = np.array([[speaker.offset or (0, 0, 0) for speaker in pair] for pair in pairs], float)
        gaps_m = np.array([[speaker.gap_m * (speaker.offset is None) for speaker in pair] for pair in pairs])
        self._half_offsets = (offsets[:, 0] - offsets[:, 1]) / 2
        unknown_m = np.linalg.norm(self._half_offsets, axis=1) * (self.hinted.sum() < 3) + gaps_m.mean(axis=1) / 4
        self._half_offsets *= self.hinted.sum() >= 3
        self._sigma_m = np.sqrt(np.square([link.sigma_m for link in links]) + LINK_SIGMA_M**2 + unknown_m**2 / 3)

    def starts(self) -> list[np.ndarray]:
        """Classical scaling of the distances, shaken and mirrored, since a flat layout has many near fits."""
        n, rng = len(self.names), np.random.default_rng(0)
        starts = []
        for index in range(STARTS):
            kept = self._p_los > (rng.random(len(self._p_los)) if index > 1 else 0)
            distance_m = self._distances(kept)
            if not np.isfinite(distance_m).all():
                distance_m = self._distances(self._p_los > 0)
            centring = np.eye(n) - 1 / n
            values, vectors = np.linalg.eigh(-centring @ distance_m**2 @ centring / 2)
            start = vectors[:, :-4:-1] * np.sqrt(values[:-4:-1].clip(min=1e-3))
            start[:, 2] += rng.normal(0, 0.8 * (index > 1), n)
            start[:, 2] *= (-1) ** index
            if self.hinted.any():
                start = _aligned(start, self._hints, self.hinted, mirror=False)
            starts.append(start)
        return starts

    def fit(self, positions: np.ndarray, barred: int = -1) -> _Fit:
        """The link `barred` is left out until the shape has settled."""
        n, rows = len(self.names), np.arange(len(self.ends))
        for slack_m in ANNEALING_M:
            rays = positions[self.ends[:, 0]] - positions[self.ends[:, 1]] + self._half_offsets
            length_m = np.linalg.norm(rays, axis=1).clip(min=1e-3)
            late_m, sigma_m = self._length_m - length_m, np.hypot(self._sigma_m, slack_m)
            if_clear = self._p_los * normal_density(late_m, 1.5 * sigma_m)
            either = if_clear + (1 - self._p_los) * blocked_density(late_m, sigma_m, WILD_PER_M)
            clear = if_clear / either if slack_m < ANNEALING_M[0] else self._p_los
            clear = clear * ((rows != barred) | (slack_m == 0))
            jacobian = np.zeros((len(rows), n, 3))
            jacobian[rows, self.ends[:, 0]], jacobian[rows, self.ends[:, 1]] = rays, -rays
            jacobian = jacobian.reshape(len(rows), -1) / length_m[:, None]
            information, pull = jacobian.T * (clear / sigma_m**2) @ jacobian, jacobian.T @ (clear * late_m / sigma_m**2)
            height_weights = self._height_weights / (1 + (slack_m / HEIGHT_SIGMA_M) ** 2)
            information[2::3, 2::3] += np.diag(height_weights)
            pull[2::3] += height_weights * (self._heights - positions[:, 2])
            off = ((self._hints - positions) ** 2).sum(axis=1) / self._hint_sigma_m**2 / 4
            hint_weights = self.hinted / (self._hint_sigma_m**2 + slack_m**2 * 10) / (1 + off)
            pull += (hint_weights[:, None] * (self._hints - positions)).ravel()
            damping = hint_weights.repeat(3) + 0.002 / np.median(sigma_m) ** 2 * (slack_m > 0) + 1
            positions = positions + np.linalg.solve(information + np.diag(damping), pull).reshape(n, 3)
        log_odds = np.log(either).sum() - 3.5 * self.hinted @ np.log1p(off)
        log_odds -= self._height_weights @ (self._heights - positions[:, 2]) ** 2 / 2
        return _Fit(positions, late_m, clear, information, float(log_odds))

    def shape_sigma_m(self, fit: _Fit) -> np.ndarray:
        """Per anchor, apart from shifts and turns of the whole."""
        centred = fit.positions - fit.positions.mean(axis=0)
        moves = [np.tile(axis, len(centred)) for axis in np.eye(3)] + [
            np.cross(axis, centred).ravel() for axis in np.eye(3)
        ]
        rigid = np.linalg.qr(np.transpose(moves))[0]
        reshaping = np.eye(len(rigid)) - rigid @ rigid.T
        covariance = reshaping @ np.linalg.inv(fit.information + np.eye(len(rigid)) / UNHINTED_SIGMA_M**2) @ reshaping
        return np.sqrt(covariance.diagonal().reshape(-1, 3).sum(axis=1))

    def _distances(self, kept: np.ndarray) -> np.ndarray:
        direct_m = np.zeros((len(self.names), len(self.names)))
        direct_m[tuple(self.ends[kept].T)] = self._length_m[kept].clip(min=0.01)
        return shortest_path(direct_m, directed=False)

    def _check_links(self) -> None:
        if len(self.names) < FEWEST_ANCHORS:
            raise ChirpfixError(
                "a survey needs 3 anchors or more in one area, each with a speaker. Type these positions."
            )
        reached = np.isfinite(self._distances(self._p_los > 0))
        if lost := [
            name for name, near in zip(self.names, reached[reached.sum(axis=1).argmax()], strict=True) if not near
        ]:
            raise ChirpfixError(
                f"no distance was measured to {', '.join(lost)}. Each anchor needs a speaker of its own that it and "
                "the others hear at least twice. Check the speakers, or listen for longer."
            )


def _aligned(points: np.ndarray, target: np.ndarray, used: np.ndarray | None = None, mirror: bool = True) -> np.ndarray:
    """`points` moved rigidly onto the `used` rows of `target`."""
    rows = slice(None) if used is None else used
    centred, middle = points - points[rows].mean(axis=0), target[rows].mean(axis=0)
    turn = orthogonal_procrustes(centred[rows], target[rows] - middle)[0]
    if not mirror and np.linalg.det(turn) < 0:
        thinnest = np.linalg.svd(centred[rows])[2][2]
        turn = (np.eye(3) - 2 * np.outer(thinnest, thinnest)) @ turn
    return centred @ turn + middle


def _own_axes(positions: np.ndarray) -> np.ndarray:
    """The longest way is x and the thinnest is z, with every coordinate from 0."""
    centred = positions - positions.mean(axis=0)
    turned = centred @ np.linalg.svd(centred)[2].T
    turned *= np.where(turned[0] > 0, -1, 1) * (1, 1, -1)
    return turned - turned.min(axis=0)


def _weakness(anchors: dict[str, Surveyed]) -> str | None:
    if not (weak := [name for name, anchor in anchors.items() if anchor.sigma_m > WEAK_SIGMA_M]):
        return None
    return (
        f"the geometry is too weak to place {', '.join(weak)} within {WEAK_SIGMA_M * 100:.0f} cm. "
        "Give each anchor its measured `height`, clear the paths between them, or add an anchor."
    )
