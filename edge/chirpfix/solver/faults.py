"""Tells lost samples and a moved anchor from a blocked path, by how speaker pings miss their predicted times."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

MISS_M = 0.07  # ten samples; more than typed positions and merged echoes explain
AGREE_M = 0.045
ESTABLISHED_PINGS = 6  # on time, after which a miss is more likely the ping's fault than the clock's
CONFIDENT_P_LOS = 0.8
LONGEST_ECHO_M = 20.0
EARLY_PINGS = 2  # nothing but a clock makes a ping early
LATE_PINGS = 4
LONE_SPEAKER_LATE_PINGS = 12  # with one speaker, someone may be standing in the way
MOVED_AFTER_MISSES = 2  # in a row, on one link


@dataclass(frozen=True)
class _Miss:
    speaker: int
    late_m: float


class FaultWatch:
    """For one anchor, since its clock was last started."""

    def __init__(self, speakers: int, own_speakers: Collection[int] = ()):
        self._own = own_speakers  # nothing can block these, and they move with the anchor
        self.suspect = False  # its last ping was early, so it must not be used until the next says why
        self.moved = False  # most of its clear links are off, though by no common amount
        self.doubts_latest = False  # that ping must not bend the clock
        self._speakers, self._on_time = speakers, 0
        self._run: deque[_Miss] = deque(maxlen=LONE_SPEAKER_LATE_PINGS)
        self._misses_by_speaker: dict[int, int] = {}

    def note(self, speaker: int, late_m: float, sigma_m: float, p_los: float, alone: bool) -> int:
        """How many of the latest pings came after a step in the clock, or 0.

        `alone` says that no other anchor heard this ping early, so the speaker is not to blame.
        """
        missed = abs(late_m) > MISS_M + 3 * sigma_m
        impossible = missed and (speaker in self._own or not 0 < late_m < LONGEST_ECHO_M)
        self._on_time += not missed
        self.doubts_latest = missed and self._on_time >= ESTABLISHED_PINGS
        if missed and not impossible and p_los < CONFIDENT_P_LOS:
            return 0
        self._misses_by_speaker[speaker] = self._misses_by_speaker.get(speaker, 0) + 1 if missed else 0
        off = sum(misses >= MOVED_AFTER_MISSES for misses in self._misses_by_speaker.values())
        own_misses = max((self._misses_by_speaker.get(own, 0) for own in self._own), default=0)
        self.moved = own_misses >= MOVED_AFTER_MISSES or (off >= 2 and 2 * off >= len(self._misses_by_speaker) - 1)
        self.suspect = (impossible and alone) or (missed and self.suspect) or own_misses > 0
        if not missed or (self._run and abs(late_m - self._run[-1].late_m) > AGREE_M):
            self._run.clear()
        if missed:
            self._run.append(_Miss(speaker, late_m))
        needed = EARLY_PINGS if impossible else LATE_PINGS if self._speakers > 1 else LONE_SPEAKER_LATE_PINGS
        witnesses = len({miss.speaker for miss in self._run})
        # A moved anchor's links can agree by chance, two at a time.
        wanted = min(self._speakers, LATE_PINGS if self.moved else 2)
        return (
            len(self._run) if len(self._run) >= needed and (witnesses >= wanted or len(self._run) > 2 * needed) else 0
        )
