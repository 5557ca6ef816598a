"""The latest of everything that the map shows: the hub's thread writes it, and the server's thread reads it."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["site", "hub", "fix", "no_fix", "anchor", "online", "area", "channel", "presence", "event", "survey"]


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    name: str
    value: Any  # never changed once it is here
    serial: int
    at_s: float

    @property
    def age_s(self) -> float:
        return round(time.monotonic() - self.at_s, 3)


class Board:
    """A new value replaces the old one, so a slow reader skips some, and nothing ever queues for it."""

    def __init__(self) -> None:
        self.run = secrets.token_hex(4)  # tells a page that the hub has restarted, and its serials with it
        self.serial = 0
        self._entries: dict[tuple[Kind, str], Entry] = {}  # oldest first
        self._lock = threading.Lock()

    def put(self, kind: Kind, name: str, value: object) -> None:
        with self._lock:
            self.serial += 1
            self._entries.pop((kind, name), None)
            self._entries[kind, name] = Entry(kind, name, value, self.serial, time.monotonic())

    def put_if_changed(self, kind: Kind, name: str, value: object) -> None:
        if (entry := self.get(kind, name)) is None or entry.value != value:
            self.put(kind, name, value)

    def get(self, kind: Kind, name: str = "") -> Entry | None:
        with self._lock:
            return self._entries.get((kind, name))

    def since(self, serial: int) -> list[Entry]:
        """Oldest first."""
        newer = []
        with self._lock:
            for entry in reversed(self._entries.values()):
                if entry.serial <= serial:
                    break
                newer.append(entry)
        return newer[::-1]

    def keep(self, wanted: Callable[[Entry], bool]) -> None:
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if wanted(entry)}
