"""Announces the site to Home Assistant, and gives it states seldom enough for its recorder."""

import math
from collections import defaultdict, deque

from chirpfix.events import Presence
from chirpfix.hub.discovery import NO_FIX, NO_ZONE, devices
from chirpfix.hub.output import Output
from chirpfix.link import Link, Received
from chirpfix.live_messages import AnchorStatus, FixSource, LiveFix
from chirpfix.messages import Message
from chirpfix.site import Site

SMALLEST_MOVE_M = 0.1  # over the scatter of a still tag's fixes
HEALTH_EVERY_S = 300.0  # for an anchor's temperature and noise; a change of state goes at once
MOST_HEALTH_CHANGES, CHANGES_WITHIN_S = 6, 60.0  # an anchor repeats its status, so one that is skipped comes again
CLEAR_STATE_AFTER_S = 5.0  # Home Assistant logs errors if a state is emptied before it has removed the device
NEVER = -math.inf


class TagState(Message, frozen=True, kw_only=True):
    """A tag as Home Assistant sees it. The position is null while the tag is lost, and `z` without sound."""

    lost: bool
    zone: str
    zones: list[str]
    x: float | None = None
    y: float | None = None
    z: float | None = None
    r95_m: float | None = None
    source: FixSource | None = None


class AnchorHealth(Message, frozen=True, kw_only=True):
    """An anchor as Home Assistant sees it."""

    state: str
    problem: str | None
    undervoltage: bool | None
    temperature_c: int | None
    noise_dbfs: int | None


class HomeAssistantBridge(Output):
    """All that it publishes is retained. Whatever is retained under its topics, and no longer wanted, it clears."""

    def __init__(self, link: Link) -> None:
        self._link, self._topics = link, link.topics
        self._site = Site()
        self._prefixes: set[str] = set()
        self._wanted: set[str] = set()
        self._published: dict[str, object] = {}
        self._clear_at_s: dict[str, float] = {}
        self._presence: dict[str, Presence] = {}
        self._latest: dict[str, LiveFix] = {}
        self._shown: dict[str, tuple[LiveFix, float]] = {}  # and when
        self._health_shown: dict[str, tuple[object, float]] = {}
        self._health_sent_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_HEALTH_CHANGES))
        link.subscribe(self._topics.home_assistant("+", "+"), bytes, self._on_own_topic)

    def on_site(self, site: Site) -> None:
        self._site, settings = site, site.home_assistant
        if settings.prefix not in self._prefixes:
            self._prefixes.add(settings.prefix)
            self._link.subscribe(self._topics.discovery(settings.prefix), bytes, self._on_own_topic)
            self._link.subscribe(f"{settings.prefix}/status", bytes, self._on_its_status, most_per_s=2)
        configs = devices(site) if settings.enabled else {}
        self._wanted = set(configs)
        if settings.enabled:
            self._wanted |= {self._topics.home_assistant("tag", name) for name in site.tags}
            self._wanted |= {self._topics.home_assistant("anchor", name) for name in site.anchors}
        for topic in self._published.keys() - self._wanted:
            del self._published[topic]
            self._withdraw(topic)
        for topic, config in configs.items():
            self._publish(topic, config)
        self._presence = {tag: presence for tag, presence in self._presence.items() if tag in site.tags}
        self._health_shown.clear()
        self._health_sent_s.clear()
        for tag in self._presence:
            self._show(tag)

    def on_presence(self, presence: Presence) -> None:
        self._presence[presence.tag] = presence
        if presence.lost:
            self._latest.pop(presence.tag, None)
            self._shown.pop(presence.tag, None)
        self._show(presence.tag)

    def on_fix(self, fix: LiveFix) -> None:
        self._latest[fix.tag] = fix

    def tick(self, now_s: float) -> None:
        for topic in [topic for topic, due_s in self._clear_at_s.items() if due_s <= now_s]:
            del self._clear_at_s[topic]
            if topic not in self._published:
                self._link.publish(topic, b"", retain=True)
        for tag, fix in list(self._latest.items()):
            shown, shown_s = self._shown.get(tag, (None, NEVER))
            if now_s - shown_s >= self._site.home_assistant.position_every_s:
                del self._latest[tag]
                if shown is None or _differs(fix, shown):
                    self._shown[tag] = fix, now_s
                    self._show(tag)

    def on_anchor_status(self, anchor: str, status: AnchorStatus) -> None:
        urgent, now_s = (status.state, status.problem, status.undervoltage), self._link.clock()
        shown, shown_s = self._health_shown.get(anchor, (None, NEVER))
        sent_s = self._health_sent_s[anchor]
        is_flapping = len(sent_s) == MOST_HEALTH_CHANGES and now_s - sent_s[0] < CHANGES_WITHIN_S
        if not is_flapping and (urgent != shown or now_s - shown_s >= HEALTH_EVERY_S):
            sent_s.append(now_s)
            self._health_shown[anchor] = urgent, now_s
            health = AnchorHealth(
                state=status.state,
                problem=status.problem,
                undervoltage=status.undervoltage,
                temperature_c=None if status.temperature_c is None else round(status.temperature_c),
                noise_dbfs=None if status.noise_dbfs is None else round(status.noise_dbfs),
            )
            self._publish(self._topics.home_assistant("anchor", anchor), health)

    def _show(self, tag: str) -> None:
        if not (presence := self._presence.get(tag)):
            return
        zone = NO_FIX if presence.lost else next(iter(presence.zones), NO_ZONE)
        fix, _ = self._shown.get(tag, (None, NEVER))
        measured = ("x", "y", "z", "r95_m") if fix and fix.source == "acoustic" else ("x", "y", "r95_m")
        position = {key: round(getattr(fix, key), 2) for key in measured} if fix else {}
        source = fix.source if fix else None
        state = TagState(lost=presence.lost, zone=zone, zones=presence.zones, source=source, **position)
        self._publish(self._topics.home_assistant("tag", tag), state)

    def _publish(self, topic: str, message: object) -> None:
        if topic in self._wanted and message != self._published.get(topic):
            self._published[topic] = message
            self._link.publish(topic, message, retain=True)

    def _on_own_topic(self, received: Received[bytes]) -> None:
        if received.retained and received.topic not in self._wanted:
            self._withdraw(received.topic)

    def _withdraw(self, topic: str) -> None:
        is_state = topic.startswith(f"{self._topics.root}/")
        self._clear_at_s[topic] = self._link.clock() + CLEAR_STATE_AFTER_S * is_state

    def _on_its_status(self, received: Received[bytes]) -> None:
        if received.message == b"online":
            for topic, message in self._published.items():
                self._link.publish(topic, message, retain=True)


def _differs(fix: LiveFix, shown: LiveFix) -> bool:
    """By more than its own error, in its source, or in that it is far surer or vaguer."""
    if fix.source != shown.source:
        return True
    moved = math.dist((fix.x, fix.y, fix.z), (shown.x, shown.y, shown.z)) > max(SMALLEST_MOVE_M, fix.r95_m)
    return moved or abs(fix.r95_m - shown.r95_m) > max(SMALLEST_MOVE_M, 2 * min(fix.r95_m, shown.r95_m))
