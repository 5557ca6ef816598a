"""The map's token and the phones' keys, kept in a private file beside the site file."""

import logging
import secrets
from collections.abc import Container
from pathlib import Path
from typing import Literal

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically

log = logging.getLogger(__name__)

SECRET_BYTES = 18
SHORTEST_SECRET = 16


class _Stored(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    token: str
    phones: dict[str, str] = {}  # by tag

    def __post_init__(self) -> None:
        if min(map(len, [self.token, *self.phones.values()])) < SHORTEST_SECRET:
            raise ValueError(f"a token has {SHORTEST_SECRET} characters or more")


class Keys:
    def __init__(self, site_path: Path) -> None:
        self.path = site_path.with_name(f".{site_path.name}.keys")
        try:
            self._stored = msgspec.json.decode(self.path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            self._stored = _Stored(token=secrets.token_urlsafe(SECRET_BYTES))
            try:
                self._save(self._stored)
            except ChirpfixError as error:
                log.warning("the map's token will not outlast a restart: %s", error)
        except (OSError, msgspec.DecodeError) as error:
            raise ChirpfixError(f"{self.path}: cannot read it ({error}). Delete it to get new links.") from error

    @property
    def token(self) -> str:
        return self._stored.token

    def opens_map(self, offered: str) -> bool:
        return _same(offered, self.token)

    def tag_of(self, offered: str) -> str | None:
        """The one tag that this key lets a phone be."""
        return next((tag for tag, key in self._stored.phones.items() if _same(offered, key)), None)

    def phone_key(self, tag: str, renew: bool = False) -> str:
        if renew or tag not in self._stored.phones:
            phones = self._stored.phones | {tag: secrets.token_urlsafe(SECRET_BYTES)}
            self._save(_Stored(token=self.token, phones=phones))
            self._stored.phones = phones  # only now, or a restart would undo what the page was told
        return self._stored.phones[tag]

    def keep_only(self, tags: Container[str]) -> None:
        """So that a removed tag's link does not come back to life with a new tag of that name."""
        kept = {tag: key for tag, key in self._stored.phones.items() if tag in tags}
        if kept != self._stored.phones:
            self._stored.phones = kept
            self._save(self._stored)

    def _save(self, stored: _Stored) -> None:
        write_atomically(self.path, msgspec.json.encode(stored) + b"\n", mode=0o600)


def _same(offered: str, secret: str) -> bool:
    return offered.isascii() and secrets.compare_digest(offered.encode(), secret.encode())
