"""A bundle: one tar archive with everything that a Pi needs and its stock image lacks."""

import hashlib
import io
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from chirpfix.errors import ChirpfixError

PYTHON_OF_RELEASE = {"trixie": "3.13", "bookworm": "3.11"}
MANIFEST = "bundle.json"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    chirpfix: str
    release: str
    sha256: dict[str, str]  # of every other file in the archive


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @property
    def build(self) -> str:
        """Names its contents, so that two bundles of one version can be told apart."""
        return f"{self.manifest.chirpfix}-{hashlib.sha256(msgspec.json.encode(self.manifest)).hexdigest()[:8]}"

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        try:
            with tarfile.open(path, "r:") as archive:
                archive.getmembers()  # finds an archive that was cut short
                manifest = archive.extractfile(MANIFEST)
                return cls(path, msgspec.json.decode(manifest.read() if manifest else b"", type=Manifest))
        except (OSError, KeyError, tarfile.TarError, msgspec.DecodeError) as error:
            raise ChirpfixError(f'{path}: this is not a whole bundle. Copy it again, or run "make bundle".') from error


def as_tar(files: Mapping[str, bytes | Path]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, file in files.items():
            content, member = file.read_bytes() if isinstance(file, Path) else file, tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def file_name(chirpfix: str, release: str) -> str:
    return f"chirpfix-{chirpfix}-{release}-arm64.tar"


def find_bundle(place: Path, release: str) -> Bundle:
    """`place` is a bundle, or a folder whose newest bundle for the release is taken."""
    if release not in PYTHON_OF_RELEASE:
        raise ChirpfixError(f'the OS release "{release}" is not supported. Use Raspberry Pi OS Trixie or Bookworm.')
    paths = [place] if place.is_file() else list(place.glob(file_name("*", release)))
    if not paths:
        raise ChirpfixError(f'{place}: there is no bundle for {release}. Run "make bundle", or give one with --bundle.')
    bundle = Bundle.open(max(paths, key=lambda path: path.stat().st_mtime))
    if bundle.manifest.release != release:
        raise ChirpfixError(f"{place}: it is for {bundle.manifest.release}, and this OS is {release}. Give that one.")
    return bundle
