"""`chirpfix hub`."""

from pathlib import Path

import click

from chirpfix.connection import HUB_FILE, HUB_SITE_FILE
from chirpfix.hub.__main__ import run_area, run_hub
from chirpfix.running import start_logging
from chirpfix_tools.connecting import connection_options, find_connection


@click.command()
@connection_options
@click.option("--area", metavar="NAME", help="Only solve this area, for a hub that runs elsewhere.")
@click.option("--wait", is_flag=True, help="Keep trying if the broker is down at the start.")
def command(
    site_file: Path | None, connection_file: Path | None, broker: str | None, area: str | None, wait: bool
) -> None:
    """Run the hub: share SITE with the anchors, turn their arrivals into fixes, and publish those.

    Edits to SITE take effect as it runs.
    """
    connection = find_connection(site_file, connection_file, broker, HUB_FILE)
    start_logging()
    if area:
        run_area(connection, area, wait_for_broker=wait)
    else:
        run_hub(connection, site_file or HUB_SITE_FILE, wait_for_broker=wait)
