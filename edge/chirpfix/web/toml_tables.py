"""Changes `[group.NAME]` tables in a TOML text, and keeps its comments where their writer meant them."""

import re
import secrets
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item, Table, Whitespace

from chirpfix.errors import ChirpfixError


class Tables:
    def __init__(self, text: str) -> None:
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        self._document: Any = tomlkit.parse(text.replace("\r\n", "\n").removesuffix("\n") + "\n")
        self._meant = tomllib.loads(text)  # the same edits on plain data
        self._removed = f"removed-{secrets.token_hex(8)}"

    def text(self) -> str:
        text = re.sub(rf"(?m)^.*# {self._removed}\n\n?", "", tomlkit.dumps(self._document))
        if _filled(tomllib.loads(text)) != _filled(self._meant):
            raise ChirpfixError("This edit would disturb other keys, as the site file is laid out. Make it by hand.")
        return text.replace("\n", self._line_end)

    def put(self, group: str, name: str, values: Mapping[str, Any]) -> None:
        """None removes a key. Keys that are not named stay as they are."""
        meant = {**self._meant.setdefault(group, {}).get(name, {}), **values}
        self._meant[group][name] = {key: value for key, value in meant.items() if value is not None}
        if name not in self._document.get(group, ()):
            self._add(group, name, self._meant[group][name])
            return
        for key, value in values.items():
            table = self._document[group][name]
            if value is None:
                table.pop(key, None)
            elif key not in table:
                ending = _take_ending(table)
                table[key] = value
                _give_ending(table, ending)
            elif table[key] != value:
                table[key] = value

    def remove(self, group: str, name: str) -> None:
        del self._meant[group][name]
        table = self._document[group][name]
        if not _has_header(table):
            del self._document[group][name]
            return
        for key in list(table):  # deleting the table would take along the comments that introduce the next one
            del table[key]
        table.comment(self._removed)

    def _add(self, group: str, name: str, values: dict[str, Any]) -> None:
        if group not in self._document:
            self._document[group] = tomlkit.table(is_super_table=True)
        siblings = self._document[group]
        last = list(siblings.values())[-1] if siblings else None
        inline = isinstance(siblings, InlineTable) or not (last is None or _has_header(last))
        table = tomlkit.inline_table() if inline else tomlkit.table()
        table.update(values)
        _give_ending(table, _take_ending(last))
        siblings[name] = table


def _filled(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if value != {}}


def _has_header(table: object) -> bool:
    return isinstance(table, Table) and not table.is_super_table()


def _take_ending(table: Any) -> list[Item]:
    """From the first blank line after its last key: tomlkit files that here, but it belongs to what follows."""
    if not _has_header(table):
        return []
    body = table.value.body
    after = max((index + 1 for index, (key, _) in enumerate(body) if key is not None), default=0)
    blank = next((index for index in range(after, len(body)) if isinstance(body[index][1], Whitespace)), len(body))
    ending = [item for _, item in body[blank:]]
    del body[blank:]
    return ending


def _give_ending(table: Any, ending: list[Item]) -> None:
    if ending:
        table.value.body.extend((None, item) for item in ending)
