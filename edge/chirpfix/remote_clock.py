"""Another process's clock, known only from the times on its messages."""

import math

DRIFT = 500e-6  # the fastest that NTP slews a host's clock


class RemoteClock:
    """The quickest message so far ties the two clocks, so one that was held up on the way shows its true age."""

    def __init__(self) -> None:
        self._offset_s, self._judged_s = math.inf, 0.0

    def offset_s(self, sent_s: float, received_s: float) -> float:
        """Takes in one message, and returns our clock minus theirs."""
        self._offset_s = min(self._offset_s + DRIFT * (received_s - self._judged_s), received_s - sent_s)
        self._judged_s = received_s
        return self._offset_s
