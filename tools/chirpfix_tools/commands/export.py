"""`chirpfix export`."""

import csv
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing
from chirpfix.history import Entry, Kind, Logged
from chirpfix.live_messages import LiveFix
from chirpfix.los.features import NINE
from chirpfix.messages import Arrival
from chirpfix_tools.history.options import Stretch, history_options, local_time
from chirpfix_tools.output import say

KINDS: dict[str, Kind] = {"fixes": "fix", "events": "event", "arrivals": "arrival"}
FIELDS: dict[Kind, tuple[str, ...]] = {
    "fix": ("tag", "x", "y", "z", "r95_m", "source", "area", "los", "nlos"),
    "event": ("tag", "event", "zone", "cause"),
    "arrival": ("anchor", "microphone", "source", "epoch", "t", "tdoa_s", "los", "p_los", "snr_db", "radial_mps"),
}
MORE_COLUMNS: dict[Kind, tuple[str, ...]] = {"fix": ("vx_mps", "vy_mps", "vz_mps"), "event": (), "arrival": NINE}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@click.command()
@click.argument("site_file", metavar="[SITE]", type=Path, required=False)
@click.option("-o", "--output", type=Path, metavar="FILE.csv", help="[default: standard output]")
@click.option("--what", type=click.Choice(list(KINDS), case_sensitive=False), default="fixes", show_default=True)
@click.option("--tag", "tags", multiple=True, metavar="NAME", help="Only this tag. May be repeated.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@history_options
def command(
    site_file: Path | None, output: Path | None, what: str, tags: tuple[str, ...], force: bool, **when: Any
) -> None:
    """Write the history's fixes, events or arrivals as CSV, as the hub logged them."""
    stretch, kind = Stretch.of(site_file, **when), KINDS[what]
    entries = (entry for entry in stretch.read(kind) if not tags or _tag_of(entry.message) in tags)
    if output is None:
        count = _write(sys.stdout, kind, entries)
    elif output.exists() and output.samefile(stretch.path):
        raise ChirpfixError(f"{output}: this is the history itself. Give another file to write to.")
    elif output.exists() and not force:
        raise ChirpfixError(f"{output}: it exists. Give another name, or --force.")
    else:
        with replacing(output) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            count = _write(file, kind, entries)
        say(f"Wrote {count} {what} to {output}.")
    if not count:
        say(f"The history has no {what} of {', '.join(tags)}. Check the name's spelling and case.")


def _write(file: IO[str], kind: Kind, entries: Iterable[Entry]) -> int:
    writer, count = csv.writer(file, lineterminator="\n"), 0
    writer.writerow(["time", "unix_time_s", *FIELDS[kind], *MORE_COLUMNS[kind]])
    for _, unix_time_s, _, message in entries:
        cells = [_cell(getattr(message, field)) for field in FIELDS[kind]]
        time = local_time(unix_time_s).isoformat(timespec="milliseconds")
        writer.writerow([time, round(unix_time_s, 4), *cells, *_more(message)])
        count += 1
    return count


def _tag_of(message: Logged) -> str:
    return message.source if isinstance(message, Arrival) else message.tag


def _more(message: Logged) -> Iterable[float | None]:
    if isinstance(message, Arrival):
        return map(message.features.get, NINE)
    if isinstance(message, LiveFix):
        return message.velocity if message.source == "acoustic" else (None, None, None)
    return ()


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(value, list):
        value = "+".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
