"""Names the room of a whole walk, or of a live stream of samples."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from chirpfix import stored
from chirpfix.errors import ChirpfixError
from chirpfix.magnetic.matching import WINDOWS, LevelMatcher, RouteMatcher
from chirpfix.magnetic.walk import LONGEST_GAP_S, RATE_HZ, STRONGEST_UT, even_trace, is_possible

FORMAT_VERSION = 1
SURE_ENOUGH = 0.7  # a room is named only when it is over twice as likely as all else together
MOST_SAMPLES = 3600 * RATE_HZ  # of all training walks; an hour takes about 50 MB for each length of window
MOST_WALKS = 500
RECENT_S = 10.0  # the paper's walk
FIRST_ANSWER_S = 5.0
ANSWER_EVERY_S = 2.0
MOST_RECENT = 5000  # samples: all of RECENT_S at the fastest phones' rate

Matching = Literal["route", "level"]
Microtesla = Annotated[float, msgspec.Meta(ge=-STRONGEST_UT, le=STRONGEST_UT)]


@dataclass(frozen=True)
class Walk:
    room: str
    trace: np.ndarray  # from `even_trace`


@dataclass(frozen=True)
class Answer:
    room: str | None  # None if unknown
    p: float  # of that room; if unknown, that the likeliest room would be wrong


class _Stored(msgspec.Struct):
    matching: Matching
    walks: list[
        tuple[str, Annotated[list[tuple[Microtesla, Microtesla, Microtesla]], msgspec.Meta(min_length=WINDOWS[-1])]]
    ]


class RoomClassifier:
    def __init__(self, walks: Sequence[Walk], matching: Matching) -> None:
        if not 0 < len(walks) <= MOST_WALKS or sum(len(walk.trace) for walk in walks) > MOST_SAMPLES:
            limit = f"1 to {MOST_WALKS} walks, and {MOST_SAMPLES // RATE_HZ // 60} minutes in all"
            raise ChirpfixError(f"a magnetic model takes {limit}. A few walks of 10 s in each room are enough.")
        self.walks, self.matching = walks, matching
        self.rooms = sorted({walk.room for walk in walks})
        matcher = RouteMatcher if matching == "route" else LevelMatcher
        self._matcher = matcher([walk.trace for walk in walks], np.array([self.rooms.index(w.room) for w in walks]))

    @classmethod
    def load(cls, path: Path) -> Self:
        model = stored.load(path, "magnetic", FORMAT_VERSION, _Stored)
        return cls([Walk(room, np.array(trace)) for room, trace in model.walks], model.matching)

    def save(self, path: Path) -> None:
        walks = [(walk.room, walk.trace.round(2).tolist()) for walk in self.walks]
        stored.save(path, "magnetic", FORMAT_VERSION, _Stored(self.matching, walks))

    def classify(self, trace: np.ndarray, usable: np.ndarray | None = None) -> Answer:
        """`usable` says which training walks count, so that validation can leave some out."""
        if len(trace) < WINDOWS[-1]:
            return Answer(None, 1.0)
        rooms, elsewhere = self._matcher.scores(trace, np.ones(len(self.walks), bool) if usable is None else usable)
        p = float(np.exp(rooms.max() - np.logaddexp.reduce([*rooms, elsewhere])))
        return Answer(self.rooms[rooms.argmax()], p) if p >= SURE_ENOUGH else Answer(None, 1 - p)


class RoomTracker:
    """One device's samples in, and every 2 s an answer about its last 10 s. Times are the device's own."""

    def __init__(self, classifier: RoomClassifier) -> None:
        self.classifier = classifier
        self.dropped = 0
        self._recent: deque[np.ndarray] = deque(maxlen=MOST_RECENT)
        self._due_s = 0.0

    def add(self, t_s: float, field_ut: Sequence[float]) -> Answer | None:
        sample = np.array([t_s, *field_ut], float)
        if not is_possible(sample[0], sample[1:]):
            self.dropped += 1
            return None
        if not self._recent or abs(t_s - self._recent[-1][0]) > LONGEST_GAP_S:  # a pause, or a restarted clock
            self._recent.clear()
            self._due_s = t_s + FIRST_ANSWER_S
        self._recent.append(sample)
        if t_s < self._due_s:
            return None
        self._due_s = t_s + ANSWER_EVERY_S
        while self._recent[0][0] < t_s - RECENT_S:
            self._recent.popleft()
        samples = np.array(self._recent)
        return self.classifier.classify(even_trace(samples[:, 0], samples[:, 1:]))
