"""The paper's method, weighted k-NN and the radio map, on places that they were not trained on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from chirpfix.ble.intervals import IntervalFingerprints, ShadowWitness, online_interval, rss_features
from chirpfix.ble.radio_map import RadioMap
from chirpfix.ble.survey import CELL_M, cell_numbers
from chirpfix.errors import ChirpfixError
from chirpfix_tools.ble.readings import Readings

WINDOW_S = 4.0
NEIGHBOURS = 5
FOLDS = 8
UNHEARD_DBM = -100.0
STANDING_READINGS = 50  # a table with more than this for each distinct position was made standing still
MOST_PLACES = 2000  # the paper's filters compare every pair
BODY_LOSS_DB = (4.0, 12.0)  # simulated: what a body takes from the direct path
FEWEST_READINGS = 4  # for a kurtosis
MOST_SHADOW_WINDOWS = 400  # of each table


@dataclass(frozen=True)
class Window:
    readings: Readings
    position: np.ndarray
    by_station: dict[str, np.ndarray]


def compare(survey: Readings, test: Readings | None) -> Iterator[dict[str, Any]]:
    """With no `test`, the survey's places take turns at being left out."""
    errors: dict[str, list[Any]] = defaultdict(list)
    radii, verdicts = defaultdict(list), defaultdict(list)
    for learn, held in [(survey, test)] if test else _folds(survey):
        radio_map = RadioMap.fit(learn.survey().spots)
        names = list(radio_map.stations)
        known, unseen = _windows(learn, names), _windows(held, names)
        if not unseen:
            raise ChirpfixError(f"no station on the map heard the tag in the test. The map has: {', '.join(names)}.")
        for method, locate in (("intervals", _interval_matcher(known, names)), ("knn", _neighbours(known, names))):
            errors[method] += [np.linalg.norm(locate(window) - window.position) for window in unseen]
        for method, runs in (("map", [window.readings for window in unseen]), ("tracked", _visits(held))):
            for run in runs:
                for fix in list(run.track(radio_map))[-1 if method == "map" else 0 :]:
                    x, y = (np.interp(fix.t_s, run.t_s, column) for column in run.positions.T)
                    errors[method].append(np.hypot(fix.x - x, fix.y - y))
                    radii[method].append(fix.r95_m)
        for method, right in _shadow_verdicts(known, unseen, radio_map):
            verdicts[method].append(right)
    for method, found in errors.items():
        error_m, r95_m = np.array(found), np.array(radii[method])
        yield {
            "method": method,
            "fixes": len(found),
            "mean_m": float(error_m.mean()),
            "median_m": float(np.median(error_m)),
            "p95_m": float(np.quantile(error_m, 0.95)),
            "median_r95_m": float(np.median(r95_m)) if len(r95_m) else None,
            "inside_r95": float((error_m <= r95_m).mean()) if len(r95_m) else None,
            "simulated_los_accuracy": float(np.mean(verdicts[method])) if verdicts[method] else None,
        }


def _folds(survey: Readings) -> Iterator[tuple[Readings, Readings]]:
    """By place for a survey made standing, and by stretch of time for one made walking."""
    if _is_standing(survey):
        place = cell_numbers(survey.positions, CELL_M)
        fold = np.random.default_rng(0).permutation(place.max() + 1)[place] % FOLDS
    else:
        fold = np.arange(len(survey.t_s)) * FOLDS // len(survey.t_s)
    for number in np.unique(fold):
        yield survey.rows(fold != number), survey.rows(fold == number)


def _is_standing(readings: Readings) -> bool:
    return bool((cell_numbers(readings.positions, 0.001).max() + 1) * STANDING_READINGS < len(readings.t_s))


def _split(readings: Readings, labels: np.ndarray) -> list[Readings]:
    order = np.argsort(labels, kind="stable")
    return [readings.rows(rows) for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]


def _visits(readings: Readings) -> list[Readings]:
    return _split(readings, cell_numbers(readings.positions, CELL_M)) if _is_standing(readings) else [readings]


def _windows(readings: Readings, names: list[str]) -> list[Window]:
    on_map = readings.rows(np.isin(readings.stations, names))
    windows = []
    for visit in _visits(on_map) if len(on_map.t_s) else ():
        for part in _split(visit, (visit.t_s - visit.t_s[0]) // WINDOW_S):
            by_station = {name: part.rssi_dbm[part.stations == name] for name in sorted(set(part.stations.tolist()))}
            windows.append(Window(part, part.positions.mean(axis=0), by_station))
    return windows


def _summary(window: Window, names: list[str], summarise: Callable[[np.ndarray], Any], width: int) -> np.ndarray:
    summary = np.full((len(names), width), np.nan)
    for row, name in enumerate(names):
        if name in window.by_station:
            summary[row] = summarise(window.by_station[name])
    return summary


def _by_place(windows: list[Window], values: list[np.ndarray]) -> np.ndarray:
    """The mean of each place's windows' values, and NaN where it has none."""
    place = cell_numbers(np.array([window.position for window in windows]), CELL_M)
    if place.max() >= MOST_PLACES:
        raise ChirpfixError(f"the comparison takes {MOST_PLACES} surveyed places at most. Give it part of the floor.")
    sums, counts = np.zeros((2, place.max() + 1, *values[0].shape))
    np.add.at(sums, place, np.nan_to_num(values))
    np.add.at(counts, place, np.isfinite(values))
    return sums / np.where(counts, counts, np.nan)


def _neighbours(known: list[Window], names: list[str]) -> Callable[[Window], np.ndarray]:
    places = _by_place(known, [window.position for window in known])
    prints = np.nan_to_num(_by_place(known, [_summary(window, names, np.mean, 1) for window in known]), nan=UNHEARD_DBM)

    def locate(window: Window) -> np.ndarray:
        gaps_db = np.sqrt(np.nansum((prints - _summary(window, names, np.mean, 1)) ** 2, axis=(1, 2)))
        nearest = np.argsort(gaps_db)[:NEIGHBOURS]
        return np.average(places[nearest], axis=0, weights=1 / (gaps_db[nearest] + 1e-6))

    return locate


def _interval_matcher(known: list[Window], names: list[str]) -> Callable[[Window], np.ndarray]:
    rng = np.random.default_rng(0)
    clear = _by_place(known, [_summary(window, names, online_interval, 2) for window in known])
    shadowed = _by_place(
        known, [_summary(window, names, lambda rssi: online_interval(_behind_a_body(rssi, rng)), 2) for window in known]
    )
    prints = IntervalFingerprints.filtered(_by_place(known, [window.position for window in known]), clear, shadowed)
    return lambda window: prints.locate(_summary(window, names, online_interval, 2))


def _behind_a_body(rssi_dbm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Simulated: a steady loss, and Rayleigh fading over half of what is left."""
    scattered = rng.normal(0, 0.5, (len(rssi_dbm), 2)) @ [1, 1j]
    return np.round(rssi_dbm - rng.uniform(*BODY_LOSS_DB) + 20 * np.log10(np.abs(np.sqrt(0.5) + scattered)))


def _shadow_verdicts(known: list[Window], unseen: list[Window], radio_map: RadioMap) -> Iterator[tuple[str, bool]]:
    """Whether each method tells a measured window from its shadowed copy, given the tag's true place."""
    rng = np.random.default_rng(0)
    for name, row in radio_map.stations.items():
        learn, test = _examples(known, name, rng), _examples(unseen, name, rng)
        if not learn:
            continue
        witness = ShadowWitness(*map(np.array, zip(*learn, strict=True)))
        for place, clear, shadowed in test:
            cell = np.abs(radio_map.ys - place[1]).argmin(), np.abs(radio_map.xs - place[0]).argmin()
            threshold_dbm = radio_map.level_dbm[row][cell] - np.mean(BODY_LOSS_DB) / 2
            for features, is_clear in ((clear, True), (shadowed, False)):
                yield "intervals", (witness.evidence(features, place).p_los >= 0.5) == is_clear
                yield "map", (features[-1] >= threshold_dbm) == is_clear


def _examples(windows: list[Window], name: str, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
    """The place, and the features as measured and as shadowed."""
    heard = [window for window in windows if len(window.by_station.get(name, ())) >= FEWEST_READINGS]
    spread = [(window.position, window.by_station[name]) for window in heard[:: len(heard) // MOST_SHADOW_WINDOWS + 1]]
    return [(place, rss_features(rssi), rss_features(_behind_a_body(rssi, rng))) for place, rssi in spread]
