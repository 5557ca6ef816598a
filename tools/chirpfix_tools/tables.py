"""The one reader of users' tables: CSV or TSV, gzipped or not, as people and spreadsheets save them.

table = read_table(path, known=["t", "station", "rssi"])
t_s, rssi_dbm = table.numbers(["t", "rssi"]).T
stations = table.texts("station")
"""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from chirpfix.errors import ChirpfixError

MAX_BYTES = 256 << 20  # after unpacking
MAX_ROWS = 5_000_000
MAX_CELLS = 64_000_000  # 512 MB as numbers; short rows are padded, so the file's size does not bound this
MAX_TITLE_LINES = 50
SEPARATORS = (",", ";", "\t", "|", " ")
UNIT_SEPARATOR = "\x1f"  # rejoins the cells of quoted tables, so that a plain split finds them again
EMPTY_WORDS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")

Known = Iterable[str] | Callable[[str], bool]


def column_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    source: str  # the file's name, for messages
    header: tuple[str, ...]
    rows: np.ndarray  # each row's index from 0; a row of empty cells is left out but counted, a blank line is not
    lines: np.ndarray  # each row's line in the file, from 1
    _texts: list[str]  # a row each, with exactly the header's number of cells
    _separator: str
    _comma_is_decimal: bool

    def __len__(self) -> int:
        return len(self._texts)

    def has(self, name: str) -> bool:
        return column_key(name) in self._columns

    def column(self, name: str) -> int:
        """That column's place. Its exact spelling wins over one that differs in case or spaces."""
        similar = self._columns.get(column_key(name), [])
        places = [place for place in similar if self.header[place] == name] or similar
        if not places:
            found = ", ".join(self.header[:12])[:200] + (", ..." if len(self.header) > 12 else "")
            raise ChirpfixError(f'{self.source}: there is no column "{name}". Add it; the header has: {found}.')
        if len(places) > 1:
            raise ChirpfixError(f'{self.source}: {len(places)} columns are named "{name}". Keep one.')
        return places[0]

    def texts(self, name: str) -> list[str]:
        place = self.column(name)
        cells = [text.split(self._separator, place + 1)[place].strip() for text in self._texts]
        if damaged := next((cell for cell in set(cells) if "\ufffd" in cell), None):
            raise self.fault(cells.index(damaged), name, "is not UTF-8 text", "Save the file as CSV UTF-8")
        return cells

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Those columns as float64, shaped (rows, names). Empty cells are NaN, and all others are finite."""
        places = [self.column(name) for name in names]
        try:
            values = np.loadtxt(self._texts, delimiter=self._separator, usecols=places, ndmin=2, comments=None)
        except ValueError:
            values = self._numbers_by_cell(places)
        for row, column in np.argwhere(np.isinf(values))[:1]:
            raise self.fault(row, names[column], "is not a finite number", "Correct it, or leave the cell empty")
        return values

    def fault(self, row: int | np.integer, name: str, problem: str, fix: str) -> ChirpfixError:
        """An error about one cell. `row` counts the rows that this table holds."""
        value = self._texts[row].split(self._separator)[self.column(name)].strip()[:40]
        return ChirpfixError(f'{self.source}, line {self.lines[row]}: "{value}" in column "{name}" {problem}. {fix}.')

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            columns.setdefault(column_key(name), []).append(place)
        return columns

    def _numbers_by_cell(self, places: list[int]) -> np.ndarray:
        values = np.empty((len(self), len(places)))
        comma, has_point, proves_decimal = None, False, self._comma_is_decimal
        for row, text in enumerate(self._texts):
            cells = text.replace("\u2212", "-").split(self._separator)
            numbers = []
            for place in places:
                cell = cells[place].strip()
                has_point = has_point or "." in cell
                if "," in cell:
                    comma = comma or (row, self.header[place])
                    proves_decimal = proves_decimal or not THOUSANDS.fullmatch(cell)
                try:
                    numbers.append(float(cell.replace(",", ".")) if cell else math.nan)
                except ValueError:
                    if cell.casefold() not in EMPTY_WORDS:
                        fix = "Write a plain number such as 1234.5, with no unit, or leave the cell empty"
                        raise self.fault(row, self.header[place], "is not a number", fix) from None
                    numbers.append(math.nan)
            values[row] = numbers
        if comma and (has_point or not proves_decimal):
            fix = "Save the numbers with decimal points and no thousands separator"
            raise self.fault(*comma, "could hold a decimal comma or a thousands separator", fix)
        return values


def read_table(path: Path, known: Known) -> Table:
    """The header is the line with the most `known` column names; `known` may also be a test of one name."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return read_stream(stream, str(path), known)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ChirpfixError(f"{path}: cannot read it ({cause}). Check the name, and that the file is whole.") from error


def read_stream(stream: IO[bytes] | gzip.GzipFile, source: str, known: Known) -> Table:
    """As `read_table`, from an open file such as a member of a zip."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES or content.count(b"\n") + content.count(b"\r") > 2 * MAX_ROWS:
        raise _too_large(source)
    if b"\0" in content:
        raise ChirpfixError(f"{source}: this is not a UTF-8 text table. Save it as CSV UTF-8.")
    lines = [line.decode("utf-8", errors="replace").lstrip("\ufeff") for line in content.splitlines()]
    del content
    try:
        return _parse(lines, source, known)
    except csv.Error as error:
        raise ChirpfixError(f"{source}: this is not a table ({error}). Check its quotation marks.") from error


def _too_large(source: str) -> ChirpfixError:
    limits = f"{MAX_BYTES >> 20} MiB, {MAX_ROWS:,} rows or {MAX_CELLS:,} cells"
    return ChirpfixError(f"{source}: the table is over the limit of {limits}. Split it into smaller files.")


def _parse(lines: list[str], source: str, known: Known) -> Table:
    start, separator, header = _find_header(lines, source, known)
    body = lines[start + 1 :]
    if len(body) > MAX_ROWS or len(body) * len(header) > MAX_CELLS:
        raise _too_large(source)
    numbered: Iterable[tuple[int, str]] = enumerate(body, start + 2)
    joiner = separator
    if separator == " " or any('"' in line for line in body):
        joiner, numbered = UNIT_SEPARATOR, _unquoted(body, separator, start + 2)

    rows, numbers, texts = [], [], []
    gaps, filler, repeated_header, row = len(header) - 1, joiner + " \t", joiner.join(header), -1
    for number, text in numbered:
        if (joiner not in text and not text.strip()) or text.startswith("# ") or text == repeated_header:
            continue
        row += 1
        if not text.strip(filler):
            continue
        if text.count(joiner) != gaps:
            text = text.rstrip(filler)
            if text.count(joiner) > gaps:
                raise ChirpfixError(
                    f'{source}, line {number}: "{lines[number - 1][:60]}" has {text.count(joiner) + 1} cells, but the '
                    f"header has {len(header)}. Name every column, and write decimals with a point."
                )
            text += joiner * (gaps - text.count(joiner))
        rows.append(row)
        numbers.append(number)
        texts.append(text)
    if not texts:
        raise ChirpfixError(f"{source}: there are no rows under the header on line {start + 1}. Check the export.")
    return Table(source, tuple(header), np.array(rows), np.array(numbers), texts, joiner, separator == ";")


def _find_header(lines: list[str], source: str, known: Known) -> tuple[int, str, list[str]]:
    keys = set() if callable(known) else {column_key(name) for name in known}
    is_known = known if callable(known) else lambda name: column_key(name) in keys
    best, best_rank = None, (-1, False)
    for start, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for separator in SEPARATORS if line.strip() else ():
            reader = csv.reader([line.removeprefix("#").strip(" ")], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(reader, [])]
            names = [cell for cell in cells if cell]
            rank = sum(map(is_known, names)), len(names) > 1 and separator != " "
            if rank > best_rank:
                best, best_rank = (start, separator, cells), rank
    if best is None:
        raise ChirpfixError(f"{source}: the file is empty. Give a table with a header and rows.")
    return best


def _unquoted(lines: list[str], separator: str, first_number: int) -> Iterator[tuple[int, str]]:
    # Strict, or a quotation mark left open would swallow the rows below it.
    reader = csv.reader((line.strip(" ") for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    for cells in reader:
        yield first_number + reader.line_num - 1, UNIT_SEPARATOR.join(cells)
