"""The radio map of each floor: learnt from acoustic fixes, kept beside the site file, and fitted on another thread."""

import logging
import math
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from chirpfix import stored
from chirpfix.ble.radio_map import RadioMap
from chirpfix.ble.survey import RadioSurvey, Spot
from chirpfix.ble.teaching import Lesson
from chirpfix.errors import ChirpfixError
from chirpfix.hub.floors import floors_by_area
from chirpfix.messages import Vector
from chirpfix.running import Every
from chirpfix.site import Site

log = logging.getLogger(__name__)

KIND, FORMAT_VERSION = "radio", 1
MOVED_M = 0.5  # an anchor that is farther than this from where it learnt must learn again
MARGIN_M = 10.0  # round the anchors, so that a tag that leaves their rooms is not forced back into them
GROWTH = 1.15  # a survey that has grown by this factor is fitted again at once
LOOK_EVERY_S = 2.0
REFRESH_EVERY_S = 600.0  # otherwise; this spares the card, and is all that a power cut can lose


class _Stored(Struct):
    stations: dict[str, Vector]
    floors: dict[str, list[Spot]]


def radio_map_path(site_file: Path) -> Path:
    return site_file.with_name(f"{site_file.stem}.radio.json")


class RadioMaps:
    def __init__(self, path: Path) -> None:
        self.maps: dict[str, RadioMap] = {}  # by floor
        self.stations: dict[str, Vector] = {}  # the anchors that scan, where the site file has them
        self.floors: dict[str, str] = {}  # by station
        self.area_floors: dict[str, str] = {}
        self._path = path
        self._surveys: dict[str, RadioSurvey] = defaultdict(RadioSurvey)
        self._learnt_at: dict[str, Vector] = {}
        self._fitted_sizes: dict[str, int] = {}
        self._unsaved = False
        self._saving: Future[None] | None = None
        self._thread = ThreadPoolExecutor(1, "radio-map")
        self._fitting: Future[dict[str, RadioMap | None]] | None = None
        self._looking, self._refreshing = Every(LOOK_EVERY_S), Every(REFRESH_EVERY_S)
        if path.exists():
            self._load()

    def use(self, site: Site) -> None:
        anchors = {name: anchor for name, anchor in site.anchors.items() if anchor.bluetooth}
        stations = {name: anchor.position for name, anchor in anchors.items() if anchor.position}
        self.area_floors = floors_by_area(site)
        floors = {name: self.area_floors[anchors[name].area] for name in stations}
        if (stations, floors) != (self.stations, self.floors):
            self.maps, self._fitted_sizes, self._fitting = {}, {}, None
        self.stations, self.floors = stations, floors
        self._follow_renamed_floors()

    def learn(self, lesson: Lesson) -> None:
        station, floor = lesson.station, self.floors[lesson.station]
        if self.area_floors.get(lesson.area) != floor:
            return
        if not self._is_in_place(station):  # forgotten only now, so that a mistyped position loses nothing
            for survey in self._surveys.values():
                survey.forget(station)
            self._learnt_at[station] = self.stations[station]
        self._surveys[floor].add(lesson.position, station, lesson.rssi_dbm)
        self._unsaved = True

    def tick(self, now_s: float) -> None:
        if self._fitting and self._fitting.done():
            self._take_maps()
        if self._fitting or not self._looking.due(now_s):
            return
        sizes = {floor: len(survey) for floor, survey in self._surveys.items()}
        due = [floor for floor, size in sizes.items() if size > GROWTH * self._fitted_sizes.get(floor, 0)]
        if self._unsaved and self._refreshing.due(now_s):
            due = list(sizes)
        if due:
            self._save()
            self._fitted_sizes |= {floor: sizes[floor] for floor in due}
            surveys = {floor: self._surveys[floor].spots for floor in due}
            self._fitting = self._thread.submit(_fitted, surveys, {floor: self._usable_on(floor) for floor in due})

    def wait(self) -> None:
        """Until the fit in progress is in use. For a simulation, whose clock would otherwise outrun it."""
        if self._fitting:
            self._take_maps()

    def close(self) -> None:
        if self._saving:
            self._saving.result()  # it may yet fail
        self._save()
        self._thread.shutdown()

    def _follow_renamed_floors(self) -> None:
        """Adding a plan on the map gives the floor its first name."""
        for old in self._surveys.keys() - self.area_floors.values():
            now_on = {self.floors[spot.station] for spot in self._surveys[old].spots if spot.station in self.floors}
            if len(now_on) == 1 and not self._surveys.get(new := now_on.pop()):
                self._surveys[new] = self._surveys.pop(old)

    def _is_in_place(self, station: str) -> bool:
        learnt_at = self._learnt_at.get(station)
        return learnt_at is not None and math.dist(learnt_at, self.stations[station]) <= MOVED_M

    def _usable_on(self, floor: str) -> dict[str, Vector]:
        return {
            name: at for name, at in self.stations.items() if self.floors[name] == floor and self._is_in_place(name)
        }

    def _take_maps(self) -> None:
        fitting, self._fitting = self._fitting, None
        for floor, radio_map in fitting.result().items() if fitting else ():
            if radio_map is None:
                self.maps.pop(floor, None)
                continue
            if floor not in self.maps:
                log.info("Bluetooth has a radio map of %s", f'the floor "{floor}"' if floor else "the site")
            self.maps[floor] = radio_map

    def _load(self) -> None:
        try:
            content = stored.load(self._path, KIND, FORMAT_VERSION, _Stored)
        except ChirpfixError:
            aside = self._path.with_suffix(".unreadable")
            log.warning("%s: this radio map cannot be read. It becomes %s, and a new one is learnt.", self._path, aside)
            with suppress(OSError):  # then saving fails too, and says why
                self._path.replace(aside)
        else:
            self._learnt_at = content.stations
            self._surveys.update({floor: RadioSurvey(spots) for floor, spots in content.floors.items()})

    def _save(self) -> None:
        if self._unsaved:
            content = _Stored(dict(self._learnt_at), {floor: survey.spots for floor, survey in self._surveys.items()})
            self._unsaved = False
            self._saving = self._thread.submit(self._write, content)

    def _write(self, content: _Stored) -> None:
        try:
            stored.save(self._path, KIND, FORMAT_VERSION, content)
        except ChirpfixError as error:
            self._unsaved = True
            log.warning("the radio map is not saved yet: %s", error)


def _fitted(surveys: dict[str, list[Spot]], stations: dict[str, dict[str, Vector]]) -> dict[str, RadioMap | None]:
    maps: dict[str, RadioMap | None] = dict.fromkeys(surveys)
    for floor, spots in surveys.items():
        positions = stations[floor]
        corners = [(x + way, y + way) for x, y, _ in positions.values() for way in (-MARGIN_M, MARGIN_M)]
        with suppress(ChirpfixError):  # too few places so far
            maps[floor] = RadioMap.fit((spot for spot in spots if spot.station in positions), corners, positions)
    return maps
