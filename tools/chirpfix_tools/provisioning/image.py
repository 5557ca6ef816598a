"""An OS image as a stream, with its boot partition edited on the way. Only that partition is ever held on disk."""

import lzma
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from chirpfix.errors import ChirpfixError
from chirpfix_tools.provisioning.partition import ImagePartition

SECTOR_BYTES = 512
CHUNK_BYTES = 4 << 20  # a card's usual erase block
FAT32_TYPES = (0x0B, 0x0C)
LARGEST_HEAD_BYTES = 2 << 30  # a stock image's boot partition ends at 520 MiB


class Image:
    def __init__(self, path: Path, stream: BufferedIOBase, scratch: Path) -> None:
        self._path, self._stream, self._head = path, stream, scratch / "head.img"
        table = self._read(SECTOR_BYTES).ljust(SECTOR_BYTES)
        entries = list(struct.iter_unpack("<4xB3xII", table[446:510]))
        kind, first_sector, sectors = entries[0]
        head_bytes = (first_sector + sectors) * SECTOR_BYTES
        if table[510:] != b"\x55\xaa" or kind not in FAT32_TYPES or head_bytes > LARGEST_HEAD_BYTES:
            raise ChirpfixError(f"{path}: this is not a Raspberry Pi OS image. Give the .img or .img.xz as downloaded.")
        self.size = max(first + count for _, first, count in entries) * SECTOR_BYTES
        self.boot = ImagePartition(self._head, first_sector * SECTOR_BYTES)
        with self._head.open("wb") as head:
            head.write(table)
            write_sparsely(head, self._chunks_until(head_bytes))

    def chunks(self) -> Iterator[bytes]:
        """The whole image, with the edits. It can be read once."""
        with self._head.open("rb") as head:
            yield from iter(lambda: head.read(CHUNK_BYTES), b"")
        yield from self._chunks_until(self.size)
        while self._read(CHUNK_BYTES):  # xz checks its sum only at the end
            pass

    def _chunks_until(self, end: int) -> Iterator[bytes]:
        while (left := end - self._stream.tell()) > 0:
            if not (chunk := self._read(min(left, CHUNK_BYTES))):
                raise ChirpfixError(f"{self._path}: the image is cut short. Download it again.")
            yield chunk

    def _read(self, count: int) -> bytes:
        try:
            return self._stream.read(count)
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise ChirpfixError(f"{self._path}: the image is damaged ({error}). Download it again.") from error


@contextmanager
def open_image(path: Path) -> Iterator[Image]:
    if not path.is_file():
        raise ChirpfixError(f"{path}: give an .img or .img.xz file, or the folder where a card's boot partition is.")
    opener = lzma.open if path.suffix.lower() == ".xz" else open
    try:
        with opener(path, "rb") as stream, TemporaryDirectory() as scratch:
            yield Image(path, stream, Path(scratch))
    except OSError as error:
        raise ChirpfixError(f"{error.filename or path}: {error.strerror}. Check it, and the free space.") from error


def write_sparsely(file: BinaryIO, chunks: Iterator[bytes]) -> None:
    """For a new file only: most of an image is zeros, which then take no space."""
    for chunk in chunks:
        if chunk == bytes(len(chunk)):
            file.seek(len(chunk), 1)
        else:
            file.write(chunk)
    file.truncate()
