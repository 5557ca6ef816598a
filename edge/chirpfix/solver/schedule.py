"""When the speakers on anchors ping: often until the clocks lock, seldom after, and hardly at all with no tag about."""

import math

HURRIED_S = 0.35
STEADY_S = 1.7  # keeps the clocks within a few millimetres, and finds lost samples in time
IDLE_S = 300.0  # only shows that the speakers and microphones still work
SAME_SPEAKER_S = 1.0  # closer pings of one speaker could be confused before the clocks lock
HURRY_FOR_S = 4.5  # an anchor that cannot lock must not keep the speakers busy for ever
HURRY_AGAIN_AFTER_S = 12.0
JUST_HEARD_S, GAP_PATIENCE_S = 0.05, 0.6  # the air is likeliest to be free just after a tag's ping
TAG_GONE_S = 20.0


class Schedule:
    def __init__(self, speakers: list[str]):
        self._asked_s = dict.fromkeys(speakers, -math.inf)
        self._tag_heard_s = self._hurried_s = self._last_s = -math.inf
        self._started = False

    def tag_heard(self, now_s: float) -> None:
        if now_s - self._tag_heard_s > TAG_GONE_S:
            self._hurried_s = now_s
        self._tag_heard_s = now_s

    def clock_lost(self, now_s: float) -> None:
        if now_s - self._hurried_s > HURRY_AGAIN_AFTER_S and now_s - self._tag_heard_s < TAG_GONE_S:
            self._hurried_s = now_s

    def next_speaker(self, now_s: float) -> str | None:
        """Who should ping now, if anyone."""
        if not self._started:
            self._started, self._hurried_s = True, now_s
        period_s = STEADY_S if now_s - self._tag_heard_s < TAG_GONE_S else IDLE_S
        if now_s - self._hurried_s < HURRY_FOR_S:
            period_s = HURRIED_S
        elif period_s == STEADY_S and now_s - self._tag_heard_s > JUST_HEARD_S:
            period_s += GAP_PATIENCE_S
        if not self._asked_s or now_s - self._last_s < period_s:
            return None
        speaker = min(self._asked_s, key=self._asked_s.__getitem__)
        if now_s - self._asked_s[speaker] < SAME_SPEAKER_S:
            return None
        self._asked_s[speaker] = self._last_s = now_s
        return speaker
