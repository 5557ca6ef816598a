"""The real hub on the history's clock, with no broker, so that nothing replayed can reach a live site."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chirpfix.client import Update
from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.history import Entry, Run
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.hub.solving import TICK_S
from chirpfix.link import Clock, Link, Received
from chirpfix.live_messages import SHARED_KEYS, LiveFix, LiveNoFix
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.site.outputs import History, HomeAssistant
from chirpfix.site.web import Web
from chirpfix.solver.grouping import WAIT_S

QUIET_TICK_S = 1.0  # once every ping has been answered
LONGEST_PAUSE_S = 1.0  # of the viewer's time, however long the site was silent


class _LocalLink(Link):
    """Never connects. It hands arrivals to the hub, and keeps what the hub says about tags."""

    def __init__(self, site_name: str, clock: Clock) -> None:
        super().__init__(Connection(site=site_name), clock=clock)
        self.updates: list[Update] = []
        self._handlers: dict[type, list[Callable[[Received[Any]], None]]] = defaultdict(list)

    def subscribe(self, topic_filter: str, kind: type, handler: Callable[[Received[Any]], None], **_: int) -> None:
        self._handlers[kind].append(handler)

    def publish(self, topic: str, message: object, *, retain: bool = False) -> None:
        if isinstance(message, LiveFix | LiveNoFix | TagEvent):
            self.updates.append(message)
        self.hand_over(topic, message)

    def deliver(self, timeout_s: float = 0) -> float:
        return self.clock()

    def hand_over(self, topic: str, message: object) -> None:
        for handler in self._handlers.get(type(message), ()):
            handler(Received(topic, message, self.clock(), retained=False))


class _ReplayedSiteFile(SiteFile):
    def __init__(self, path: Path, site: Site) -> None:
        self.path, self.site, self.problem = path, site, None

    def reload(self) -> bool:
        return False

    def save(self, text: str) -> None:
        raise ChirpfixError("this is a replay, so nothing can be changed. Edit the site on the hub's own map.")

    def was_muted(self) -> bool:
        return False

    def remember_muted(self, muted: bool) -> None:
        pass


class Replay:
    """Add outputs to `hub`, then iterate over `run`. `scratch` stands in for the site file's path."""

    def __init__(self, site: Site, scratch: Path, first: Entry, recorded_layout: bool = True) -> None:
        self._site = replace(site, history=History(), home_assistant=HomeAssistant(), web=Web(port=0))
        self._recorded_layout = recorded_layout
        self._now_s, self._unix_less_now_s = first.now_s, first.unix_time_s - first.now_s
        self._link = _LocalLink(site.name, lambda: self._now_s)
        self._file = _ReplayedSiteFile(scratch, self._site_of(first.run))
        self.hub = Hub(self._file, self._link, lambda: self._now_s + self._unix_less_now_s)
        self._run, self._shift_s = first.run, 0.0

    def run(self, arrivals: Iterable[Entry], speed: float | None = None) -> Iterator[Update]:
        """`speed` is against real time; without one it runs flat out."""
        due_s = time.monotonic()
        for run, unix_time_s, logged_s, arrival in arrivals:
            assert isinstance(arrival, Arrival)
            if run is not self._run:  # the steady clock may have started again, so only the date says how long it was
                self._shift_s = max(self._now_s + WAIT_S, unix_time_s - self._unix_less_now_s) - logged_s
            now_s = max(self._now_s, logged_s + self._shift_s)
            if speed:
                due_s = max(due_s + min((now_s - self._now_s) / speed, LONGEST_PAUSE_S), time.monotonic() - TICK_S)
                time.sleep(max(0, due_s - time.monotonic()))
            self._advance(now_s)
            if run is not self._run:
                self._run, self._file.site = run, self._site_of(run)
                self.hub.restart_solving()
            self._unix_less_now_s = unix_time_s - now_s
            self._link.hand_over(self._link.topics.anchor(arrival.anchor, "arrival"), arrival)
            yield from self._take_updates()
        self._advance(self._now_s + WAIT_S + 2 * TICK_S)
        yield from self._take_updates()

    def _advance(self, until_s: float) -> None:
        """Ticks as a live hub does, but passes over a silence once every tag in it has been lost."""
        began_s, patience_s = self._now_s, max((tag.lost_after_s for tag in self.hub.site.tags.values()), default=0)
        while self._now_s < until_s:
            silent_s = self._now_s - began_s
            if silent_s > WAIT_S + 2 * QUIET_TICK_S + patience_s:
                self._now_s = until_s
            else:
                self._now_s = min(until_s, self._now_s + (TICK_S if silent_s < WAIT_S + TICK_S else QUIET_TICK_S))
            self.hub.step(wait_s=0)

    def _take_updates(self) -> list[Update]:
        updates, self._link.updates = self._link.updates, []
        return updates

    def _site_of(self, run: Run) -> Site:
        if not self._recorded_layout:
            return self._site
        return replace(self._site, **{key: getattr(run.layout.site, key) for key in SHARED_KEYS if key != "name"})
