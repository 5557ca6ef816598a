"""A survey of one area of the running site: asks its speakers to ping in turn, listens, and solves."""

import logging
import math
import threading
from typing import Any

from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.messages import Arrival, PingRequest
from chirpfix.site import Site
from chirpfix.solver.schedule import SAME_SPEAKER_S
from chirpfix.solver.survey import FEWEST_ANCHORS, Survey, survey
from chirpfix.solver.survey_file import objection
from chirpfix.web.board import Board

log = logging.getLogger(__name__)

GAP_S = 0.4  # between two speakers, so that one ping's echoes have faded before the next
SHORTEST_S = 20.0
LEAST_ROUNDS = 5  # a large area takes longer, so that each speaker is still heard this often
LAST_ARRIVAL_S = 1.0
MOST_ARRIVALS = 50_000  # five times what the largest area gives


class SurveyRun:
    """`hear` and `tick` run on the hub's thread. The solving, which takes seconds, has a thread of its own."""

    def __init__(self, site: Site, area: str, link: Link, board: Board) -> None:
        self.site, self.area, self._link, self._board = site, area, link, board
        self.result: Survey | None = None
        self.finished = False
        self._anchor_of = {name: speaker.anchor for name, speaker in site.speakers_in(area).items() if speaker.anchor}
        if len(set(self._anchor_of.values())) < FEWEST_ANCHORS:
            raise ChirpfixError(
                f"A survey needs {FEWEST_ANCHORS} anchors in the area, each with a speaker. Add them first."
            )
        self._length_s = max(SHORTEST_S, LEAST_ROUNDS * GAP_S * len(self._anchor_of))
        self._sounded_s = dict.fromkeys(self._anchor_of, -math.inf)
        self._received: list[tuple[float, Arrival]] = []
        self._started_s, self._asked_s, self._listening = link.clock(), -math.inf, True
        self._show("listening", progress=0)

    def hear(self, arrival: Arrival, now_s: float) -> None:
        if self._listening and arrival.source in self._sounded_s and len(self._received) < MOST_ARRIVALS:
            self._received.append((now_s, arrival))
            self._sounded_s[arrival.source] = now_s  # the solver asks for pings too

    def tick(self, now_s: float) -> None:
        if not self._listening:
            return
        elapsed_s, speaker = now_s - self._started_s, min(self._sounded_s, key=self._sounded_s.__getitem__)
        due_s = max(self._asked_s + GAP_S, self._sounded_s[speaker] + SAME_SPEAKER_S)
        if elapsed_s > self._length_s + LAST_ARRIVAL_S:
            self._listening = False
            self._show("solving")
            threading.Thread(target=self._solve, name="survey", daemon=True).start()
        elif elapsed_s < self._length_s and now_s >= due_s:
            self._sounded_s[speaker] = self._asked_s = now_s
            topic = self._link.topics.command(self._anchor_of[speaker], "ping")
            self._link.publish(topic, PingRequest(speaker=speaker))
            self._show("listening", progress=round(elapsed_s / self._length_s, 2))

    def _solve(self) -> None:
        outcome: dict[str, Any]
        try:
            self.result = result = survey(self.site, self._received, self.area)
            anchors = [
                {"name": name, "place": found.position.round(3).tolist(), "sigma_m": found.sigma_m}
                for name, found in result.anchors.items()
            ]
            outcome = {"anchors": anchors, "problem": objection(self.site, self.area, result)}
        except ChirpfixError as error:
            outcome = {"problem": str(error)}
        except Exception:
            log.exception("the survey failed")
            outcome = {"problem": "the survey failed. The hub's log has the cause."}
        self.finished = True
        self._show("done", **outcome)

    def _show(self, state: str, **details: object) -> None:
        self._board.put("survey", "", {"state": state, "area": self.area, **details})
