"""`python -m chirpfix.hub CONNECTION_FILE SITE_FILE`, or `CONNECTION_FILE --area NAME`, as systemd runs it."""

import sys
from contextlib import closing
from pathlib import Path

from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.hub.area_service import AreaService
from chirpfix.hub.outputs import add_outputs
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.link import Link
from chirpfix.running import run_main, serve
from chirpfix.site.checks import NAME
from chirpfix.web.output import LiveMap


def run_hub(connection: Connection, site_path: Path, wait_for_broker: bool = True) -> None:
    site_file = SiteFile(site_path, connection.site)
    with Link(connection, connection.topics.hub("online")) as link:
        if not wait_for_broker:
            link.require_connection()
        with closing(Hub(site_file, link)) as hub:
            hub.add(LiveMap(hub, add_outputs(hub)))
            serve(hub)


def run_area(connection: Connection, area: str, wait_for_broker: bool = True) -> None:
    if not NAME.fullmatch(area):
        raise ChirpfixError(f"{area!r} cannot be an area's name. Give one from the site file.")
    with Link(connection, connection.topics.area(area, "online")) as link:
        if not wait_for_broker:
            link.require_connection()
        serve(AreaService(area, link))


def main() -> None:
    match sys.argv[1:]:
        case [connection_file, "--area", area]:
            run_area(load_connection(Path(connection_file)), area)
        case [connection_file, site_file]:
            run_hub(load_connection(Path(connection_file)), Path(site_file))
        case _:
            raise ChirpfixError("usage: python -m chirpfix.hub CONNECTION_FILE (SITE_FILE | --area NAME)")


if __name__ == "__main__":
    run_main(main)
