"""`chirpfix anchor`."""

from pathlib import Path

import click

from chirpfix.anchor.service import AnchorService
from chirpfix.connection import ANCHOR_FILE, Connection
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.running import serve, start_logging
from chirpfix_tools.connecting import changed, connection_options, find_connection, shared_site


@click.command()
@connection_options
@click.argument("name", required=False)
@click.option("--device", metavar="ALSA", help="The microphone.  [default: the I2S card]")
@click.option("--playback-device", metavar="ALSA", help="The speaker, if it is on another card.")
@click.option("--file", "sound_file", type=Path, metavar="FILE", help="Hear this WAV or FLAC instead, then exit.")
@click.option("--model", type=Path, metavar="FILE", help='A model from "chirpfix train".')
@click.option("--wait", is_flag=True, help="Keep trying if the broker is down at the start.")
def command(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    name: str | None,
    device: str | None,
    playback_device: str | None,
    sound_file: Path | None,
    model: Path | None,
    wait: bool,
) -> None:
    """Run the anchor NAME: listen for pings, publish arrivals, and play its speaker when the hub asks.

    SITE only says which site and broker. The anchor takes everything else from the hub.
    """
    if site_file and not (name or connection_file):
        raise click.UsageError("say which anchor this is: chirpfix anchor SITE NAME")
    connection = find_connection(site_file, connection_file, broker, ANCHOR_FILE, name)
    connection = changed(connection, name=name, device=device, playback_device=playback_device)
    start_logging()
    if sound_file:
        _hear_file(connection, sound_file, model)
    else:
        from chirpfix.anchor.__main__ import run_anchor

        run_anchor(connection, model, wait_for_broker=wait)


def _hear_file(connection: Connection, sound_file: Path, model: Path | None) -> None:
    from chirpfix_tools.recordings import Recording
    from chirpfix_tools.replaying import FileSource

    source, classifier = FileSource(Recording.open(sound_file)), LosClassifier.load(model)
    with Link(connection, connection.topics.anchor(connection.name, "online")) as link:
        link.require_connection()
        service = AnchorService(connection.name, link, source, classifier)
        shared_site(link)  # so that the start of the file is heard too
        serve(service, lambda: source.finished)
