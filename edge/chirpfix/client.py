"""Follow a site's tags from Python.

with Client.from_file("subscriber.toml") as client:
    for fix in client.fixes():
        print(fix.tag, fix.x, fix.y, fix.r95_m, fix.source)
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.events import Presence, TagEvent
from chirpfix.evidence_messages import RoomAnswer
from chirpfix.link import Link, Received
from chirpfix.live_messages import LiveFix, LiveNoFix, Online
from chirpfix.site.checks import NAME

__all__ = [
    "ChirpfixError",
    "Client",
    "Connection",
    "LiveFix",
    "LiveNoFix",
    "Presence",
    "RoomAnswer",
    "TagEvent",
    "Update",
]

Update = LiveFix | LiveNoFix | TagEvent | RoomAnswer

LONGEST_WAIT_S = 0.2  # so that Ctrl-C is prompt everywhere


class Client:
    """Connects on entering `with`, and reconnects by itself. It only reads. Use it from one thread.

    Updates wait until they are read; past ten thousand, the oldest are dropped.
    """

    def __init__(self, connection: Connection, tags: Iterable[str] = (), *, acoustic_only: bool = False) -> None:
        """With no `tags`, it follows them all. `acoustic_only` leaves out the fixes that are only good to metres."""
        self._acoustic_only = acoustic_only
        self.presence: dict[str, Presence] = {}  # by tag, as of the last read
        self.hub_online = False  # while it is not, `presence` is out of date
        self.link = link = Link(connection)
        self._updates: deque[Update] = deque()
        self._exit = ExitStack()
        link.subscribe(link.topics.hub("online"), Online, self._on_hub_online)
        for tag in {_checked(tag) for tag in tags} or {"+"}:
            link.subscribe(link.topics.tag(tag, "fix"), LiveFix, self._on_fix)
            link.subscribe(link.topics.room(tag), RoomAnswer, self._on_update)
            link.subscribe(link.topics.tag(tag, "status"), LiveNoFix, self._on_update)
            link.subscribe(link.topics.tag(tag, "event"), TagEvent, self._on_update)
            link.subscribe(link.topics.tag(tag, "presence"), Presence, self._on_presence)

    @classmethod
    def from_file(cls, connection_file: Path | str, tags: Iterable[str] = (), *, acoustic_only: bool = False) -> Self:
        """The file is a login from `chirpfix provision`."""
        return cls(load_connection(Path(connection_file)), tags, acoustic_only=acoustic_only)

    def __enter__(self) -> Self:
        """Raises ChirpfixError if the broker cannot be reached, or refuses the login."""
        with ExitStack() as opened:
            opened.enter_context(self.link).require_connection()
            self.link.settle()
            self.link.deliver()
            self._exit = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def updates(self, seconds: float = math.inf) -> Iterator[Update]:
        """Fixes, pings that gave none, events and rooms, as they come. It ends after `seconds`; 0 gives what waits."""
        end_s, finished = self.link.clock() + seconds, False
        while not finished:
            wait_s = 0 if self._updates else min(LONGEST_WAIT_S, max(0, end_s - self.link.clock()))
            finished = self.link.deliver(wait_s) >= end_s
            while self._updates:
                yield self._updates.popleft()

    def fixes(self, seconds: float = math.inf) -> Iterator[LiveFix]:
        return (update for update in self.updates(seconds) if isinstance(update, LiveFix))

    def events(self, seconds: float = math.inf) -> Iterator[TagEvent]:
        return (update for update in self.updates(seconds) if isinstance(update, TagEvent))

    def _on_fix(self, received: Received[LiveFix]) -> None:
        if received.message.source == "acoustic" or not self._acoustic_only:
            self._on_update(received)

    def _on_update(self, received: Received[Any]) -> None:
        self._updates.append(received.message)

    def _on_presence(self, received: Received[Presence]) -> None:
        self.presence[received.message.tag] = received.message

    def _on_hub_online(self, received: Received[Online]) -> None:
        self.hub_online = received.message.online


def _checked(tag: str) -> str:
    if not NAME.fullmatch(tag):
        raise ChirpfixError(f"{tag!r} cannot be a tag's name. Give one from the site file.")
    return tag
