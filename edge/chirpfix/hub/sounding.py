"""For a survey of a running site: has one area's speakers ping in turn, and gathers what its anchors hear."""

import math
from collections import Counter

from chirpfix.link import Link
from chirpfix.messages import Arrival, PingRequest
from chirpfix.site import Site
from chirpfix.solver.schedule import HURRIED_S, SAME_SPEAKER_S

LAST_ARRIVAL_S = 1.0
MOST_PER_TURN = 8  # arrivals of one anchor: both microphones, and room for the pings that the solver asks for


class Sounding:
    """Pass it every arrival, and call `tick` ten times a second or more until it is `finished`."""

    def __init__(self, site: Site, area: str, link: Link, rounds: int, fewest_turns: int = 0) -> None:
        self.anchor_of = {name: speaker.anchor for name, speaker in site.speakers_in(area).items() if speaker.anchor}
        self.turns = max(rounds * len(self.anchor_of), fewest_turns) if self.anchor_of else 0
        self.turns_taken, self.finished = 0, False
        self.received: list[tuple[float, Arrival]] = []  # each with the time at which it came
        self._link, self._asked_s = link, -math.inf
        self._sounded_s = dict.fromkeys(self.anchor_of, -math.inf)
        self._room = Counter(dict.fromkeys(site.anchors_in(area), MOST_PER_TURN * self.turns))

    def hear(self, arrival: Arrival, now_s: float) -> None:
        if not self.finished and arrival.source in self._sounded_s and self._room[arrival.anchor]:
            self._room[arrival.anchor] -= 1
            self.received.append((now_s, arrival))
            self._sounded_s[arrival.source] = now_s  # the solver asks for pings too

    def tick(self, now_s: float) -> bool:
        """Whether it asked for a ping."""
        waited_s = now_s - self._asked_s
        if self.turns_taken == self.turns:
            self.finished = waited_s > LAST_ARRIVAL_S
            return False
        speaker = min(self._sounded_s, key=self._sounded_s.__getitem__)
        if waited_s < HURRIED_S or now_s - self._sounded_s[speaker] < SAME_SPEAKER_S:
            return False
        self._sounded_s[speaker] = self._asked_s = now_s
        self._link.publish(self._link.topics.command(self.anchor_of[speaker], "ping"), PingRequest(speaker=speaker))
        self.turns_taken += 1
        return True
