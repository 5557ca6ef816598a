"""`chirpfix record`."""

from pathlib import Path

import click

from chirpfix.anchor.recorder import holds_speech
from chirpfix.connection import HUB_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.live_messages import LONGEST_RECORDING_S
from chirpfix.site.checks import nearest
from chirpfix_tools.connecting import connected, connection_options, find_connection, shared_site
from chirpfix_tools.output import print_rows, progress
from chirpfix_tools.taking import Take


@click.command()
@connection_options
@click.option("-o", "--output", "folder", type=Path, required=True, metavar="FOLDER", help="Gets one WAV per anchor.")
@click.option("--seconds", type=click.FloatRange(0.1, LONGEST_RECORDING_S), default=20, show_default=True)
@click.option("--anchor", "chosen", multiple=True, metavar="NAME", help="Only this anchor. Repeatable.")
@click.option("--whole-spectrum", is_flag=True, help="Keep all the sound, speech too, and not only the band.")
@click.option("--yes", is_flag=True, help="Do not ask before recording speech.")
def command(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    folder: Path,
    seconds: float,
    chosen: tuple[str, ...],
    whole_spectrum: bool,
    yes: bool,
) -> None:
    """Capture the anchors' sound for `locate`. Each anchor cuts it to the band before sending it."""
    with connected(find_connection(site_file, connection_file, broker, HUB_FILE)) as link:
        site = shared_site(link)
        for name in set(chosen) - site.anchors.keys():
            raise ChirpfixError(f'the site has no anchor "{name}". {nearest(name, site.anchors)}')
        take = Take(link, list(chosen or site.anchors), folder)
        speech = holds_speech(site.signal.band_hz, whole_spectrum)
        if speech and not yes:
            click.confirm("This will record speech. Does everyone there agree?", abort=True, err=True)
        with progress("recording", seconds) as advance:
            tracks = take.record(seconds, whole_spectrum, speech, advance)
    print_rows({"anchor": t.anchor, "seconds": t.seconds, "file": str(t.path)} for t in tracks if t.seconds)
    if problems := [f'anchor "{track.anchor}": {track.problem}' for track in tracks if track.problem]:
        raise ChirpfixError("\n".join(problems))
