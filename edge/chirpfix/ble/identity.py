"""Says which registered tag, if any, sent an advertisement."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from chirpfix.site.evidence import BluetoothId

APPLE = 0x004C  # the company number under which an iBeacon advertises
IBEACON_START, IBEACON_BYTES = b"\x02\x15", 23  # then the UUID, major, minor, and the power at 1 m
RESOLVABLE = 0b01  # the top two bits of an address that is made from a key
REMEMBERED_ADDRESSES = 2048  # so that each stranger costs one round of AES, and not one for each advertisement


class TagFinder:
    def __init__(self, ids: Mapping[str, BluetoothId]) -> None:
        self._fixed = {identity.as_bytes(): tag for tag, identity in ids.items() if identity.irk is None}
        keys = {tag: identity.as_bytes() for tag, identity in ids.items() if identity.irk is not None}
        # Tools disagree on which end of a key comes first.
        self._ciphers = [(tag, _aes(key[::step])) for tag, key in keys.items() for step in (1, -1)]
        self._resolved = lru_cache(REMEMBERED_ADDRESSES)(self._resolve)

    def find(self, address: str, manufacturer_data: Mapping[int, bytes]) -> str | None:
        beacon = manufacturer_data.get(APPLE, b"")
        is_beacon = len(beacon) >= IBEACON_BYTES and beacon.startswith(IBEACON_START)
        if is_beacon and (tag := self._fixed.get(beacon[len(IBEACON_START) : IBEACON_BYTES - 1])):
            return tag
        octets = bytes.fromhex(address.replace(":", ""))
        return self._fixed.get(octets) or self._resolved(octets)

    def _resolve(self, address: bytes) -> str | None:
        """By the function `ah` of the Bluetooth Core Specification, volume 3, part H, section 2.2.2."""
        if address[0] >> 6 != RESOLVABLE:
            return None
        block, proof = bytes(13) + address[:3], address[3:]
        return next((tag for tag, encrypt in self._ciphers if encrypt(block).endswith(proof)), None)


def _aes(key: bytes) -> Callable[[bytes], bytes]:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # 6 MiB that few anchors need

    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
