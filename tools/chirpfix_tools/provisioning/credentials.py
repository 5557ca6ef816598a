"""Fills a site's folder: makes what is missing, and keeps what exists."""

import getpass
import ipaddress
import re
import secrets
import ssl
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.site import Site
from chirpfix.site.broker import BrokerAddress
from chirpfix.site.checks import NAME, nearest
from chirpfix_tools.provisioning import mosquitto
from chirpfix_tools.provisioning.certificates import new_authority, new_server, new_ssh_key
from chirpfix_tools.provisioning.folder import HUB, Settings, SiteFolder

FIRST_SUBSCRIBER = "subscriber"
HOST_NAME = re.compile(r"[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*")


@dataclass(frozen=True)
class OutsideBroker:
    """A broker that the site already has, and the one login that every machine uses there."""

    address: str
    user: str
    password: str
    ca: str | None


@dataclass(frozen=True)
class Changes:
    """What one run asks for. Anything left out stays as it was."""

    hub: str | None = None
    hosts: tuple[str, ...] = ()
    port: int | None = None
    outside: OutsideBroker | None = None
    subscribers: tuple[str, ...] = ()
    revoke: tuple[str, ...] = ()
    replace: tuple[str, ...] = ()


@dataclass(frozen=True)
class Credential:
    name: str
    role: str
    state: str
    file: Path | None


def provision(site: Site, site_text: str, folder: SiteFolder, changes: Changes) -> list[Credential]:
    subscribers = list(dict.fromkeys([FIRST_SUBSCRIBER, *folder.subscribers(), *changes.subscribers]))
    anchors = list(dict.fromkeys([*site.anchors, *folder.anchors()]))
    devices = list(dict.fromkeys([*(name for name, tag in site.tags.items() if tag.magnetometer), *folder.devices()]))
    _check_names(anchors, subscribers, devices)
    settings = _changed_settings(site, folder, changes, known=[*anchors, *subscribers, *devices])
    if folder.hub_file.exists() and not (folder.path / "ca.crt").exists():
        raise ChirpfixError(f"{folder.path}: ca.crt is gone, and every Pi trusts only that. Restore it from a backup.")

    folder.write(folder.settings_file, msgspec.json.format(msgspec.json.encode(settings)))
    folder.write(folder.path / ".gitignore", "*\n")
    folder.write(folder.path / "site.toml", site_text)
    _keep_certificates(folder, settings)
    holders = [(HUB, "hub", folder.hub_file), *((name, "anchor", folder.anchor_file(name)) for name in anchors)]
    holders += [(name, "subscriber", folder.subscriber_file(name)) for name in subscribers]
    holders += [(name, "device", folder.device_file(name)) for name in devices]
    credentials = list(_keep_credentials(folder, settings, changes, holders))
    _keep_ssh_keys(folder, changes)
    if not settings.outside_broker:
        for name, text in mosquitto.access_files(folder).items():
            folder.write(folder.path / name, text)
        as_owner = f"user {getpass.getuser()}\n"  # started by root, Mosquitto would become a user who cannot read these
        folder.write(
            folder.path / "mosquitto.conf", mosquitto.configuration(settings, folder.path.resolve()) + as_owner
        )
    return credentials


def _check_names(anchors: list[str], subscribers: list[str], devices: list[str]) -> None:
    for name in subscribers:
        if not NAME.fullmatch(name):
            raise ChirpfixError(f'--subscriber {name!r}: a name has up to 40 letters, digits, "-", "_" and ".".')
    for name, count in Counter(name.lower() for name in [*anchors, *subscribers]).items():
        if count > 1:
            raise ChirpfixError(
                f'two anchors or subscribers are called "{name}", counting the folder\'s and ignoring case. Rename one.'
            )
    taken = Counter(name.lower() for name in [*anchors, *subscribers, *devices])
    for name in devices:
        if taken[name.lower()] > 1:
            raise ChirpfixError(f"tags.{name}: its magnetometer needs a login, and another has that name. Rename one.")


def _changed_settings(site: Site, folder: SiteFolder, changes: Changes, known: list[str]) -> Settings:
    if folder.settings_file.exists():
        old = folder.settings()
    elif folder.path.is_dir() and any(folder.path.iterdir()):
        raise ChirpfixError(f"{folder.path}: it holds other files, and no settings.json. Give a new or empty folder.")
    else:
        old = Settings(site=site.name)
    new = Settings(
        site=site.name,
        hub=changes.hub or old.hub,
        hosts=tuple(map(_checked_host, changes.hosts)) or old.hosts,
        port=changes.port or old.port,
        outside_broker=_checked_broker(changes.outside) if changes.outside else old.outside_broker,
        revoked=tuple(sorted({*old.revoked, *changes.revoke} - set(changes.replace))),
    )
    if new.hub != HUB and new.hub not in site.anchors:
        raise ChirpfixError(f'--hub: there is no anchor "{new.hub}". {nearest(new.hub, [*site.anchors, HUB])}')
    for name in (*changes.revoke, *changes.replace):
        if new.outside_broker:
            raise ChirpfixError(f"{new.outside_broker} keeps the logins. Change the password there, then give it here.")
        if name == new.hub:
            raise ChirpfixError(
                f'"{name}" runs the hub and holds its keys. If it is dead, flash a new card under that name. '
                "If it is lost, provision a new folder and flash every Pi."
            )
        if name not in (*known, *old.revoked):
            raise ChirpfixError(f'there is no anchor or subscriber "{name}". {nearest(name, known)}')
    if new.hub in new.revoked:
        raise ChirpfixError(f'--hub: "{new.hub}" is revoked. First give it a new password with --replace.')
    return new


def _checked_host(host: str) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        if HOST_NAME.fullmatch(host.lower()):
            return host.lower()
    raise ChirpfixError(f"--host {host!r}: give a bare host name or address, such as hub.lan or 192.168.1.20.")


def _checked_broker(broker: OutsideBroker) -> str:
    try:
        if broker.ca:
            if not BrokerAddress.parse(broker.address).tls:
                raise ChirpfixError('--ca needs TLS. Start the broker\'s address with "mqtts://".')
            if "PRIVATE KEY" in broker.ca:
                raise ChirpfixError(
                    "--ca: it holds a private key, which every Pi would get. Give the certificate alone."
                )
            ssl.create_default_context(cadata=broker.ca)
        BrokerAddress.parse(broker.address)
    except (ssl.SSLError, TypeError) as error:
        raise ChirpfixError("--ca: this is not a certificate. Give the authority's, in PEM form.") from error
    except ValueError as error:
        raise ChirpfixError(f"--broker: {error}.") from error
    return broker.address


def _keep_certificates(folder: SiteFolder, settings: Settings) -> None:
    """The server's pair serves the broker and the hub's web pages."""
    if not (folder.path / "ca.crt").exists():
        folder.write_key_pair("ca", new_authority(settings.site))
    own_name = settings.host_name(settings.hub)
    hosts = list(dict.fromkeys([*settings.hosts, f"{own_name}.local", own_name, *mosquitto.LOOPBACK]))
    if not (folder.path / "server.crt").exists() or folder.key_pair("server").names() != set(hosts):
        folder.write_key_pair("server", new_server(folder.key_pair("ca"), hosts))


def _keep_ssh_keys(folder: SiteFolder, changes: Changes) -> None:
    """One to log in with, and one for each Pi to prove its name by, so that no update goes to an impostor."""
    for name in (*changes.revoke, *changes.replace):
        folder.host_key_file(name).unlink(missing_ok=True)
    for file in (folder.ssh_key_file, *map(folder.host_key_file, folder.machines())):
        if not file.exists():
            private, public = new_ssh_key()
            folder.write(file.with_suffix(".pub"), public + b"\n")
            folder.write(file, private)


def _keep_credentials(
    folder: SiteFolder, settings: Settings, changes: Changes, holders: list[tuple[str, str, Path]]
) -> Iterator[Credential]:
    """Keys that the owner added to a connection file, such as `device`, are kept."""
    authority = folder.read(folder.path / "ca.crt").decode()
    host = settings.address_of(settings.hub)
    broker = settings.outside_broker or f"mqtts://{f'[{host}]' if ':' in host else host}:{settings.port}"
    for name, role, file in holders:
        if role != "hub" and name in settings.revoked:
            file.unlink(missing_ok=True)
            yield Credential(name, role, "revoked", None)
            continue
        old = load_connection(file) if file.exists() else None
        if outside := changes.outside:
            user, password, ca = outside.user, outside.password, outside.ca
        elif settings.outside_broker:
            shared = old or load_connection(folder.hub_file)
            user, password, ca = shared.user or "", shared.password or "", shared.ca
        else:
            kept = old.password if old and name not in changes.replace else None
            user, password, ca = HUB if role == "hub" else f"{role}-{name}", kept or secrets.token_hex(16), authority
        base = old or Connection(site=settings.site)
        new = replace(base, site=settings.site, name=name, broker=broker, user=user, password=password, ca=ca)
        if new != old:
            folder.write(file, new.to_toml())
        yield Credential(name, role, "new" if old is None else "kept" if new == old else "changed", file)
