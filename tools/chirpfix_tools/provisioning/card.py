"""Writing an image to a card, on Linux."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from chirpfix.errors import ChirpfixError
from chirpfix_tools.provisioning.image import CHUNK_BYTES
from chirpfix_tools.provisioning.programs import run

SYSTEM_BLOCK = Path("/sys/block")


@dataclass(frozen=True)
class Card:
    path: Path
    size: int
    model: str

    @classmethod
    def inspect(cls, path: Path) -> "Card":
        """Refuses all but a whole, removable disk that nothing is using."""
        if sys.platform != "linux":
            raise ChirpfixError("--card needs Linux. Write the stock image with Imager, then give its boot partition.")
        listing = run("lsblk", "--json", "--bytes", "--output=NAME,TYPE,SIZE,RM,RO,MODEL,MOUNTPOINT", path.absolute())
        disk = json.loads(listing)["blockdevices"][0]
        if disk["type"] != "disk":
            raise ChirpfixError(f"{path}: this is not a whole disk. Give the card itself, such as /dev/sdb, not sdb1.")
        if not (disk["rm"] or _is_in_card_slot(disk["name"])):
            raise ChirpfixError(f'{path}: this disk is not removable, so it is left alone. Find the card with "lsblk".')
        for part in _with_children(disk):
            if part["mountpoint"] or part["type"] not in ("disk", "part"):
                use = f"mounted at {part['mountpoint']}" if part["mountpoint"] else f"in use as {part['type']}"
                raise ChirpfixError(f"{path}: {part['name']} is {use}. If this really is the card, unmount it first.")
        if disk["ro"]:
            raise ChirpfixError(f"{path}: it is read-only. Check the card's lock switch.")
        return cls(path, disk["size"] or 0, (disk["model"] or "no model name").strip())

    def __str__(self) -> str:
        return f"{self.path} ({self.size / 1e9:.1f} GB, {self.model})"

    def write(self, chunks: Iterator[bytes], advance: Callable[[float], None]) -> None:
        """Then reads it all back from the card itself. `advance` gets each byte twice."""
        written, read = hashlib.sha256(), hashlib.sha256()
        try:
            # O_EXCL fails on a disk that was mounted since the check, and O_DSYNC keeps the progress bar honest.
            with os.fdopen(os.open(self.path, os.O_RDWR | os.O_EXCL | os.O_DSYNC), "r+b") as card:
                for chunk in _one_ahead(chunks):
                    card.write(chunk)
                    written.update(chunk)
                    advance(len(chunk))
                size = card.tell()
                card.seek(0)
                os.posix_fadvise(card.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                for start in range(0, size, CHUNK_BYTES):
                    read.update(chunk := card.read(min(CHUNK_BYTES, size - start)))
                    advance(len(chunk))
        except PermissionError as error:
            raise ChirpfixError(f"{self.path}: writing a card needs root. Run this with sudo.") from error
        except OSError as error:
            raise ChirpfixError(f"{self.path}: {error.strerror}. Put the card in again, or try another.") from error
        if read.digest() != written.digest():
            raise ChirpfixError(f"{self.path}: it does not read back as written. It is worn or fake: use another card.")


def _one_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpacks the next chunk while the card takes this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, b"")
        while chunk := coming.result():
            coming = pool.submit(next, chunks, b"")
            yield chunk


def _is_in_card_slot(name: str) -> bool:
    """A laptop's own SD slot does not call itself removable. Soldered eMMC says "MMC" here."""
    kind = SYSTEM_BLOCK / name / "device/type"
    return kind.exists() and kind.read_text().strip() == "SD"


def _with_children(device: dict) -> Iterator[dict]:
    yield device
    for child in device.get("children", []):
        yield from _with_children(child)
