"""`chirpfix init`."""

from importlib import resources
from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix_tools.output import say


@click.command()
@click.argument("site_file", metavar="[SITE]", type=Path, default="site.toml")
def command(site_file: Path) -> None:
    """Write a commented site file that works as it is. The default name is site.toml."""
    if site_file.exists():
        raise ChirpfixError(f"{site_file} is there already. Give another name, or remove it first.")
    write_atomically(site_file, (resources.files("chirpfix_tools") / "starter_site.toml").read_bytes())
    say(f'Wrote {site_file}. Put your own positions in it, or try "chirpfix ping {site_file} badge -o ping.wav".')
