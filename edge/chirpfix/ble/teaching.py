"""Pairs one tag's Bluetooth readings with its acoustic fixes, which makes every walk a survey."""

import math
import statistics
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from chirpfix.messages import Fix, Vector

USUAL_AT_1_M_DBM = -59.0  # a beacon at 0 dBm; the map is kept for a tag of this strength
VAGUEST_FIX_M = 0.5  # the size of the survey's cells
NEAREST_FIX_S = 0.6  # a fix's velocity holds for about this long
FIX_COMES_WITHIN_S = 1.5
FEWEST_CLEAR = 20  # readings on clear paths; their mean is then good to about 1 dB
REMEMBERED_CLEAR = 300  # of one station, so that a new battery, or another setting, is followed within minutes
REMEMBERED_S = 120.0  # likewise, for a station that no longer has a clear path
OUTVOTED_DB = 20.0  # from the stations' median; radios and their cases differ by far less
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


@dataclass
class _Gain:
    """The tag's strength, as one station's clear paths show it."""

    db: float = 0.0
    count: int = 0
    latest_s: float = 0.0

    def add(self, t_s: float, gain_db: float) -> None:
        self.count, self.latest_s = min(self.count + 1, REMEMBERED_CLEAR), t_s
        self.db += (gain_db - self.db) / self.count


class Teacher:
    """Tags differ in strength by 20 dB. Each one's is measured on the paths that sound found clear, and taken out."""

    def __init__(self) -> None:
        self.gain_db = 0.0  # over the usual strength
        self._measured = False
        self._gains: dict[str, _Gain] = defaultdict(_Gain)
        self._fixes: deque[Fix] = deque(maxlen=16)
        self._waiting: deque[Reading] = deque()

    def add_fix(self, fix: Fix) -> None:
        if fix.r95_m <= VAGUEST_FIX_M:
            self._fixes.append(fix)

    def add_reading(self, reading: Reading) -> None:
        self._waiting.append(reading)

    def lessons(self, now_s: float, stations: Mapping[str, Vector]) -> list[Lesson]:
        """From the readings whose fix has had time to come."""
        if not (placed := list(self._placed(now_s, stations))):
            return []
        outvoted = self._vote(now_s)
        believed = [lesson for lesson in placed if self._measured and lesson.station not in outvoted]
        return [lesson._replace(rssi_dbm=lesson.rssi_dbm - self.gain_db) for lesson in believed]

    def _placed(self, now_s: float, stations: Mapping[str, Vector]) -> Iterator[Lesson]:
        """With the tag's own strength still in them."""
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
                self._gains[station].add(t_s, at_1_m_dbm - USUAL_AT_1_M_DBM)
            yield Lesson(fix.area, (x, y, z), station, rssi_dbm)

    def _vote(self, now_s: float) -> set[str]:
        """Sets `gain_db`, and returns the stations that were outvoted. A flood of readings buys no more votes."""
        for station in [station for station, gain in self._gains.items() if now_s - gain.latest_s > REMEMBERED_S]:
            del self._gains[station]
        usual_db = statistics.median([gain.db for gain in self._gains.values()] or [0.0])
        agreed = {station: gain for station, gain in self._gains.items() if abs(gain.db - usual_db) <= OUTVOTED_DB}
        weights = [min(gain.count, FEWEST_CLEAR) for gain in agreed.values()]
        if sum(weights) >= FEWEST_CLEAR:
            self._measured, self.gain_db = True, statistics.fmean([gain.db for gain in agreed.values()], weights)
        return self._gains.keys() - agreed.keys()
