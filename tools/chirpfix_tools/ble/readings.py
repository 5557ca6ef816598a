"""Tables of signal strengths: t, station and rssi, and in a survey x and y."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chirpfix.ble.radio_map import RadioMap
from chirpfix.ble.survey import FARTHEST_M, WEAKEST_DBM, RadioSurvey, is_possible
from chirpfix.ble.tracker import LOST_AFTER_S, STEP_S, RadioFix, RadioTracker
from chirpfix.errors import ChirpfixError
from chirpfix_tools.output import say
from chirpfix_tools.tables import read_table

WALKING_MPS = 1.4
LATEST_S = 1e11  # Unix time in milliseconds is over this


@dataclass(frozen=True)
class Readings:
    """In order of time."""

    t_s: np.ndarray
    stations: np.ndarray
    rssi_dbm: np.ndarray
    positions: np.ndarray  # (readings, 2), or (readings, 0) in a walk

    def rows(self, picked: np.ndarray) -> "Readings":
        return Readings(self.t_s[picked], self.stations[picked], self.rssi_dbm[picked], self.positions[picked])

    def survey(self) -> RadioSurvey:
        survey = RadioSurvey()
        survey.add_all(self.positions, self.stations, self.rssi_dbm)
        return survey

    def track(self, radio_map: RadioMap) -> Iterator[RadioFix]:
        """A fix each second. Through a short silence the last one is held, with a growing radius."""
        last = None
        for fix in self._fixes(radio_map):
            if last and fix.t_s - last.t_s < LOST_AFTER_S:
                for step in range(1, round((fix.t_s - last.t_s) / STEP_S)):
                    held_s = step * STEP_S
                    yield RadioFix(last.t_s + held_s, last.x, last.y, last.r95_m + WALKING_MPS * held_s, stations=0)
            yield (last := fix)

    def _fixes(self, radio_map: RadioMap) -> Iterator[RadioFix]:
        tracker = RadioTracker(radio_map)
        for reading in zip(self.t_s.tolist(), self.stations.tolist(), self.rssi_dbm.tolist(), strict=True):
            yield from tracker.add(*reading)
        yield from tracker.finish()


def read_readings(path: Path, with_positions: bool) -> Readings:
    """Impossible and incomplete rows are dropped and counted. Stations' names lose their letter case."""
    columns = ["t", "rssi", "x", "y"] if with_positions else ["t", "rssi"]
    table = read_table(path, [*columns, "station"])
    values = table.numbers(columns)
    stations = np.array([name.casefold()[:64] for name in table.texts("station")])
    for row in np.flatnonzero(np.abs(values[:, 0]) > LATEST_S)[:1]:
        raise table.fault(row, "t", "is too large for a time in seconds", "Convert the column to seconds")
    good = np.isfinite(values[:, 0]) & is_possible(values[:, 1]) & (stations != "")
    good &= (np.abs(values[:, 2:]) <= FARTHEST_M).all(axis=1)
    rule = f"A reading needs every cell, and an rssi in dBm from {WEAKEST_DBM} to under 0."
    if not good.any():
        raise ChirpfixError(f"{path}: none of its {len(table)} readings is usable. {rule}")
    if not good.all():
        say(f"{path}: dropped {(~good).sum()} of {len(table)} readings, first on line {table.lines[~good][0]}. {rule}")
    kept = np.flatnonzero(good)
    kept = kept[np.argsort(values[kept, 0], kind="stable")]
    return Readings(values[kept, 0], stations[kept], values[kept, 1], values[kept, 2:])
