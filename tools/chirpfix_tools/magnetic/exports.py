"""Magnetometer recordings as phyphox and Sensor Logger save them, or as a plain table of t, x, y and z."""

import re
import zipfile
import zlib
from pathlib import Path, PurePath

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.magnetic.classifier import Walk
from chirpfix.magnetic.walk import SHORTEST_S, even_trace, is_possible
from chirpfix_tools.output import say
from chirpfix_tools.tables import Table, column_key, read_stream, read_table

MEMBERS = ("magnetometer.csv", "rawdata.csv", "magnetometeruncalibrated.csv")  # in an export, best first
SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".zip"}
TIMES = ("secondselapsed", "time(s)", "t(s)", "t", "time")  # best first
AXIS = re.compile(r"(?:magneticfield|mag|m|b)?([xyz])(?:\(.{1,2}t\))?")  # the micro sign has several spellings
NANOSECOND_CLOCK = 1e15  # Sensor Logger's "time"; no clock in seconds reaches this
SLOWEST_STEP_S = 0.5
USUAL_UT = (2, 1000)  # the Earth's field is 25 to 65; gauss and nanotesla fall outside
LONGEST_S = 24 * 3600


def read_rooms(folder: Path) -> list[Walk]:
    """A subfolder per room, and in it a file or an unzipped export per walk."""
    walks = []
    for room in filter(Path.is_dir, _visible(folder)):
        paths = [path for path in _visible(room) if path.is_dir() or path.suffix.lower() in SUFFIXES]
        if any(column_key(path.name) in ("metadata.csv", "meta") for path in paths):
            paths = [room]  # one export, unzipped in place
        if not paths:
            raise ChirpfixError(f"{room}: this room has no recordings. Add CSV or zip exports, or remove the folder.")
        walks += [Walk(room.name, read_trace(path)) for path in paths]
    if not walks:
        raise ChirpfixError(f"{folder}: it has no subfolders. Put each room's recordings in a folder of that name.")
    return walks


def read_trace(path: Path) -> np.ndarray:
    table = _table(path)
    time = next((name for name in TIMES if table.has(name)), "t")
    axes = {match[1]: name for name in table.header if (match := AXIS.fullmatch(column_key(name)))}
    values = table.numbers([time, *(axes.get(axis, axis) for axis in "xyz")])
    good = is_possible(values[:, 0], values[:, 1:])
    if not good.any() or not USUAL_UT[0] <= np.median(np.linalg.norm(values[good, 1:], axis=1)) <= USUAL_UT[1]:
        raise ChirpfixError(f"{path}: these are not magnetic fields in microtesla. Export the magnetometer's data.")
    if not good.all():
        say(f"{path}: dropped {(~good).sum()} of {len(good)} samples that are empty, zero or off the scale.")
    t_s, field_ut = values[good, 0], values[good, 1:]
    t_s = (t_s - t_s.min()) / (1e9 if t_s.min() > NANOSECOND_CLOCK else 1)
    steps_s = np.diff(np.unique(t_s))
    if len(steps_s) and np.median(steps_s) > SLOWEST_STEP_S:
        raise ChirpfixError(
            f'{path}: column "{time}" moves by {np.median(steps_s):g} a sample. '
            f"Give it in seconds, and record at {1 / SLOWEST_STEP_S:g} Hz or more."
        )
    length_s = steps_s.clip(max=SLOWEST_STEP_S).sum()
    if not SHORTEST_S <= length_s <= LONGEST_S:
        raise ChirpfixError(f"{path}: it lasts {length_s:.1f} s. Record for {SHORTEST_S:g} s to a day; 10 s is best.")
    return even_trace(t_s, field_ut)


def _table(path: Path) -> Table:
    if path.is_dir():
        return read_table(path / _member([child.name for child in _visible(path)], path), _is_known)
    if path.suffix.lower() != ".zip":
        return read_table(path, _is_known)
    try:
        with zipfile.ZipFile(path) as archive, archive.open(member := _member(archive.namelist(), path)) as stream:
            return read_stream(stream, f"{path} ({member})", _is_known)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ChirpfixError(f"{path}: cannot open it as a zip ({error}). Export it again.") from error


def _member(names: list[str], export: Path) -> str:
    tables = [name for name in names if name.lower().endswith(".csv") and not PurePath(name).name.startswith(".")]
    for wanted in MEMBERS:
        found = [name for name in tables if column_key(PurePath(name).name) == wanted]
        if len(found) > 1:
            raise ChirpfixError(f"{export}: it holds {len(found)} recordings. Unpack it, and give each one.")
        if found:
            return found[0]
    if len(tables) != 1:
        raise ChirpfixError(
            f'{export}: it has no "Magnetometer.csv" or "Raw Data.csv". Export the magnetometer as CSV.'
        )
    return tables[0]


def _is_known(name: str) -> bool:
    return column_key(name) in TIMES or bool(AXIS.fullmatch(column_key(name)))


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise ChirpfixError(f"{folder}: cannot list it ({error.strerror}). Check the folder's name.") from error
