"""The options that choose a history file and a stretch of time in it."""

import math
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import click

from chirpfix.connection import HUB_SITE_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.history import Entry, Kind, history_path, read_history

UNIT_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
TIME_HELP = 'Local time, such as "2027-01-31 14:00", or how long ago, such as 10m, 2h or 3d.'


@dataclass(frozen=True)
class Stretch:
    path: Path
    since_s: float = -math.inf
    until_s: float = math.inf

    @classmethod
    def of(cls, site_file: Path | None, history: Path | None, since: float | None, until: float | None) -> "Stretch":
        """With no site file, the one that a hub on this Pi uses."""
        if not (history or site_file or HUB_SITE_FILE.parent.exists()):
            raise ChirpfixError("no hub is installed here. Give the site file, or --history FILE.")
        path = history or history_path(site_file or HUB_SITE_FILE)
        return cls(path, -math.inf if since is None else since, math.inf if until is None else until)

    def read(self, kind: Kind) -> Iterator[Entry]:
        """Refuses at once if there is nothing."""
        entries = read_history(self.path, kind, self.since_s, self.until_s)
        if (first := next(entries, None)) is None:
            limited = math.isfinite(self.since_s) or math.isfinite(self.until_s)
            advice = "in that time. Widen --since and --until" if limited else "yet. Let the hub run while a tag pings"
            raise ChirpfixError(f"{self.path}: it has no {kind} {advice}.")
        return chain([first], entries)


def history_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `history`, `since` and `until`, for `Stretch.of`."""
    history = click.option("--history", type=Path, metavar="FILE", help="[default: SITE.history.sqlite]")
    since = click.option("--since", metavar="TIME", callback=_unix_time_s, help=TIME_HELP)
    return history(since(click.option("--until", metavar="TIME", callback=_unix_time_s)(command)))


def local_time(unix_time_s: float) -> datetime:
    return datetime.fromtimestamp(unix_time_s).astimezone()


def _unix_time_s(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|d)", text.strip().lower()):
        return time.time() - float(ago[1]) * UNIT_S[ago[2]]
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not a time. {TIME_HELP}") from None
