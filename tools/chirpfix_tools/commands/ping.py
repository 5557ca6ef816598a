"""`chirpfix ping`."""

from pathlib import Path

import click

from chirpfix.site import load_site
from chirpfix.sound.ping import SAMPLE_RATE, ping_waveform
from chirpfix_tools.recordings import write_sound


@click.command()
@click.argument("site_file", metavar="SITE", type=Path)
@click.argument("name")
@click.option("-o", "--output", type=Path, required=True, metavar="FILE", help="A .wav or .flac file.")
def command(site_file: Path, name: str, output: Path) -> None:
    """Write one ping of the tag or speaker NAME: mono, 48 kHz."""
    site = load_site(site_file)
    write_sound(output, ping_waveform(site.source(name).code, site.signal.band_hz), SAMPLE_RATE)
