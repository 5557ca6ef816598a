"""The site file's keys for what places a tag when sound cannot: Bluetooth and the magnetic field."""

import base64
import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from chirpfix.site.section import Section

IBEACON = re.compile(r"([0-9a-f]{32})[:_ ]+(\d{1,5})[:_ ]+(\d{1,5})")  # once the UUID's hyphens are out


class BluetoothId(Section, frozen=True, kw_only=True):
    """How anchors know a tag's advertisements. No error repeats a value, since a key is a secret."""

    address: str | None = None  # one that never changes
    ibeacon: str | None = None  # "UUID:MAJOR:MINOR"
    irk: str | None = None  # the identity resolving key of a device that changes its address

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.address, self.ibeacon, self.irk)) != 1:
            raise ValueError("give exactly one of address, ibeacon and irk")
        self.as_bytes()

    def as_bytes(self) -> bytes:
        """6 for an address, 20 for an iBeacon, and 16 for a key."""
        if self.address is not None:
            if not re.fullmatch(r"[0-9a-f]{12}", digits := _bare(self.address)):
                raise ValueError('an address is six bytes. Write it like "C3:00:00:1A:2B:3C"')
            return bytes.fromhex(digits)
        if self.ibeacon is not None:
            found = IBEACON.fullmatch(self.ibeacon.strip().lower().replace("-", ""))
            if not found or max(int(found[2]), int(found[3])) > 0xFFFF:
                raise ValueError('write an ibeacon as "UUID:MAJOR:MINOR", with both numbers from 0 to 65535')
            return bytes.fromhex(found[1]) + int(found[2]).to_bytes(2) + int(found[3]).to_bytes(2)
        if re.fullmatch(r"[0-9a-f]{32}", digits := _bare(key := (self.irk or "").strip())):
            return bytes.fromhex(digits)
        if re.fullmatch(r"[A-Za-z0-9+/]{22}==", key):
            return base64.b64decode(key)
        raise ValueError("an irk is 16 bytes. Write it as 32 hexadecimal digits, or in base64")


class Magnetic(Section, frozen=True, kw_only=True):
    # From `chirpfix magnetic train`, beside the site file.
    model: Annotated[str, Meta(pattern=r"^\w[\w .-]*\Z", max_length=100)] = "rooms.json"


def refuse_shared_ids(ids: Mapping[str, BluetoothId]) -> None:
    owners: dict[bytes, str] = {}
    for tag, identity in ids.items():
        if (owner := owners.setdefault(identity.as_bytes(), tag)) != tag:
            raise ValueError(f'the tags "{owner}" and "{tag}" have the same bluetooth. Give each its own')


def _bare(text: str) -> str:
    return re.sub(r"[\s:-]", "", text).lower()
