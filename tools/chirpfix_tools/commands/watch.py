"""`chirpfix watch`."""

import math
from contextlib import suppress
from pathlib import Path

import click

from chirpfix.client import Client
from chirpfix.connection import HUB_FILE
from chirpfix_tools.connecting import connection_options, find_connection, shared_site
from chirpfix_tools.output import say
from chirpfix_tools.updates import check_tags, print_update

LOOK_EVERY_S = 0.5


@click.command()
@connection_options
@click.option("--tag", "tags", multiple=True, metavar="NAME", help="Only this tag. May be repeated.")
@click.option("--events", is_flag=True, help="Only enter, leave, lost and found.")
@click.option("--acoustic-only", is_flag=True, help="Leave out fixes from Bluetooth and the magnetic field.")
@click.option("--seconds", type=click.FloatRange(0), default=math.inf, help="Stop after this long.")
def command(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    tags: tuple[str, ...],
    events: bool,
    acoustic_only: bool,
    seconds: float,
) -> None:
    """Print a site's fixes and events as they come, and why a ping gave no fix. Ctrl-C stops it."""
    connection = find_connection(site_file, connection_file, broker, HUB_FILE)
    with suppress(KeyboardInterrupt), Client(connection, tags, acoustic_only=acoustic_only) as client:
        check_tags(tags, shared_site(client.link))
        end_s, said = client.link.clock() + seconds, None
        while (left_s := end_s - client.link.clock()) > 0:
            if (state := _state(client)) != said:
                say(said := state)
            for update in (client.events if events else client.updates)(min(left_s, LOOK_EVERY_S)):
                print_update(update)


def _state(client: Client) -> str:
    if client.link.problem:
        return f"Trying again: {client.link.problem}"
    return f'Watching "{client.link.topics.site}".' if client.hub_online else "The hub is offline. Waiting for it."
