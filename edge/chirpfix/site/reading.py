"""Turns a site file into a Site, or into one line that names the file, the key and the fix."""

import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from chirpfix.errors import ChirpfixError
from chirpfix.site.checks import Mistake, mistakes, mistakes_for_solving, nearest
from chirpfix.site.layout import Site

LARGEST_FILE_BYTES = 4 << 20
# tomllib takes memory by the square of a dotted key's depth.
DEEP_KEY = re.compile(r"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){32}""", re.MULTILINE)


def load_site(path: Path | str, *, solving: bool = False) -> Site:
    """With `solving`, the site must also have enough placed anchors for a fix."""
    return parse_site(read_site_text(Path(path)), str(path), solving=solving)


def read_site_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE_BYTES + 1)
        if len(content) > LARGEST_FILE_BYTES:
            raise ChirpfixError(
                f"{path}: a site file is at most {LARGEST_FILE_BYTES >> 20} MiB. Is this the right file?"
            )
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ChirpfixError(f'{path}: {error.strerror}. Check the path, or make one with "chirpfix init".') from error
    except UnicodeDecodeError as error:
        raise ChirpfixError(f"{path}: this is not UTF-8 text. Check the path, or save the file as UTF-8.") from error


def parse_site(text: str, origin: str = "site file", *, solving: bool = False) -> Site:
    if deep := DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise ChirpfixError(f"{origin}: line {line}: this key is nested too deeply. Is this the right file?")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = 'Put text in "straight quotes", lists in [brackets], and use a point for decimals.'
        raise ChirpfixError(f"{origin}: not valid TOML: {error}. {advice}") from error
    try:
        site = msgspec.convert(document, Site)
    except msgspec.ValidationError as error:
        found = chain(_misfits(document, inspect.type_info(Site), ""), [("", f"{error}.")])
    else:
        found = chain(mistakes(site), mistakes_for_solving(site) if solving else ())
    for key, problem in found:
        raise ChirpfixError(": ".join(filter(None, (origin, key, problem))))
    return site


def _misfits(value: Any, expected: inspect.Type, key: str) -> Iterator[Mistake]:
    """Walks down to the table that msgspec refused, since its message hides the names that users chose."""
    if isinstance(expected, inspect.UnionType):
        expected = expected.types[0]
    if not isinstance(value, dict):
        return
    if isinstance(expected, inspect.DictType):
        for name, item in value.items():
            if isinstance(expected.value_type, inspect.StructType) and not isinstance(item, dict):
                yield f"{key}{name}", f"this key needs a table of its own. Put it under [{key}NAME]."
            yield from _misfits(item, expected.value_type, f"{key}{name}.")
    elif isinstance(expected, inspect.StructType):
        fields = {field.encode_name: field.type for field in expected.fields}
        for name, item in value.items():
            if name not in fields:
                yield f"{key}{name}", f"unknown key. {nearest(name, fields)}"
            else:
                yield from _misfits(item, fields[name], f"{key}{name}.")
        try:
            msgspec.convert(value, expected.cls)
        except msgspec.ValidationError as error:
            yield _in_plain_words(str(error), key)


def _in_plain_words(message: str, table: str) -> Mistake:
    if missing := re.fullmatch(r"Object missing required field `(.*)`", message):
        return table + missing[1], "it is missing. Add it."
    problem, _, path = message.partition(" - at `$.")
    for jargon, plain in {" | null": "", "`float`": "a number", "`int`": "a whole number", "`str`": "text",
                          "`array`": "a list", "`object`": "a table", "`bool`": "true or false"}.items():  # fmt: skip
        problem = problem.replace(jargon, plain)
    return (table + path.rstrip("`")).rstrip("."), f"{problem}." + " Change it." * problem.startswith("Expected")
