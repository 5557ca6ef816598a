"""The least error that one ping allows at each point of an area, from the anchors' geometry and range."""

from dataclasses import dataclass

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.site import Site
from chirpfix.solver.volume import Volume

TIMING_SIGMA_M = 0.007  # an arrival's own noise, echoes that graze a wall, and the anchor's clock
SIGMA_PER_M = 0.001  # the speed of sound, for air that is uneven by half a degree
USELESS_M = 0.5  # the hub publishes no fix that is this uncertain
CELLS_ALONG = 120
NARROWEST_M = 1.0
FLAT_M = 0.15  # anchors whose RMS distance from one plane is less than this cannot tell its two sides apart
NO_INFORMATION = 1e-6  # keeps a matrix invertible where the paths say nothing along some axis


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    height_m: float  # of the tag, above the area's floor
    height_known: bool
    range_m: float
    placing_m: float  # how far off each typed coordinate of an anchor is, as a standard deviation


@dataclass(frozen=True)
class AreaForecast:
    """The maps are (rows along y, columns along x), in metres RMS, and infinite where there is no fix."""

    area: str
    anchors: dict[str, np.ndarray]
    low: np.ndarray  # the maps' corners
    high: np.ndarray
    clear_m: np.ndarray
    blocked_m: np.ndarray  # without whichever path matters most at that point
    most_needed: str  # the anchor whose loss costs most over the whole area
    mirrored: bool


def expected_errors_m(anchors: np.ndarray, points: np.ndarray, assumed: Assumptions) -> np.ndarray:
    """(1 + anchors, points): with every path, then without each in turn.

    This is the Cramér-Rao bound for arrival times that share an unknown moment of emission.
    """
    axes = 2 if assumed.height_known else 3
    rays = points - anchors[:, None]
    range_m = np.linalg.norm(rays, axis=2).clip(min=1e-3)
    heard = range_m <= assumed.range_m
    weights = heard / (TIMING_SIGMA_M**2 + assumed.placing_m**2 + (SIGMA_PER_M * range_m) ** 2)
    slopes = np.concatenate([rays[..., :axes] / range_m[..., None], np.ones((*range_m.shape, 1))], axis=2)
    each = weights[..., None, None] * slopes[..., None] * slopes[..., None, :]
    information = each.sum(axis=0) - np.concatenate([np.zeros_like(each[:1]), each])
    covariance = np.linalg.inv(information + NO_INFORMATION * np.eye(axes + 1))
    error_m = np.sqrt(np.abs(np.einsum("...ii->...", covariance[..., :axes, :axes])))
    paths = heard.sum(axis=0) - np.concatenate([np.zeros_like(heard[:1]), heard])
    return np.where((paths > axes) & (error_m < USELESS_M), error_m, np.inf)


def forecast(site: Site, area: str, assumed: Assumptions) -> AreaForecast:
    anchors = {}
    for name, anchor in site.anchors_in(area).items():
        if not (place := anchor.position or anchor.near):
            raise ChirpfixError(f"anchors.{name}: it has no place. Give it a position, or a guess as near = [x, y, z].")
        anchors[name] = np.array(place)
    places = np.array(list(anchors.values()))
    volume = Volume.around(places, site.area(area).bounds)
    padding_m = (NARROWEST_M - (volume.high - volume.low)[:2]).clip(min=0) / 2
    low, high = volume.low[:2] - padding_m, volume.high[:2] + padding_m
    cells = np.ceil((high - low) / (high - low).max() * CELLS_ALONG).astype(int)
    x, y = np.meshgrid(*(a + (b - a) * (np.arange(n) + 0.5) / n for a, b, n in zip(low, high, cells, strict=True)))
    points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, volume.low[2] + assumed.height_m)])
    errors_m = expected_errors_m(places, points, assumed).reshape(-1, *x.shape)
    cost = np.log(errors_m[1:].clip(max=USELESS_M)).mean(axis=(1, 2))
    used = places[:, :2] if assumed.height_known else places
    thinnest_m = np.linalg.svd(used - used.mean(axis=0), compute_uv=False)[-1] / np.sqrt(len(used))
    mirrored = bool(thinnest_m < FLAT_M and np.isfinite(errors_m[0]).any())
    return AreaForecast(
        area, anchors, low, high, errors_m[0], errors_m[1:].max(axis=0), list(anchors)[cost.argmax()], mirrored
    )
