"""The folder that holds a site's secrets, from which every Pi can be rebuilt."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix_tools.provisioning.certificates import KeyPair

HUB = "hub"
MQTTS_PORT = 8883


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What `provision` was told, so that a later run needs no options."""

    version: Literal[1] = 1
    site: str
    hub: str = HUB  # the Pi that runs the hub: an anchor's name, or HUB for one of its own
    hosts: tuple[str, ...] = ()  # how others reach it, where that is not by its own host name
    port: int = MQTTS_PORT
    outside_broker: str | None = None  # the address of a broker that the site already had
    revoked: tuple[str, ...] = ()

    def host_name(self, machine: str) -> str:
        """Where a name had to be respelt, a digest keeps it apart from names that respell alike."""
        wanted = f"{self.site}-{machine}"
        plain = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:56].strip("-")
        digest = hashlib.sha256(wanted.encode()).hexdigest()[:6]
        return plain if plain == wanted.lower() else f"{plain or 'chirpfix'}-{digest}"

    def address_of(self, machine: str) -> str:
        return self.hosts[0] if machine == self.hub and self.hosts else f"{self.host_name(machine)}.local"


@dataclass(frozen=True)
class SiteFolder:
    path: Path

    @classmethod
    def beside(cls, site_file: Path, chosen: Path | None = None) -> "SiteFolder":
        return cls(chosen or site_file.with_name(f"{site_file.stem}-secrets"))

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.json"

    @property
    def hub_file(self) -> Path:
        return self.path / "hub.toml"

    @property
    def ssh_key_file(self) -> Path:
        return self.path / "ssh.key"

    def anchor_file(self, name: str) -> Path:
        return self.path / "anchors" / f"{name}.toml"

    def subscriber_file(self, name: str) -> Path:
        return self.path / "subscribers" / f"{name}.toml"

    def device_file(self, tag: str) -> Path:
        return self.path / "devices" / f"{tag}.toml"

    def host_key_file(self, machine: str) -> Path:
        return self.path / "host_keys" / f"{machine}.key"

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            raise ChirpfixError(f'{self.path}: the site has no credentials there. Run "chirpfix provision" first.')
        try:
            return msgspec.json.decode(self.read(self.settings_file), type=Settings)
        except msgspec.DecodeError as error:
            raise ChirpfixError(f"{self.settings_file}: it is damaged ({error}). Restore it from a backup.") from error

    def anchors(self) -> dict[str, Connection]:
        return self._connections(self.anchor_file("*"))

    def subscribers(self) -> dict[str, Connection]:
        return self._connections(self.subscriber_file("*"))

    def devices(self) -> dict[str, Connection]:
        """The logins with which tags publish their magnetometers."""
        return self._connections(self.device_file("*"))

    def machines(self) -> list[str]:
        """Every Pi of the site, the hub's first."""
        return list(dict.fromkeys([self.settings().hub, *self.anchors()]))

    def public_half(self, ssh_key_file: Path) -> str:
        return self.read(ssh_key_file.with_suffix(".pub")).decode()

    def key_pair(self, name: str) -> KeyPair:
        return KeyPair(self.read(self.path / f"{name}.crt"), self.read(self.path / f"{name}.key"))

    def write_key_pair(self, name: str, pair: KeyPair) -> None:
        """The certificate goes last, so a pair is whole if that exists."""
        (self.path / f"{name}.crt").unlink(missing_ok=True)
        self.write(self.path / f"{name}.key", pair.key)
        self.write(self.path / f"{name}.crt", pair.certificate)

    def read(self, file: Path) -> bytes:
        try:
            return file.read_bytes()
        except OSError as error:
            raise ChirpfixError(f"{file}: {error.strerror}. Check who owns it, or restore it from a backup.") from error

    def write(self, file: Path, content: str | bytes) -> None:
        """For its owner's eyes alone. A file that is already right is left untouched."""
        content = content.encode() if isinstance(content, str) else content
        if file.exists() and self.read(file) == content:
            return
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.parent.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise ChirpfixError(f"{file.parent}: {error.strerror}. Choose another place with --folder.") from error
        write_atomically(file, content, mode=0o600)

    def _connections(self, pattern: Path) -> dict[str, Connection]:
        files = sorted(file for file in pattern.parent.glob(pattern.name) if not file.name.startswith("."))
        return {file.stem: load_connection(file) for file in files}
