"""Keeps the history, on a thread of its own, so that a slow card never delays a fix."""

import logging
import shutil
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.history import Entry, HistoryWriter, Logged, Run
from chirpfix.hub.output import Output
from chirpfix.link import Clock
from chirpfix.live_messages import LiveFix, SharedSite
from chirpfix.los.features import FEATURES_VERSION
from chirpfix.messages import Arrival
from chirpfix.running import Every
from chirpfix.site import Site
from chirpfix.site.outputs import History

log = logging.getLogger(__name__)

WRITE_EVERY_S = 5.0  # what a power cut can lose
TRIM_EVERY_S = 600.0  # while there is nothing to write
MOST_WAITING = 30_000  # about 100 MB, if the card stalls
CLOCK_JUMP_S = 3600.0
KEPT_FREE_MB = 32  # SQLite needs room even to delete, and so does saving the site file


class Logbook(Output):
    def __init__(self, path: Path, clock: Clock, wall_clock: Clock, dropped: Counter[str]) -> None:
        self._clock, self._wall_clock, self._dropped = clock, wall_clock, dropped
        self._path, self._writer = path, HistoryWriter(path)
        self._thread = ThreadPoolExecutor(1, "history")
        self._limits = History()
        self._run: Run | None = None
        self._waiting: deque[Entry] = deque(maxlen=MOST_WAITING)
        self._wall_less_steady_s, self._agreed_s = wall_clock() - clock(), clock()
        self._written_s = clock()
        self._writing: tuple[Future[None], int] | None = None  # and how many entries
        self._flushing, self._trimming = Every(WRITE_EVERY_S), Every(TRIM_EVERY_S)
        self._problem: str | None = None

    def on_site(self, site: Site) -> None:
        self._limits, layout = site.history, SharedSite.of(site)
        if not site.history.enabled:
            self._run = None
        elif self._run is None or self._run.layout != layout:
            self._run = Run(layout=layout, features_version=FEATURES_VERSION)

    def on_arrival(self, arrival: Arrival, now_s: float) -> None:
        self._add(arrival, self._wall_clock() - (self._clock() - now_s), now_s)

    def on_fix(self, fix: LiveFix) -> None:
        self._add(fix, fix.unix_time_s, self._clock())

    def on_event(self, event: TagEvent) -> None:
        self._add(event, event.unix_time_s, self._clock())

    def tick(self, now_s: float) -> None:
        if self._writing and not self._writing[0].done():
            return
        self._finish_writing()
        if self._flushing.due(now_s) and (self._waiting or (self._run and self._trimming.due(now_s))):
            self._start_writing()

    def close(self) -> None:
        self._finish_writing()
        if self._waiting:
            self._start_writing()
            self._finish_writing()
        self._thread.shutdown()

    def _add(self, message: Logged, unix_time_s: float, now_s: float) -> None:
        if self._run:
            if len(self._waiting) == MOST_WAITING:
                self._dropped["not_in_history"] += 1
            self._waiting.append(Entry(self._run, unix_time_s, now_s, message))

    def _start_writing(self) -> None:
        entries = list(self._waiting)
        self._waiting.clear()
        earlier_s, self._written_s = self._written_s, self._clock()
        writing = self._thread.submit(self._write, entries, self._limits, self._today_s(), self._written_s - earlier_s)
        self._writing = writing, len(entries)

    def _write(self, entries: list[Entry], limits: History, today_s: float, elapsed_s: float) -> None:
        """On a disk that is nearly full it only lets old entries expire."""
        has_room = not self._path.parent.is_dir() or shutil.disk_usage(self._path.parent).free > KEPT_FREE_MB * 1e6
        self._writer.write(entries if has_room else [], limits, today_s, elapsed_s)
        if not has_room:
            raise ChirpfixError(f"{self._path}: the disk is nearly full. Make room, or lower most_mb under [history].")

    def _today_s(self) -> float:
        """The date by which entries expire. A leap forward must not empty the log, so it counts only once they have."""
        now_s, wall_s = self._clock(), self._wall_clock()
        leapt = wall_s - now_s > self._wall_less_steady_s + CLOCK_JUMP_S
        if not leapt or now_s - self._agreed_s > self._limits.most_days * 86_400:
            self._wall_less_steady_s, self._agreed_s = wall_s - now_s, now_s
        return now_s + self._wall_less_steady_s

    def _finish_writing(self) -> None:
        if self._writing is None:
            return
        (writing, count), self._writing = self._writing, None
        try:
            writing.result()
            self._problem = None
        except ChirpfixError as error:
            self._dropped["not_in_history"] += count
            if str(error) != self._problem:
                self._problem = str(error)
                log.warning("the history is not being kept: %s", error)
