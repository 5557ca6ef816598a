"""One answer per ping, even when a tag is heard in more than one area."""

import math

from chirpfix.messages import Fix, NoFix

SAME_PING_S = 0.1
KEPT_FOR_S = 1.5  # an area keeps a tag for this long after its last answer, unless another does better
CLEAR_P_LOS = 0.5


class Handover:
    def __init__(self) -> None:
        self._latest: dict[str, Fix | NoFix] = {}
        self._fixed_s: dict[str, float] = {}

    def add(self, answer: Fix | NoFix) -> bool:
        """Whether to publish it. A fix beats no fix, and a clear path beats sound from next door."""
        latest = self._latest.get(answer.tag)
        elsewhere = latest if latest and latest.area != answer.area and answer.t - latest.t < KEPT_FOR_S else None
        if isinstance(answer, Fix):
            # A wild clock can split one ping's arrivals in two, even within an area.
            again = abs(answer.t - self._fixed_s.get(answer.tag, -math.inf)) < SAME_PING_S
            if again or (isinstance(elsewhere, Fix) and answer.t < elsewhere.t):
                return False
            self._fixed_s[answer.tag] = answer.t
        elif elsewhere and (isinstance(elsewhere, Fix) or answer.p_los < CLEAR_P_LOS or elsewhere.p_los >= CLEAR_P_LOS):
            return False
        self._latest[answer.tag] = answer
        return True
