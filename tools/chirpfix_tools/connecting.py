"""How the commands for a running site find its broker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from chirpfix.connection import ANCHOR_FILE, Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.link import LARGEST_SITE_BYTES, Link
from chirpfix.live_messages import SharedSite
from chirpfix.site import Site, load_site
from chirpfix.site.broker import BrokerAddress

SITE_PATIENCE_S = 2.0  # for a hub that is just starting


def _checked_broker(ctx: click.Context, parameter: click.Parameter, url: str | None) -> str | None:
    try:
        if url is not None:
            BrokerAddress.parse(url)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from error
    return url


broker_option = click.option("--broker", metavar="URL", callback=_checked_broker, help="Such as mqtt://hub.local:1883.")


def connection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `site_file`, `connection_file` and `broker`, the first three arguments of `find_connection`."""
    site = click.argument("site_file", metavar="[SITE]", type=Path, required=False)
    connection = click.option(
        "--connection", "connection_file", type=Path, metavar="FILE", help='A login from "chirpfix provision".'
    )
    return site(connection(broker_option(command)))


def anchor_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the arguments of `find_anchor`."""
    name = click.argument("name", required=False)
    device = click.option("--device", metavar="ALSA", help="The microphone.  [default: the I2S card]")
    playback = click.option("--playback-device", metavar="ALSA", help="The speaker, if it is on another card.")
    return connection_options(name(device(playback(command))))


def find_anchor(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    name: str | None,
    unprovisioned: Connection | None = None,
    **devices: str | None,
) -> Connection:
    if site_file and not (name or connection_file):
        raise click.UsageError("say which anchor this is: give its NAME after SITE.")
    connection = unprovisioned or find_connection(site_file, connection_file, broker, ANCHOR_FILE, name)
    return _changed(connection, name=name, **devices)


def find_connection(
    site_file: Path | None, connection_file: Path | None, broker: str | None, on_a_pi: Path, anchor: str | None = None
) -> Connection:
    """The file that is named; or the site's provisioned login; or its `broker` with no password; or this Pi's own."""
    if site_file and not connection_file:
        site = load_site(site_file)
        provisioned = site_file.with_name(f"{site_file.stem}-secrets") / (
            f"anchors/{anchor}.toml" if anchor else "hub.toml"
        )
        if broker or not provisioned.exists():  # that password is for the site's own broker
            return Connection(site=site.name, broker=broker or site.broker)
        connection_file = provisioned
    if not (connection_file or on_a_pi.parent.exists()):
        raise ChirpfixError(f"there is no {on_a_pi} to say which site. Give the site file, or --connection FILE.")
    connection = load_connection(connection_file or on_a_pi)
    return _changed(connection, broker=broker)


def _changed(connection: Connection, **options: str | None) -> Connection:
    """With those command-line options that were given."""
    try:
        return replace(connection, **{key: value for key, value in options.items() if value is not None})
    except ValueError as error:
        raise ChirpfixError(f"{error}.") from error


@contextmanager
def connected(connection: Connection) -> Iterator[Link]:
    with Link(connection) as link:
        link.require_connection()
        yield link


def shared_site(link: Link) -> Site:
    """Also delivers what is retained for any earlier subscription."""
    sites: list[Site] = []
    link.subscribe(
        link.topics.layout, SharedSite, lambda got: sites.append(got.message.site), largest_bytes=LARGEST_SITE_BYTES
    )
    link.settle()
    deadline_s = link.deliver() + SITE_PATIENCE_S
    while not sites and link.deliver(0.1) < deadline_s:
        pass
    if not sites:
        raise ChirpfixError(f'the broker has no site "{link.topics.site}". Start its hub with "chirpfix hub".')
    return sites[-1]
