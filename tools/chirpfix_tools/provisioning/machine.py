"""What one Pi of a site should hold. firmware/pi/install.py reads this as machine.json, and makes it so."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chirpfix.connection import ANCHOR_FILE, HUB_FILE, HUB_SITE_FILE, Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.site import Site, parse_site
from chirpfix.site.checks import nearest
from chirpfix.site.reading import read_site_text
from chirpfix_tools.provisioning import mosquitto
from chirpfix_tools.provisioning.backup import HubBackup, files_named_by
from chirpfix_tools.provisioning.bundle import Bundle
from chirpfix_tools.provisioning.folder import Settings, SiteFolder
from chirpfix_tools.provisioning.wifi import Wifi

ADMIN = "chirpfix-admin"
# install.py is written last, since first boot starts the install when it is there.
INSTALLER = ("builds.py", "system.py", "chirpfix-first-boot.service", "install.py")
BROKER_FILES = PurePosixPath("/etc/mosquitto/chirpfix")
HUB_FILES = PurePosixPath("/var/lib/private", HUB_SITE_FILE.parent.name)  # where DynamicUser really keeps them
PRIVATE = 0o600
SSH_SETTINGS = """\
HostKey /etc/ssh/ssh_host_ed25519_key
HostKey /etc/ssh/ssh_host_ecdsa_key
HostKey /etc/ssh/ssh_host_rsa_key
HostKey /etc/chirpfix/ssh_host.key
"""

Payload = dict[str, bytes | Path]  # the files that go to a Pi together, by name
Policy = Literal["replace", "if_absent", "for_good"]  # a rollback leaves "for_good" in place


class File(Struct, frozen=True):
    path: str
    text: str
    mode: int = 0o644
    owner: str | None = None
    policy: Policy = "replace"
    in_base64: bool = False

    @classmethod
    def beside_site_file(cls, name: str, content: bytes, policy: Policy) -> "File":
        return cls(f"{HUB_FILES}/{name}", base64.b64encode(content).decode(), PRIVATE, policy=policy, in_base64=True)


class System(Struct, frozen=True):
    """Set once, by `flash` or `install`."""

    host_name: str
    time_zone: str
    user: str
    wifi_country: str | None
    files: list[File]


def firmware(path: str) -> str:
    return files("chirpfix").joinpath(f"firmware/{path}").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Machine:
    name: str
    folder: SiteFolder
    settings: Settings
    site_file: Path
    site_text: str
    site: Site

    @classmethod
    def of_site(cls, site_file: Path, folder: SiteFolder, names: Sequence[str] = ()) -> list["Machine"]:
        """Those named, or else all. The hub's comes first, so that its broker is the first to know a new password."""
        text, settings, known = read_site_text(site_file), folder.settings(), folder.machines()
        site = parse_site(text, str(site_file))
        if site.name != settings.site:
            raise ChirpfixError(f'{folder.path} is for the site "{settings.site}". Run "chirpfix provision" again.')
        for name in names:
            if name in settings.revoked:
                raise ChirpfixError(f'"{name}" is revoked. Run "chirpfix provision" with --replace {name} first.')
            if name not in known:
                advice = 'Run "chirpfix provision" again.' if name in site.anchors else nearest(name, known)
                raise ChirpfixError(f'the site has no credential for a Pi "{name}". {advice}')
        return [cls(name, folder, settings, site_file, text, site) for name in known if name in names or not names]

    @property
    def is_hub(self) -> bool:
        return self.name == self.settings.hub

    @property
    def is_broker(self) -> bool:
        return self.is_hub and not self.settings.outside_broker

    @property
    def is_anchor(self) -> bool:
        return self.folder.anchor_file(self.name).exists()

    @property
    def host_name(self) -> str:
        return self.settings.host_name(self.name)

    def system(self, time_zone: str, wifi: Wifi | None, ssh_keys: str, *more: File) -> System:
        keys = self.folder.public_half(self.folder.ssh_key_file) + ssh_keys
        system_files = [
            File(f"/home/{ADMIN}/.ssh/authorized_keys", keys, PRIVATE, owner=ADMIN),
            File("/etc/sudoers.d/chirpfix", f"{ADMIN} ALL=(ALL) NOPASSWD: ALL\n", 0o440),
            File("/etc/chirpfix/ssh_host.key", self._secret(self.folder.host_key_file(self.name)), PRIVATE),
            File("/etc/ssh/sshd_config.d/chirpfix.conf", SSH_SETTINGS),
            *more,
        ]
        if wifi:
            profile = "/etc/NetworkManager/system-connections/chirpfix.nmconnection"
            system_files.append(File(profile, wifi.profile(), PRIVATE))
        return System(self.host_name, time_zone, ADMIN, wifi.country if wifi else None, system_files)

    def payload(
        self, build: Bundle | str, system: System | None = None, send_site: bool = False, restore: bool = True
    ) -> Payload:
        """`build` is a bundle to send, or the name of one that the Pi already has.

        With `restore`, a hub gets whatever it lacks from the backup.
        """
        roles = {"mosquitto": self.is_broker, "chirpfix-hub": self.is_hub, "chirpfix-anchor": self.is_anchor}
        description = {
            "version": 1,
            "build": build.build if isinstance(build, Bundle) else build,
            "services": [f"{service}.service" for service, wanted in roles.items() if wanted],
            "files": self._files() + (self._hub_files(send_site, restore) if self.is_hub else []),
            "system": system,
        }
        payload: Payload = {"bundle.tar": build.path} if isinstance(build, Bundle) else {}
        payload["machine.json"] = msgspec.json.encode(description)
        return payload | {name: firmware(f"pi/{name}").encode() for name in INSTALLER}

    def _hub_files(self, send_site: bool, restore: bool) -> list[File]:
        backup, named = HubBackup(self.folder), files_named_by(self.site, self.site_file)
        site_text = backup.site_text_to_restore(self.site_text) if restore and not send_site else self.site_text
        restored = backup.files() if restore else {}
        return [
            *(File.beside_site_file(name, restored[name], "if_absent") for name in restored if name not in named),
            *(File.beside_site_file(name, content, "replace") for name, content in named.items()),
            File(f"{HUB_FILES}/{HUB_SITE_FILE.name}", site_text, policy="replace" if send_site else "if_absent"),
        ]

    def _files(self) -> list[File]:
        wanted = [
            File("/etc/NetworkManager/conf.d/chirpfix-wifi-powersave.conf", firmware("anchor/wifi-powersave.conf")),
            File("/etc/systemd/journald.conf.d/chirpfix.conf", firmware("anchor/journald.conf")),
        ]
        server = {name: self._secret(self.folder.path / name) for name in ("server.crt", "server.key")}
        if self.is_anchor:
            wanted.append(self._connection_file(ANCHOR_FILE, load_connection(self.folder.anchor_file(self.name))))
            wanted.append(File("/etc/asound.conf", firmware("anchor/asound.conf"), policy="if_absent"))
        if self.is_hub:
            wanted.append(self._connection_file(HUB_FILE, load_connection(self.folder.hub_file)))
            wanted += [File(f"/etc/chirpfix/{name}", text, PRIVATE) for name, text in server.items()]
        if self.is_broker:
            wanted.append(
                File("/etc/mosquitto/conf.d/chirpfix.conf", mosquitto.configuration(self.settings, BROKER_FILES))
            )
            wanted.append(
                File("/etc/systemd/system/mosquitto.service.d/chirpfix.conf", firmware("pi/mosquitto-restart.conf"))
            )
            wanted += [File(f"{BROKER_FILES}/{name}", text, PRIVATE, "mosquitto") for name, text in server.items()]
            for name, text in mosquitto.access_files(self.folder).items():  # a rollback must not let a lost anchor in
                wanted.append(File(f"{BROKER_FILES}/{name}", text, PRIVATE, "mosquitto", policy="for_good"))
        return wanted

    def _connection_file(self, path: Path, connection: Connection) -> File:
        if self.is_broker:  # so that its own services need no network
            connection = replace(connection, broker=f"mqtts://localhost:{self.settings.port}")
        return File(path.as_posix(), connection.to_toml(), PRIVATE)

    def _secret(self, file: Path) -> str:
        return self.folder.read(file).decode()
