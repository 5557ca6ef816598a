"""Writing files so that a crash or a full disk leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chirpfix.errors import ChirpfixError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yields a scratch path with the same suffix, which replaces `path` if the block succeeds.

    A new file gets `mode`, less the umask; an existing one keeps its own.
    """
    target = path.resolve()
    scratch = target.with_name(f".{target.stem}.{secrets.token_hex(4)}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise ChirpfixError(f"{path}: this is not a regular file. Give a file name to write to.")
        scratch.touch(mode, exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise ChirpfixError(f"{path}: cannot write it ({error.strerror}). Check the folder and the disk.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def _sync_folder(folder: Path) -> None:
    """Until then, a power cut could bring back the old file."""
    with suppress(OSError):  # Windows opens no folder, and some file systems sync none
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
