"""Runs areas' solvers against the broker, whether inside the hub or in a process of their own."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

from chirpfix.link import Link
from chirpfix.messages import AreaStatus, Arrival, Fix, NoFix, PingRequest
from chirpfix.running import Every
from chirpfix.site import Site
from chirpfix.solver.area import AreaSolver, Event

log = logging.getLogger(__name__)

TICK_S = 0.01  # a ping that some anchor missed waits up to this much longer for its fix
LOOK_AT_CLOCKS_EVERY_S = 0.5
STATUS_EVERY_S = 5.0
FARTHEST_BEHIND_S = 1.0  # any later, and the fix would be too old to publish


class Solving:
    def __init__(self, link: Link, on_result: Callable[[Fix | NoFix], None]) -> None:
        self._link, self._on_result = link, on_result
        self._site = Site()
        self._skip_until_s = float("-inf")
        self._dropped = Counter[str]()  # all but the present solvers' own
        self._solvers: dict[str, AreaSolver] = {}
        self._reported: dict[str, tuple[AreaStatus, float]] = {}
        self._ticking, self._looking = Every(TICK_S), Every(LOOK_AT_CLOCKS_EVERY_S)

    def solve(self, site: Site, areas: Iterable[str]) -> None:
        """An area keeps its lock unless its own anchors, speakers or air have changed."""
        earlier, self._site, self._solvers = self._solvers, site, {}
        for area in areas:
            kept = area in earlier and earlier[area].adopt(site)
            self._solvers[area] = earlier.pop(area) if kept else AreaSolver(site, area, live=True)
        for solver in earlier.values():
            self._dropped += solver.dropped

    def add(self, arrival: Arrival, now_s: float) -> None:
        """When behind, it skips the backlog of tags in one piece, which leaves later pings whole and fresh."""
        if (area := self._site.anchors[arrival.anchor].area) not in self._solvers:
            return
        if now_s >= self._skip_until_s and self._link.clock() - now_s > FARTHEST_BEHIND_S:
            self._skip_until_s = self._link.clock()
        if now_s < self._skip_until_s and arrival.source in self._site.tags:
            self._dropped["overloaded"] += 1
        else:
            self._run(area, lambda solver: solver.add(arrival, now_s))

    def advance(self, now_s: float) -> None:
        if self._ticking.due(now_s):
            for area in self._solvers:
                self._run(area, lambda solver: solver.advance(now_s))
        if self._looking.due(now_s):
            for area, solver in self._solvers.items():
                self._report(area, solver.status(), now_s)

    def drops(self) -> Counter[str]:
        return sum((solver.dropped for solver in self._solvers.values()), self._dropped.copy())

    def _run(self, area: str, work: Callable[[AreaSolver], list[Event]]) -> None:
        """A fault in one area's solver costs that area a new lock, and the others nothing."""
        try:
            results = work(self._solvers[area])
        except Exception:
            if not self._dropped["error_in_solver"]:
                log.exception('the solver of "%s" failed, and starts afresh. Further failures are only counted.', area)
            self._dropped += self._solvers[area].dropped + Counter(error_in_solver=1)
            self._solvers[area] = AreaSolver(self._site, area, live=True)
            return
        for result in results:
            if not isinstance(result, PingRequest):
                self._on_result(result)
            elif anchor := self._site.speakers[result.speaker].anchor:
                self._link.publish(self._link.topics.command(anchor, "ping"), result)

    def _report(self, area: str, status: AreaStatus, now_s: float) -> None:
        last, last_s = self._reported.get(area, (None, 0.0))
        if last is None or now_s - last_s >= STATUS_EVERY_S or _states(status) != _states(last):
            self._reported[area] = status, now_s
            self._link.publish(self._link.topics.area(area, "status"), status, retain=True)


def _states(status: AreaStatus) -> dict[str, str]:
    return {anchor: clock.state for anchor, clock in status.clocks.items()}
