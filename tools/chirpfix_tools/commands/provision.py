"""`chirpfix provision`."""

from pathlib import Path
from typing import TextIO

import click

from chirpfix.site import parse_site
from chirpfix.site.broker import BrokerAddress
from chirpfix.site.reading import read_site_text
from chirpfix_tools.output import print_rows, say
from chirpfix_tools.provisioning.credentials import Changes, OutsideBroker, provision
from chirpfix_tools.provisioning.folder import SiteFolder
from chirpfix_tools.provisioning.options import folder_option, password, site_argument


@click.command()
@site_argument
@folder_option
@click.option(
    "--hub", metavar="ANCHOR", help='The anchor that is also the hub and broker.  [default: a Pi named "hub"]'
)
@click.option("--host", "hosts", multiple=True, help="The hub's name or address, if not SITE-NAME.local. Repeatable.")
@click.option("--port", type=click.IntRange(1, 65535), help="The broker's port.  [default: 8883]")
@click.option("--subscriber", "subscribers", multiple=True, metavar="NAME", help="Add a login that may only read.")
@click.option("--revoke", multiple=True, metavar="NAME", help="Shut out a lost anchor or a subscriber.")
@click.option("--replace", multiple=True, metavar="NAME", help="Give it a new password, and shut out the old one.")
@click.option("--broker", metavar="URL", help="Use a broker that you already have, such as mqtts://nas.lan:8883.")
@click.option("--user", help="The login there. Its password is asked for, or read from CHIRPFIX_BROKER_PASSWORD.")
@click.option("--ca", type=click.File(encoding="utf-8-sig", errors="replace"), help="That broker's own authority.")
def command(
    site_file: Path,
    folder: Path | None,
    hub: str | None,
    hosts: tuple[str, ...],
    port: int | None,
    subscribers: tuple[str, ...],
    revoke: tuple[str, ...],
    replace: tuple[str, ...],
    broker: str | None,
    user: str | None,
    ca: TextIO | None,
) -> None:
    """Make the site's certificate authority, a credential per anchor, and Mosquitto's configuration.

    Run it again after adding anchors: it keeps what exists, and remembers its options.
    """
    if bool(broker) != bool(user) or (ca and not broker):
        raise click.UsageError("--broker and --user go together, and --ca needs both.")
    if set(revoke) & set(replace):
        raise click.UsageError("give a name to --revoke or to --replace, not both. --replace shuts out the old Pi too.")
    text = read_site_text(site_file)
    site, secrets = parse_site(text, str(site_file)), SiteFolder.beside(site_file, folder)
    outside = None
    if broker and user:
        secret = password(f"{user}'s password", "CHIRPFIX_BROKER_PASSWORD")
        outside = OutsideBroker(broker, user, secret, ca.read() if ca else None)
    earlier = secrets.settings() if secrets.settings_file.exists() else None

    credentials = provision(site, text, secrets, Changes(hub, hosts, port, outside, subscribers, revoke, replace))

    print_rows({"name": c.name, "role": c.role, "state": c.state, "file": c.file and str(c.file)} for c in credentials)
    settings = secrets.settings()
    if settings.outside_broker and not BrokerAddress.parse(settings.outside_broker).tls:
        say("That broker has no TLS, so anyone on the network can read the password and the fixes.")
    for name in secrets.anchors().keys() - site.anchors.keys():
        say(f'"{name}" is not in the site file but can still log in. If it is gone, run this with --revoke {name}.')
    if earlier is None:
        say(f'Back up {secrets.path}, and keep it private. Next, "chirpfix flash" prepares each Pi\'s card.')
    elif earlier.site != settings.site:
        say("The site's name is in every Pi's host name and topics. Flash or install each one again.")
    elif earlier != settings or {"new", "changed"} & {credential.state for credential in credentials}:
        where = f" --folder {folder}" if folder else ""
        say(f"Running Pis do not know this yet. Tell them with: chirpfix update {site_file}{where} --keep-version")
