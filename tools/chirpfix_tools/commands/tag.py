"""`chirpfix tag flash`."""

import math
from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.site import load_site
from chirpfix_tools.output import say
from chirpfix_tools.provisioning.options import site_argument
from chirpfix_tools.provisioning.tag import LOUDEST_DB, SHORTEST_INTERVAL_S, Pins, copy_to_board, tag_files


@click.group()
def command() -> None:
    """Make a Pico or an ESP32 into a tag or a free-standing speaker."""


@command.command()
@site_argument
@click.argument("name")
@click.option(
    "--interval", "interval_s", type=click.FloatRange(SHORTEST_INTERVAL_S, 3600), default=1.0, show_default=True,
    metavar="SECONDS", help="The mean time between pings.",
)  # fmt: skip
@click.option("--port", default="auto", help="Such as /dev/ttyACM0 or COM3.  [default: the first USB serial port]")
@click.option(
    "--pins", type=click.IntRange(0, 54), nargs=3, metavar="BCLK LRC DIN",
    help="The amplifier's GPIO numbers.  [default: 16 17 18 on a Pico, 4 5 21 on an ESP32]",
)  # fmt: skip
@click.option("-o", "--output", type=Path, metavar="FOLDER", help="Write the three files here, and touch no board.")
def flash(site_file: Path, name: str, interval_s: float, port: str, pins: Pins | None, output: Path | None) -> None:
    """Copy the firmware and NAME's ping to a board that runs MicroPython."""
    if math.isnan(interval_s):
        raise click.UsageError("--interval must be a number of seconds.")
    if pins and len(set(pins)) < len(pins):
        raise click.UsageError("--pins needs three different pins.")
    site = load_site(site_file)
    contents, level_db = tag_files(site, name, interval_s, pins), site.source(name).level_db
    if level_db > LOUDEST_DB:
        say(f"The firmware plays no louder than {LOUDEST_DB} dB, so level_db = {level_db:g} is held to that.")
    if output is None:
        copy_to_board(contents, port, pins)
        say(f'The board is now "{name}", and pings about every {interval_s:g} s whenever it has power.')
        return
    if (output / "main.py").exists() and not (output / "tag.json").exists():
        raise ChirpfixError(f"{output}: it holds another main.py. Give a new folder.")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ChirpfixError(f"{output}: {error.strerror}. Give a folder to write to.") from error
    for file, content in contents.items():
        write_atomically(output / file, content)
