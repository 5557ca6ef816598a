"""`python -m chirpfix.anchor CONNECTION_FILE`: the anchor on real hardware, as systemd runs it."""

import sys
from contextlib import closing
from pathlib import Path

from chirpfix.anchor.alsa import AlsaMicrophone, AlsaPlayer
from chirpfix.anchor.panel import Panel, load_gpio
from chirpfix.anchor.radio import RadioReporter
from chirpfix.anchor.scanner import Scanner
from chirpfix.anchor.service import AnchorService
from chirpfix.connection import Connection, load_connection
from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.running import run_main, serve


def run_anchor(connection: Connection, model: Path | None = None, wait_for_broker: bool = True) -> None:
    classifier = LosClassifier.load(model)
    with Link(connection, connection.topics.anchor(connection.name, "online")) as link:
        if not wait_for_broker:
            link.require_connection()
        with (
            AlsaMicrophone(connection.device) as microphone,
            AlsaPlayer(connection.playback_device or connection.device) as player,
            closing(Panel(load_gpio())) as panel,
            closing(Scanner(RadioReporter(connection.name, link))) as scanner,
        ):
            serve(AnchorService(connection.name, link, microphone, classifier, player, panel, scanner.problem))


def main() -> None:
    if len(sys.argv) != 2:
        raise ChirpfixError("usage: python -m chirpfix.anchor CONNECTION_FILE")
    run_anchor(load_connection(Path(sys.argv[1])))


if __name__ == "__main__":
    run_main(main)
