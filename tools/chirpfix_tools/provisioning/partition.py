"""A boot partition's files: in a folder where it is mounted, or inside an image."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing
from chirpfix_tools.provisioning.programs import run


class Partition(Protocol):
    def names(self) -> set[str]:
        """At the top level, in lower case."""

    def read(self, name: str) -> str: ...

    def write(self, name: str, content: bytes | Path) -> None: ...

    def new_folder(self, name: str) -> None:
        """Empties it, if it exists."""


@dataclass(frozen=True)
class MountedPartition:
    path: Path

    def names(self) -> set[str]:
        try:
            return {file.name.lower() for file in self.path.iterdir()}
        except OSError as error:
            raise ChirpfixError(f"{self.path}: {error.strerror}. Mount the card as yourself, or use sudo.") from error

    def read(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8-sig", errors="replace")

    def write(self, name: str, content: bytes | Path) -> None:
        with replacing(self.path / name) as scratch:
            scratch.write_bytes(content.read_bytes() if isinstance(content, Path) else content)

    def new_folder(self, name: str) -> None:
        try:
            if name in self.names():
                shutil.rmtree(self.path / name)
            (self.path / name).mkdir()
        except OSError as error:
            raise ChirpfixError(f"{self.path}: {error.strerror}. Check the card's lock switch.") from error


@dataclass(frozen=True)
class ImagePartition:
    """Through mtools, which needs no root. `image` is in a private folder, which also takes a scratch file."""

    image: Path
    offset: int

    def names(self) -> set[str]:
        return {line.removeprefix("::/").rstrip("/").lower() for line in self._run("mdir", "-ab", "::").splitlines()}

    def read(self, name: str) -> str:
        return self._run("mcopy", f"::{name}", "-").removeprefix("\ufeff")

    def write(self, name: str, content: bytes | Path) -> None:
        if isinstance(content, bytes):
            (scratch := self.image.with_name("content")).write_bytes(content)
            content = scratch
        self._run("mcopy", "-o", content.resolve(), f"::{name}")

    def new_folder(self, name: str) -> None:
        if name in self.names():
            self._run("mdeltree", f"::{name}")
        self._run("mmd", f"::{name}")

    def _run(self, program: str, *words: str | Path) -> str:
        return run(program, "-i", f"{self.image.name}@@{self.offset}", *words, cwd=self.image.parent)
