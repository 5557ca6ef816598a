"""Names the room of each tag that publishes magnetometer samples. The matching has a thread of its own."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from chirpfix.errors import ChirpfixError
from chirpfix.evidence_messages import LARGEST_SAMPLES_BYTES, MagneticSamples, RoomAnswer
from chirpfix.hub.fallback import Estimate, Fallback
from chirpfix.hub.output import Output
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import file_stamp
from chirpfix.link import Received
from chirpfix.magnetic.classifier import Answer, RoomClassifier, RoomTracker
from chirpfix.magnetic.pace import Pace
from chirpfix.site.zones import Zone
from chirpfix.topics import name_in

log = logging.getLogger(__name__)

SUREST_P = 0.95  # only such an answer becomes a fix, since its radius must hold as often
LAG_S = 2.0  # an answer is about the last ten seconds, so a fix is dated back by this much
WALKED_M = 4.0  # and is widened by what a walker covers in the rest
OLDEST_ANSWER_S = 2.0
MOST_WAITING = 500  # messages
MOST_PER_S = 100


class _Matching:
    """Lives on the matching thread. It takes up a new model as soon as the file changes."""

    def __init__(self) -> None:
        self._stamp: object = None
        self._classifier: RoomClassifier | None = None
        self._trackers: dict[str, RoomTracker] = {}

    def add(self, model: Path, tag: str, samples: Sequence[Sequence[float]]) -> tuple[Answer | None, dict[str, int]]:
        """The latest answer, if one is due, and counts of what was dropped."""
        if (classifier := self._current(model)) is None:
            return None, {"no_magnetic_model": 1}
        tracker = self._trackers.setdefault(tag, RoomTracker(classifier))
        answers = [answer for t_s, *field_ut in samples if (answer := tracker.add(t_s, field_ut))]
        impossible, tracker.dropped = tracker.dropped, 0
        return answers[-1] if answers else None, {"impossible_sample": impossible} if impossible else {}

    def forget(self, tag: str) -> None:
        self._trackers.pop(tag, None)

    def _current(self, model: Path) -> RoomClassifier | None:
        if (stamp := (model, file_stamp(model))) != self._stamp:
            self._stamp, self._classifier, self._trackers = stamp, None, {}
            try:
                self._classifier = RoomClassifier.load(model)
            except ChirpfixError as error:
                log.warning("no rooms are named: %s", error)
        return self._classifier


class MagneticRooms(Output):
    def __init__(self, hub: Hub, fallback: Fallback) -> None:
        self._hub, self._link, self._fallback = hub, hub.link, fallback
        self._matching, self._thread = _Matching(), ThreadPoolExecutor(1, "magnetic")
        self._waiting: deque[tuple[str, float, Future[tuple[Answer | None, dict[str, int]]]]] = deque()
        self._paces: dict[str, Pace] = defaultdict(Pace)
        limits = {"largest_bytes": LARGEST_SAMPLES_BYTES, "most_per_s": MOST_PER_S}
        hub.link.subscribe(hub.link.topics.magnetometer("+"), MagneticSamples, self._on_samples, **limits)

    def tick(self, now_s: float) -> None:
        while self._waiting and self._waiting[0][2].done():
            tag, at_s, matching = self._waiting.popleft()
            answer, dropped = matching.result()
            self._hub.dropped.update(dropped)
            if answer and now_s - at_s > OLDEST_ANSWER_S:
                self._hub.dropped["overloaded"] += 1
            elif answer and tag in self._hub.site.tags:
                self._announce(tag, answer, at_s)

    def wait(self) -> None:
        """Until every sample so far is matched. For a simulation, whose clock would otherwise outrun the thread."""
        self._thread.submit(lambda: None).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _on_samples(self, received: Received[MagneticSamples]) -> None:
        tag, site, samples = name_in(received.topic), self._hub.site, received.message.samples
        if received.retained:
            self._hub.dropped["stale"] += 1
        elif tag not in site.tags or not site.tags[tag].magnetometer:
            self._hub.dropped["unknown_source"] += 1
        elif objection := self._paces[tag].objection([sample[0] for sample in samples], received.at_s):
            self._hub.dropped[objection] += 1
            if objection == "stale":
                self._thread.submit(self._matching.forget, tag)
        else:
            model = self._hub.site_file.path.with_name(site.magnetic.model)
            matching = self._thread.submit(self._matching.add, model, tag, samples)
            self._waiting.append((tag, received.at_s, matching))
            if len(self._waiting) > MOST_WAITING:
                self._waiting.popleft()[2].cancel()
                self._hub.dropped["overloaded"] += 1

    def _announce(self, tag: str, answer: Answer, at_s: float) -> None:
        unix_time_s = round(self._hub.wall_clock() - (self._link.clock() - at_s), 4)
        message = RoomAnswer(tag=tag, room=answer.room, p=round(answer.p, 3), unix_time_s=unix_time_s)
        self._link.publish(self._link.topics.room(tag), message)
        if answer.room is None or answer.p < SUREST_P:
            return
        for name, zone in self._hub.site.zones.items():
            if answer.room.casefold() in (name.casefold(), (zone.label or name).casefold()):
                self._fallback.offer(tag, _anywhere_in(name, zone, at_s - LAG_S))
                return


def _anywhere_in(name: str, zone: Zone, t: float) -> Estimate:
    x, y = ((min(axis) + max(axis)) / 2 for axis in zip(*zone.corners, strict=True))
    reach_m = max(math.dist((x, y), corner) for corner in zone.corners)
    return Estimate("magnetic", t, x, y, reach_m + WALKED_M, zone.floor, name)
