"""One answer per ping, when a tag is heard in more than one area."""

from chirpfix.messages import Fix, NoFix

SAME_PING_S = 0.1
KEPT_FOR_S = 1.5  # an area keeps a tag for this long after its last answer, unless another does better
CLEAR_P_LOS = 0.5


class Handover:
    def __init__(self) -> None:
        self._latest: dict[str, Fix | NoFix] = {}

    def add(self, answer: Fix | NoFix) -> bool:
        """Whether to publish it. A fix beats no fix, and a clear path beats sound from next door."""
        latest = self._latest.get(answer.tag)
        if latest and latest.area != answer.area and answer.t - latest.t < KEPT_FOR_S:
            if isinstance(answer, Fix):
                if isinstance(latest, Fix) and answer.t - latest.t < SAME_PING_S:
                    return False
            elif isinstance(latest, Fix) or answer.p_los < CLEAR_P_LOS or latest.p_los >= CLEAR_P_LOS:
                return False
        self._latest[answer.tag] = answer
        return True
