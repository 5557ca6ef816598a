"""`chirpfix anchor`."""

from pathlib import Path
from typing import Any

import click

from chirpfix.anchor.service import AnchorService
from chirpfix.connection import Connection
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.running import serve, start_logging
from chirpfix_tools.connecting import anchor_options, find_anchor, shared_site


@click.command()
@anchor_options
@click.option("--file", "sound_file", type=Path, metavar="FILE", help="Hear this WAV or FLAC instead, then exit.")
@click.option("--model", type=Path, metavar="FILE", help='A model from "chirpfix train".')
@click.option("--wait", is_flag=True, help="Keep trying if the broker is down at the start.")
def command(sound_file: Path | None, model: Path | None, wait: bool, **which: Any) -> None:
    """Run the anchor NAME: listen for pings, publish arrivals, and play its speaker when the hub asks.

    SITE only says which site and broker. The anchor takes everything else from the hub.
    """
    connection = find_anchor(**which)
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
