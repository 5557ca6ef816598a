"""Pairs one tag's Bluetooth readings with its acoustic fixes, which makes every walk a survey."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from chirpfix.messages import Fix, Vector

USUAL_AT_1_M_DBM = -59.0  # a beacon at 0 dBm; the map is kept for a tag of this strength
VAGUEST_FIX_M = 0.5  # the size of the survey's cells
NEAREST_FIX_S = 0.6  # a fix's velocity holds for about this long
FIX_COMES_WITHIN_S = 1.5
FEWEST_CLEAR = 20  # readings on clear paths; their mean is then good to about 1 dB
REMEMBERED_CLEAR = 2000  # so that a new battery, or another setting, is followed within minutes
NEAREST_M = 0.5  # any nearer, and the antennas' patterns matter more than the distance


class Reading(NamedTuple):
    t_s: float
    station: str
    rssi_dbm: float


class Lesson(NamedTuple):
    area: str
    position: Vector
    station: str
    rssi_dbm: float  # as a tag of the usual strength would have given


class Teacher:
    """Tags differ in strength by 20 dB. Each one's is measured on the paths that sound found clear, and taken out."""

    def __init__(self) -> None:
        self.gain_db = 0.0  # over the usual strength
        self._clear = 0
        self._fixes: deque[Fix] = deque(maxlen=16)
        self._waiting: deque[Reading] = deque()

    def add_fix(self, fix: Fix) -> None:
        if fix.r95_m <= VAGUEST_FIX_M:
            self._fixes.append(fix)

    def add_reading(self, reading: Reading) -> None:
        self._waiting.append(reading)

    def lessons(self, now_s: float, stations: Mapping[str, Vector]) -> Iterator[Lesson]:
        """From the readings whose fix has had time to come."""
        while self._waiting and now_s - self._waiting[0].t_s > FIX_COMES_WITHIN_S:
            t_s, station, rssi_dbm = self._waiting.popleft()
            fix = min(self._fixes, key=lambda fix: abs(fix.t - t_s), default=None)
            if fix is None or abs(fix.t - t_s) > NEAREST_FIX_S or station not in stations:
                continue
            x, y, z = (
                at + speed * (t_s - fix.t) for at, speed in zip((fix.x, fix.y, fix.z), fix.velocity, strict=True)
            )
            if station in fix.los:
                at_1_m_dbm = rssi_dbm + 20 * math.log10(max(math.dist((x, y, z), stations[station]), NEAREST_M))
                self._clear = min(self._clear + 1, REMEMBERED_CLEAR)
                self.gain_db += (at_1_m_dbm - USUAL_AT_1_M_DBM - self.gain_db) / self._clear
            if self._clear >= FEWEST_CLEAR:
                yield Lesson(fix.area, (x, y, z), station, rssi_dbm - self.gain_db)
