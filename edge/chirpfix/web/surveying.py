"""A survey of one area of the running site, as the map shows it."""

import logging
import threading
from typing import Any

from chirpfix.errors import ChirpfixError
from chirpfix.hub.sounding import Sounding
from chirpfix.link import Link
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.solver.survey import FEWEST_ANCHORS, Survey, survey
from chirpfix.solver.survey_file import objection
from chirpfix.web.board import Board

log = logging.getLogger(__name__)

FEWEST_TURNS = 48  # about 20 s
LEAST_ROUNDS = 5  # a large area takes longer, so that each speaker is still heard this often


class SurveyRun:
    """`hear` and `tick` run on the hub's thread. The solving, which takes seconds, has a thread of its own."""

    def __init__(self, site: Site, area: str, link: Link, board: Board) -> None:
        self.site, self.area, self._board = site, area, board
        self.result: Survey | None = None
        self.finished = False
        self._sounding = Sounding(site, area, link, LEAST_ROUNDS, FEWEST_TURNS)
        if len(set(self._sounding.anchor_of.values())) < FEWEST_ANCHORS:
            raise ChirpfixError(
                f"A survey needs {FEWEST_ANCHORS} anchors in the area, each with a speaker. Add them first."
            )
        self._show("listening", progress=0)

    def hear(self, arrival: Arrival, now_s: float) -> None:
        self._sounding.hear(arrival, now_s)

    def tick(self, now_s: float) -> None:
        if (sounding := self._sounding).finished:
            return
        if sounding.tick(now_s):
            self._show("listening", progress=round(sounding.turns_taken / sounding.turns, 2))
        elif sounding.finished:
            self._show("solving")
            threading.Thread(target=self._solve, name="survey", daemon=True).start()

    def _solve(self) -> None:
        outcome: dict[str, Any]
        try:
            self.result = result = survey(self.site, self._sounding.received, self.area)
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
