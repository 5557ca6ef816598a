"""The outcome of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    result: Literal["ok", "warn", "fail", "skipped"]
    detail: str  # what was seen and, if that is wrong, the wire or setting to fix
