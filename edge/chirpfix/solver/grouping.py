"""Gathers the arrivals of one ping."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

from chirpfix.messages import Arrival

PRECISE_WINDOW_S = 0.095  # under half the shortest interval between pings, and over 30 m of path
ROUGH_WINDOW_S = 0.36  # recordings may start 0.25 s apart
WAIT_S = 0.55  # for a recording that started earlier, and a ping that was hidden under another
HIDDEN_S = 0.22  # on locked clocks only the hidden ping is waited for: 0.11 s, and as long again for a slow anchor
PATIENT_FOR_S = 120.0  # the full wait returns for this long, once the network has held an arrival up past that
# With so many clear paths a fix does not wait for more. In quiet air a missing path is blocked, and will never come.
QUIET_QUORUM, CROWDED_QUORUM = 2, 5
SPREAD_S = 0.08  # from the first anchor's message to the last's, even if all are slow to decide
CROWD_PINGS, CROWD_WITHIN_S = 2, 0.6  # of other sources; the speakers alone make fewer
REMEMBERED_PINGS = 32
REMEMBER_S = 2.0  # so that a straggler does not start a second group
EXPECT_S = 4.0  # a microphone that heard this source so lately is worth waiting for
MOST_PER_SOURCE = 24  # twice what five pings a second leave behind

Microphone = tuple[str, int]


@dataclass
class Group:
    source: str
    time_s: float
    precise: bool  # whether `time_s` is from a synchronised clock
    opened_s: float
    expected: set[Microphone]
    due_s: float  # when to stop waiting for the rest
    prompt_s: float = math.inf  # when all should have reported it, unless another ping hid it
    arrivals: dict[Microphone, Arrival] = field(default_factory=dict)
    closed: bool = False

    @property
    def hearsay(self) -> bool:
        """One anchor's word alone must not cut short or shut out what the others heard."""
        return len({anchor for anchor, _ in self.arrivals}) < 2


class Grouper:
    def __init__(self, microphones: set[Microphone]):
        self._microphones = microphones
        self._groups: dict[str, deque[Group]] = defaultdict(lambda: deque(maxlen=MOST_PER_SOURCE))
        self._open: list[Group] = []
        self._latest: deque[Group] = deque(maxlen=REMEMBERED_PINGS)
        self._next_due_s, self._patient_until_s = math.inf, -math.inf
        self._heard_at_s: dict[str, dict[Microphone, float]] = defaultdict(dict)

    def add(
        self, arrival: Arrival, time_s: float, precise: bool, now_s: float, prompt_by_s: float = math.inf
    ) -> list[Group] | None:
        """The groups that this arrival completes, oldest first; None if it is a repeat or too late.

        By `prompt_by_s` every anchor should have reported this ping, unless another ping hid it.
        """
        microphone = (arrival.anchor, arrival.microphone)
        groups, heard_at_s = self._groups[arrival.source], self._heard_at_s[arrival.source]
        while groups and groups[0].opened_s < now_s - REMEMBER_S:
            groups.popleft()
        group = self._match(groups, arrival, time_s, precise)
        if group is None:
            expected = {known for known, at_s in heard_at_s.items() if at_s > now_s - EXPECT_S}
            group = Group(arrival.source, time_s, precise, now_s, expected or self._microphones, due_s=now_s + WAIT_S)
            groups.append(group)
            self._open.append(group)
            self._latest.append(group)
        heard_at_s[microphone] = now_s
        if group.closed and microphone not in group.arrivals and group.due_s < now_s < group.opened_s + WAIT_S:
            self._patient_until_s = now_s + PATIENT_FOR_S
        if microphone in group.arrivals or group.closed:
            return None
        if precise and not group.precise:
            group.time_s, group.precise = time_s, True
        group.arrivals[microphone] = arrival
        if prompt_by_s < math.inf and (group.prompt_s == math.inf or prompt_by_s > group.prompt_s):
            group.prompt_s = max(prompt_by_s, group.opened_s + SPREAD_S)
            if now_s > self._patient_until_s:
                group.due_s = min(group.opened_s + WAIT_S, group.prompt_s + HIDDEN_S)
        self._next_due_s = min(self._next_due_s, group.due_s, group.prompt_s)
        return self._close([group]) if group.expected <= group.arrivals.keys() else []

    def withdraw(self, anchor: str) -> None:
        """What it has reported of open pings was timed on a clock that has ended."""
        for group in self._open:
            for microphone in ((anchor, 0), (anchor, 1)):
                group.arrivals.pop(microphone, None)

    def overdue(self, now_s: float) -> list[Group]:
        """In the order in which they fell due, so that it does not matter how often this is called."""
        closed: list[Group] = []
        while (at_s := self._next_due_s) <= now_s:
            ready = [g for g in self._open if g.due_s <= at_s or (g.prompt_s <= at_s and self._has_quorum(g))]
            closed += self._close(ready) if ready else []
            times_s = (due_s for group in self._open for due_s in (group.due_s, group.prompt_s) if due_s > at_s)
            self._next_due_s = min(times_s, default=math.inf)
        return closed

    def _has_quorum(self, group: Group) -> bool:
        clear = len({arrival.anchor for arrival in group.arrivals.values() if arrival.los})
        near = (abs(g.time_s - group.time_s) < CROWD_WITHIN_S for g in self._latest if g.source != group.source)
        return clear >= CROWDED_QUORUM or (clear >= QUIET_QUORUM and sum(near) < CROWD_PINGS)

    @staticmethod
    def _match(groups: deque[Group], arrival: Arrival, time_s: float, precise: bool) -> Group | None:
        best, least_s = None, ROUGH_WINDOW_S
        for group in groups:
            apart_s = abs(group.time_s - time_s)
            if apart_s >= least_s or (precise and group.precise and apart_s > PRECISE_WINDOW_S):
                continue
            same = group.arrivals.get((arrival.anchor, arrival.microphone))
            if abs(same.t - arrival.t) < PRECISE_WINDOW_S if same else not (group.closed and group.hearsay):
                best, least_s = group, apart_s
        return best

    def _close(self, ready: list[Group]) -> list[Group]:
        """A source's earlier pings are closed too, so that its track sees them in order."""
        closing = [group for group in self._open if any(group is last or _precedes(group, last) for last in ready)]
        for group in closing:
            group.closed = True
        self._open = [group for group in self._open if not group.closed]
        return sorted(closing, key=lambda group: group.time_s)


def _precedes(group: Group, other: Group) -> bool:
    return group.source == other.source and group.time_s <= other.time_s and not other.hearsay
