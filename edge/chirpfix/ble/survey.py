"""What each station heard from each place, summed so that memory grows with the floor and not with time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np

from chirpfix import stored

FORMAT_VERSION = 1
CELL_M = 0.5  # readings this close count as one place
WEAKEST_DBM = -127  # the lowest that a Bluetooth controller can report; it sends +127 for "unknown"
FARTHEST_M = 1e7  # allows map-grid coordinates
REMEMBERED = 200  # what a place already holds counts as no more readings than this, so new ones refresh it

Coordinate = Annotated[float, msgspec.Meta(ge=-FARTHEST_M, le=FARTHEST_M)]


def is_possible(rssi_dbm: np.ndarray | float) -> np.ndarray:
    return np.logical_and(rssi_dbm >= WEAKEST_DBM, rssi_dbm < 0)


class Spot(msgspec.Struct, array_like=True):
    """One station's readings from one cell."""

    station: str
    x: Coordinate
    y: Coordinate
    power_mw: Annotated[float, msgspec.Meta(gt=0, le=1)]  # fades are deep in dB, but average out in power
    count: Annotated[int, msgspec.Meta(ge=1, le=1 << 40)]


class RadioSurvey:
    """Takes (position, station, RSSI) in any order, from a survey on foot or from acoustic fixes."""

    def __init__(self, spots: Sequence[Spot] = ()) -> None:
        self._spots = {_key(spot): spot for spot in spots}
        self.dropped = 0

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(stored.load(path, "ble", FORMAT_VERSION, list[Spot]))

    def save(self, path: Path) -> None:
        stored.save(path, "ble", FORMAT_VERSION, self.spots)

    def __len__(self) -> int:
        return len(self._spots)

    def forget(self, station: str) -> None:
        self._spots = {key: spot for key, spot in self._spots.items() if spot.station != station}

    @property
    def spots(self) -> list[Spot]:
        """A snapshot, which later readings leave as it is."""
        return list(self._spots.values())

    def add(self, position: Sequence[float], station: str, rssi_dbm: float) -> None:
        x, y = float(position[0]), float(position[1])
        if is_possible(rssi_dbm) and abs(x) <= FARTHEST_M and abs(y) <= FARTHEST_M:
            self._merge(Spot(station, x, y, 10 ** (float(rssi_dbm) / 10), 1))
        else:
            self.dropped += 1

    def add_all(self, positions: np.ndarray, stations: np.ndarray, rssi_dbm: np.ndarray) -> None:
        """As `add`, for many readings of the same age. `positions` is (readings, 2)."""
        good = is_possible(rssi_dbm) & (np.abs(positions) <= FARTHEST_M).all(axis=1)
        self.dropped += int((~good).sum())
        names, station = np.unique(stations[good], return_inverse=True)
        spot = np.unique(cell_numbers(positions[good], CELL_M) * len(names) + station, return_inverse=True)[1]
        counts = np.bincount(spot)
        columns = (station, *positions[good].T, 10 ** (rssi_dbm[good] / 10))
        means = [(np.bincount(spot, column) / counts).tolist() for column in columns]
        for number, x, y, power_mw, count in zip(*means, counts.tolist(), strict=True):
            self._merge(Spot(str(names[round(number)]), x, y, power_mw, count))

    def _merge(self, new: Spot) -> None:
        key = _key(new)
        if old := self._spots.get(key):
            count = min(old.count, REMEMBERED) + new.count
            share = new.count / count
            x, y = old.x + share * (new.x - old.x), old.y + share * (new.y - old.y)
            new = Spot(new.station, x, y, old.power_mw + share * (new.power_mw - old.power_mw), count)
        self._spots[key] = new


def cell_numbers(positions: np.ndarray, cell_m: float) -> np.ndarray:
    """Numbers the occupied cells from 0, and gives each position its cell's number."""
    column, row = np.rint(positions / cell_m).astype(np.int64).T
    return np.unique((column << 32) + row, return_inverse=True)[1]


def _key(spot: Spot) -> tuple[str, int, int]:
    return spot.station, round(spot.x / CELL_M), round(spot.y / CELL_M)
