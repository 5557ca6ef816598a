"""Tells lost samples and a moved anchor from a blocked path, by how speaker pings miss their predicted times."""

from collections import deque
from dataclasses import dataclass

MISS_M = 0.07  # ten samples; more than typed positions and merged echoes explain
AGREE_M = 0.06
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

    def __init__(self, speakers: int):
        self.suspect = False  # its last ping was early, so it must not be used until the next says why
        self.moved = False  # most of its clear links are off, though by no common amount
        self._speakers = speakers
        self._run: deque[_Miss] = deque(maxlen=LONE_SPEAKER_LATE_PINGS)
        self._misses_by_speaker: dict[int, int] = {}

    def note(self, speaker: int, late_m: float, sigma_m: float, p_los: float, alone: bool) -> int:
        """How many of the latest pings came after a step in the clock, or 0.

        `alone` says that no other anchor heard this ping early, so the speaker is not to blame.
        """
        missed = abs(late_m) > MISS_M + 3 * sigma_m
        impossible = missed and not 0 < late_m < LONGEST_ECHO_M
        if missed and not impossible and p_los < CONFIDENT_P_LOS:
            return 0
        self._misses_by_speaker[speaker] = self._misses_by_speaker.get(speaker, 0) + 1 if missed else 0
        off = sum(misses >= MOVED_AFTER_MISSES for misses in self._misses_by_speaker.values())
        self.moved = off >= 2 and 2 * off >= len(self._misses_by_speaker) - 1
        self.suspect = (impossible and alone) or (missed and self.suspect)
        if not missed or (self._run and abs(late_m - self._run[-1].late_m) > AGREE_M):
            self._run.clear()
        if missed:
            self._run.append(_Miss(speaker, late_m))
        needed = EARLY_PINGS if impossible else LATE_PINGS if self._speakers > 1 else LONE_SPEAKER_LATE_PINGS
        witnesses = len({miss.speaker for miss in self._run})
        if len(self._run) >= needed and (witnesses > 1 or self._speakers == 1 or len(self._run) > 2 * needed):
            return len(self._run)
        return 0
