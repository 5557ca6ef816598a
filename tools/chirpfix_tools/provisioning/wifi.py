"""A Wi-Fi network, as a NetworkManager profile. Both OS releases read the same one."""

import hashlib
import re
from dataclasses import dataclass

from chirpfix.errors import ChirpfixError

HEX_KEY = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True, repr=False)
class Wifi:
    name: str
    password: str  # empty for an open network
    country: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Z]{2}", self.country) or self.country == "UK":
            raise ChirpfixError("--country: give the ISO code, such as US, DE or GB. Wi-Fi stays off without one.")
        if not 1 <= len(self.name.encode()) <= 32:
            raise ChirpfixError("--wifi: a network's name has 1 to 32 bytes. Check it.")
        if self.password and not (8 <= len(self.password.encode()) <= 63 or HEX_KEY.fullmatch(self.password)):
            raise ChirpfixError("a Wi-Fi password has 8 to 63 characters. Type it again.")

    def profile(self) -> str:
        """The name goes as bytes and the password as its derived key, so neither needs escaping."""
        name = self.name.encode()
        text = f"""\
[connection]
id=chirpfix
type=wifi
autoconnect-retries=0

[wifi]
ssid={"".join(f"{byte};" for byte in name)}
hidden=true

[ipv4]
method=auto

[ipv6]
method=auto
"""
        if not self.password:
            return text
        derived = hashlib.pbkdf2_hmac("sha1", self.password.encode(), name, 4096, 32).hex()
        key = self.password if HEX_KEY.fullmatch(self.password) else derived
        return f"{text}\n[wifi-security]\nkey-mgmt=wpa-psk\npsk={key}\n"
