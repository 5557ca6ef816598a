"""The hub's log of arrivals, fixes and events: one SQLite file, bounded in size and age."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.live_messages import LiveFix, SharedSite
from chirpfix.messages import Arrival, Message
from chirpfix.site.outputs import History

APPLICATION_ID = int.from_bytes(b"chfx")
FORMAT_VERSION = 1
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, message TEXT NOT NULL);
CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, unix_time_s REAL NOT NULL, now_s REAL NOT NULL,
    kind TEXT NOT NULL, message TEXT NOT NULL
);
CREATE INDEX log_by_time ON log (unix_time_s);
COMMIT;
"""
ROWS_PER_READ = 2000  # a reader holds the file only for this many, so the hub can keep writing
ROWS_PER_TRIM = 200
BUSY_PATIENCE_S = 30

Kind = Literal["arrival", "fix", "event"]
Logged = Arrival | LiveFix | TagEvent
KINDS: dict[Kind, type[Logged]] = {"arrival": Arrival, "fix": LiveFix, "event": TagEvent}
_KIND_OF = {message_type: kind for kind, message_type in KINDS.items()}


class Run(Message, frozen=True, kw_only=True, eq=False):
    """A stretch with one layout and one steady clock. Each start of the hub, and each new layout, begins another."""

    layout: SharedSite
    features_version: int


class Entry(NamedTuple):
    run: Run
    unix_time_s: float
    now_s: float  # on the hub's steady clock, which the solver uses
    message: Logged


def history_path(site_file: Path) -> Path:
    return site_file.with_name(f"{site_file.stem}.history.sqlite")


class HistoryWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._run: Run | None = None
        self._run_id = 0

    def write(self, entries: Sequence[Entry], limits: History, unix_now_s: float, elapsed_s: float = 0) -> None:
        """Adds the entries and drops the oldest beyond the limits, all or nothing. A deleted file is begun again.

        `elapsed_s` is the time since the last write, on a steady clock.
        """
        with _explained(self._path):
            self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, timeout=BUSY_PATIENCE_S)) as database:
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():  # new, or its making was cut short
                    database.executescript(SCHEMA)
                    self._run = None
                _check_format(database, self._path)
                database.execute("PRAGMA secure_delete = ON")
                run, run_id = self._run, self._run_id
                with database:
                    for entry in entries:
                        if entry.run is not run:
                            run = entry.run
                            added = database.execute("INSERT INTO runs (message) VALUES (?)", [_json(run)])
                            run_id = added.lastrowid or 0
                        kind, message = _KIND_OF[type(entry.message)], _json(entry.message)
                        row = run_id, entry.unix_time_s, entry.now_s, kind, message
                        database.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)", row)
                    _expire_by_running_time(database, limits, elapsed_s)
                    _trim(database, limits, unix_now_s, run_id)
                self._run, self._run_id = run, run_id


def read_history(path: Path, kind: Kind, since_s: float = -math.inf, until_s: float = math.inf) -> Iterator[Entry]:
    """In the order of writing, between two Unix times. What the hub adds meanwhile is left out."""
    if not path.is_file():
        raise ChirpfixError(f'{path}: there is no history. Put "enabled = true" under [history] in the site file.')
    decode = msgspec.json.Decoder(KINDS[kind]).decode
    # A reader that stops early leaves the closing to the garbage collector, on whatever thread that runs.
    with _explained(path), closing(sqlite3.connect(path, timeout=BUSY_PATIENCE_S, check_same_thread=False)) as database:
        _check_format(database, path)
        span = "unix_time_s >= :since AND unix_time_s < :until"
        wanted = {"kind": kind, "since": since_s, "until": until_s}
        after, last = database.execute(f"SELECT min(id) - 1, max(id) FROM log WHERE {span}", wanted).fetchone()
        listed = database.execute("SELECT id, message FROM runs").fetchall()
        texts, run, run_id = dict(listed), None, None
        while rows := database.execute(
            "SELECT id, run, unix_time_s, now_s, message FROM log NOT INDEXED"
            f" WHERE id > :after AND id <= :last AND kind = :kind AND {span} ORDER BY id LIMIT {ROWS_PER_READ}",
            wanted | {"after": after, "last": last},
        ).fetchall():
            after = rows[-1][0]
            for _, its_run, unix_time_s, now_s, message in rows:
                if run is None or its_run != run_id:
                    run, run_id = msgspec.json.decode(texts.get(its_run, ""), type=Run), its_run
                yield Entry(run, unix_time_s, now_s, decode(message))


def _expire_by_running_time(database: sqlite3.Connection, limits: History, elapsed_s: float) -> None:
    """For entries whose date was far ahead. The time that hubs have run since never exceeds an entry's true age."""
    database.execute("CREATE TABLE IF NOT EXISTS hours (hour INTEGER PRIMARY KEY, ran_s REAL, last_id INTEGER)")
    ran_s = elapsed_s + database.execute("SELECT coalesce(max(ran_s), 0) FROM hours").fetchone()[0]
    database.execute("REPLACE INTO hours SELECT ?, ?, max(id) FROM log", [int(ran_s // 3600), ran_s])
    expired_s = ran_s - limits.most_days * 86_400
    database.execute("DELETE FROM log WHERE id <= (SELECT max(last_id) FROM hours WHERE ran_s < ?)", [expired_s])
    database.execute("DELETE FROM hours WHERE ran_s < ?", [expired_s])


def _trim(database: sqlite3.Connection, limits: History, unix_now_s: float, present_run: int) -> None:
    def used_mb() -> float:
        query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count,"
        return database.execute(f"{query} pragma_page_size").fetchone()[0] / 1e6

    database.execute("DELETE FROM log WHERE unix_time_s < ?", [unix_now_s - limits.most_days * 86_400])
    oldest = f"DELETE FROM log WHERE id IN (SELECT id FROM log ORDER BY id LIMIT {ROWS_PER_TRIM})"
    while used_mb() > limits.most_mb and database.execute(oldest).rowcount:
        pass
    database.execute(
        "DELETE FROM runs WHERE id < coalesce((SELECT run FROM log ORDER BY id LIMIT 1), ?)", [present_run]
    )


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    found = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if found[0] != APPLICATION_ID:
        raise ChirpfixError(f"{path}: this is not a chirpfix history. Move it away, or give another file.")
    if found[1] != FORMAT_VERSION:
        raise ChirpfixError(f"{path}: this history has format {found[1]}, not {FORMAT_VERSION}. Upgrade chirpfix.")


def _json(message: Message) -> str:
    return msgspec.json.encode(message).decode()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ChirpfixError(f"{path}: {cause}. Check the disk, and who may use the file.") from error
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise ChirpfixError(f"{path}: this is no history, or it is damaged ({error}). Move it away.") from error
