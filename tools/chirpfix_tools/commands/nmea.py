"""`chirpfix nmea`."""

from contextlib import closing
from pathlib import Path

import click

from chirpfix.connection import HUB_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.nmea.sentences import LONGEST_BURST_BYTES
from chirpfix.nmea.service import STALE_S, NmeaService, SerialPort
from chirpfix.running import serve, start_logging
from chirpfix_tools.connecting import connection_options, find_connection, shared_site

BITS_PER_BYTE = 10  # with the start and stop bits
BAUD_RATES = ["19200", "38400", "57600", "115200", "230400", "460800"]


@click.command()
@connection_options
@click.option("--tag", required=True, metavar="NAME", help="The tag to follow.")
@click.option("--port", required=True, metavar="DEVICE", help="Such as /dev/serial0.")
@click.option("--baud", type=click.Choice(BAUD_RATES), default="115200", show_default=True)
@click.option("--rate", "rate_hz", type=click.IntRange(5, 10), default=10, show_default=True, help="Times a second.")
@click.option(
    "--stale",
    "stale_s",
    type=click.FloatRange(0.5, 10),
    default=STALE_S,
    show_default=True,
    help='Say "no fix" once the last is this many seconds old.',
)
@click.option("--wait", is_flag=True, help="Keep trying if the broker or the hub is down at the start.")
def command(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    tag: str,
    port: str,
    baud: str,
    rate_hz: int,
    stale_s: float,
    wait: bool,
) -> None:
    """Write a tag's position and velocity to a serial port, as a GPS receiver would.

    Only acoustic fixes are used: without sound it says "no fix". The hub's site file needs an [origin].
    """
    if LONGEST_BURST_BYTES * BITS_PER_BYTE * rate_hz > int(baud):
        raise ChirpfixError(f"{baud} baud cannot carry {rate_hz} positions a second. Raise --baud, or lower --rate.")
    connection = find_connection(site_file, connection_file, broker, HUB_FILE)
    start_logging()
    with Link(connection) as link, closing(SerialPort(port, int(baud))) as serial_port:
        service = NmeaService(tag, link, serial_port, rate_hz, stale_s)
        if not wait:
            link.require_connection()
            shared_site(link)
            if problem := service.site_problem:
                raise ChirpfixError(problem)
        serve(service)
