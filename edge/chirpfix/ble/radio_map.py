"""The strength that each station expects from every cell of the floor, and how sure it is.

Each station gets a log-distance law, plus a Gaussian process for what walls and furniture add to it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from chirpfix.ble.survey import CELL_M, Spot, cell_numbers
from chirpfix.errors import ChirpfixError

FEWEST_STATIONS = 3  # two leave a mirror image
FEWEST_PLACES = 5  # of one station; its law has four unknowns
MOST_PLACES = 400  # of one station; more are merged, since the fit's time grows with their cube
MOST_CELLS = 10_000  # a larger floor gets larger cells
MOST_CELLS_ALONG = 400
MOST_STATIONS = 500
MOST_COMPARED = 16  # the stations that hear a tag best; the rest add time, and a radius that is too sure
MOST_GUESSES = 1500  # of where a station is
UNLIKELY_GUESS = 0.01  # beside the best; leaving these out only saves time
LONGEST_FLOOR_M = 1000

# Chosen by leaving out survey points in an office. The error changes little near these values.
SHADOW_LENGTH_M = 5.0
SHADOW_VARIANCE = 1.5  # this and the next are in units of the variance that is particular to one place
READING_VARIANCE = 3.0
STATION_HEIGHT_M = 1.5  # above the tag

USUAL_PLACE_DB = 2.4  # that unit's deviation, which a station with few places is assumed to have
USUAL_WEIGHT = 3  # in places
PATH_LOSS_EXPONENTS = (1.0, 5.0)  # from a corridor to many walls
FADE_BIAS_DB = 1.3  # one reading is this far under the mean power, on average; n readings are 1/n of it under
OUTLIER_FREEDOM = 30  # of Student's t: nearly Gaussian, but one wild station cannot veto a cell
OUTSIDE_ODDS = 0.25  # that a tag is beyond the box round the surveyed places and the known stations, all told

Bounds = Sequence[Sequence[float]]


@dataclass(frozen=True)
class RadioMap:
    stations: dict[str, int]  # each one's row below
    xs: np.ndarray
    ys: np.ndarray
    level_dbm: np.ndarray  # (stations, ys, xs): the mean power
    variance_db2: np.ndarray  # (stations, ys, xs): of the true mean power about that
    reading_db2: np.ndarray  # (stations,): the variance that fading adds to one reading
    log_prior: np.ndarray  # (ys, xs): how likely a tag is to be there, before any reading

    @classmethod
    def fit(
        cls, spots: Iterable[Spot], bounds: Bounds | None = None, positions: Mapping[str, Sequence[float]] | None = None
    ) -> Self:
        """`bounds` widens the map past the surveyed places. A station that is not in `positions` is searched for."""
        rows = defaultdict(list)
        for spot in spots:
            rows[spot.station].append((spot.x, spot.y, spot.power_mw, spot.count))
        heard = {name: np.array(rows[name]) for name in sorted(rows) if len(rows[name]) >= FEWEST_PLACES}
        if not FEWEST_STATIONS <= len(heard) <= MOST_STATIONS:
            raise ChirpfixError(
                f"a radio map needs {FEWEST_STATIONS} to {MOST_STATIONS} stations that each heard the tag at "
                f"{FEWEST_PLACES} places or more, and has {len(heard)}. Survey more places, with x and y in metres."
            )
        corners = [[corner[0], corner[1]] for corner in bounds or ()]
        places = np.vstack([table[:, :2] for table in heard.values()])
        xs, ys = _axes(np.vstack([places, *corners]))
        cells = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
        stride = int(np.ceil(np.sqrt(len(cells) / MOST_GUESSES)))
        anywhere = cells.reshape(len(ys), len(xs), 2)[::stride, ::stride].reshape(-1, 2)
        known = {name: np.array([position[:2]]) for name, position in (positions or {}).items()}
        fits = [_fit_station(_thinned(table), cells, known.get(name, anywhere)) for name, table in heard.items()]
        level, variance, reading = (np.array(part, np.float32) for part in zip(*fits, strict=True))
        shape = len(heard), len(ys), len(xs)
        stations = {name: row for row, name in enumerate(heard)}
        log_prior = _log_prior(cells, np.vstack([places, *known.values()])).reshape(shape[1:])
        return cls(stations, xs, ys, level.reshape(shape), variance.reshape(shape), reading, log_prior)

    def misfit(
        self, power_sums_mw: np.ndarray, counts: np.ndarray, gain_db: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """For readings summed by station: each cell's log likelihood, and its mean squared error in deviations.

        `gain_db` is the deviation of an unknown gain that all the readings share.
        """
        heard = np.flatnonzero(counts)
        heard = heard[np.argsort(power_sums_mw[heard] / counts[heard])[-MOST_COMPARED:]]
        count = counts[heard].astype(np.float32)
        level_dbm = (10 * np.log10(power_sums_mw[heard] / count) + FADE_BIAS_DB / count).astype(np.float32)
        variance = self.variance_db2[heard] + (self.reading_db2[heard] / count)[:, None, None]
        errors_db, gain_squares = self.level_dbm[heard] - level_dbm[:, None, None], 0.0
        if gain_db:
            likeliest_db = (errors_db / variance).sum(axis=0) / ((1 / variance).sum(axis=0) + gain_db**-2)
            errors_db, gain_squares = errors_db - likeliest_db, np.square(likeliest_db / gain_db)
        squares = np.square(errors_db) / variance
        costs = (OUTLIER_FREEDOM + 1) * np.log(1 + squares / OUTLIER_FREEDOM) + np.log(variance)
        return -0.5 * (costs.sum(axis=0) + gain_squares), squares.mean(axis=0) + gain_squares / len(heard)


def distances_m(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Between each of (m, 2) and each of (n, 2)."""
    return np.sqrt((here[:, :1] - there[:, 0]) ** 2 + (here[:, 1:] - there[:, 1]) ** 2)


def _axes(places: np.ndarray) -> list[np.ndarray]:
    low, size_m = places.min(axis=0), np.ptp(places, axis=0)
    if size_m.max() > LONGEST_FLOOR_M:
        raise ChirpfixError(
            f"the survey spans {size_m.max():.0f} m, and a radio map {LONGEST_FLOOR_M} m at most. "
            "Give x and y in metres, and look for a mistyped position."
        )
    cell_m = max(CELL_M, np.sqrt(size_m.prod() / MOST_CELLS), size_m.max() / MOST_CELLS_ALONG)
    return [start + np.linspace(0, size, round(size / cell_m) + 1) for start, size in zip(low, size_m, strict=True)]


def _log_prior(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    inside = ((cells >= places.min(axis=0) - CELL_M) & (cells <= places.max(axis=0) + CELL_M)).all(axis=1)
    outside_share = OUTSIDE_ODDS * max(inside.sum(), 1) / max((~inside).sum(), 1)
    return np.where(inside, 0.0, np.log(min(outside_share, 1.0)))


def _thinned(table: np.ndarray) -> np.ndarray:
    """Rows of (x, y, power, count), merged into ever larger cells until few enough are left."""
    merged, cell_m = table, CELL_M
    while len(merged) > MOST_PLACES:
        cell_m *= 1.25
        cell = cell_numbers(table[:, :2], cell_m)
        counts = np.bincount(cell, table[:, 3])
        means = [np.bincount(cell, column * table[:, 3]) / counts for column in table[:, :3].T]
        merged = np.column_stack([*means, counts])
    return merged


def _fit_station(table: np.ndarray, cells: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    places, counts = table[:, :2], table[:, 3]
    level_dbm = 10 * np.log10(table[:, 2]) + FADE_BIAS_DB / counts
    precision = np.linalg.inv(_shadow(places, places) + np.diag(1 + READING_VARIANCE / counts))
    at_places, at_cells = _distance_law(places, level_dbm, precision, guesses, cells)
    weights = precision @ (level_dbm - at_places)
    left_out_squares = weights**2 / np.diag(precision)  # each place's error when predicted from the others
    unit_db2 = (left_out_squares.sum() + USUAL_WEIGHT * USUAL_PLACE_DB**2) / (len(places) + USUAL_WEIGHT)
    shared = _shadow(cells, places)
    variance = 1 + SHADOW_VARIANCE - np.vecdot(shared @ precision, shared)
    return at_cells + shared @ weights, unit_db2 * variance, unit_db2 * READING_VARIANCE


def _distance_law(
    places: np.ndarray, level_dbm: np.ndarray, precision: np.ndarray, guesses: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The law at the places and at the cells, by generalised least squares over the guesses of the station."""
    averaging = precision.sum(axis=0) / precision.sum()
    spreading = _spreading_db(places, guesses)
    mean_dbm, mean_spreading = averaging @ level_dbm, averaging @ spreading
    spreading -= mean_spreading
    deviations, weighted = level_dbm - mean_dbm, precision @ spreading
    agreement, size = deviations @ weighted, (spreading * weighted).sum(axis=0)
    exponents = np.clip(agreement / np.maximum(size, 1e-9), *PATH_LOSS_EXPONENTS)
    residuals = deviations @ precision @ deviations + exponents**2 * size - 2 * exponents * agreement + 1e-6
    chances = (residuals / residuals.min()) ** (-len(places) / 2)
    likely = chances > UNLIKELY_GUESS
    slopes = (exponents * chances)[likely] / chances[likely].sum()
    at_cells = _spreading_db(cells, guesses[likely]) - mean_spreading[likely]
    return mean_dbm + spreading[:, likely] @ slopes, mean_dbm + at_cells @ slopes


def _spreading_db(places: np.ndarray, stations: np.ndarray) -> np.ndarray:
    return -5 * np.log10(distances_m(places, stations) ** 2 + STATION_HEIGHT_M**2)


def _shadow(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    return SHADOW_VARIANCE * np.exp(-distances_m(here, there) / SHADOW_LENGTH_M)
