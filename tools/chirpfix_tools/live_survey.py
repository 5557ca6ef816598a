"""Has a running site's speakers ping in turn, and gathers what the anchors hear."""

from pathlib import Path

from chirpfix.connection import HUB_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.hub.intake import objection
from chirpfix.link import Received
from chirpfix.messages import Arrival, PingRequest
from chirpfix.site import Site
from chirpfix.solver.schedule import HURRIED_S, SAME_SPEAKER_S
from chirpfix_tools.connecting import connected, find_connection
from chirpfix_tools.output import progress

LAST_ECHO_S = 1.0


def sound_out(
    site_file: Path, site: Site, areas: list[str], connection_file: Path | None, broker: str | None, rounds: int
) -> list[tuple[float, Arrival]]:
    """Each arrival, with the time when it was received. Areas take turns, in case they can hear each other."""
    heard: list[tuple[float, Arrival]] = []

    def keep(received: Received[Arrival]) -> None:
        if objection(received, site) is None and received.message.source in site.speakers:
            heard.append((received.at_s, received.message))

    turns = []
    for area in areas:
        speakers = [(name, speaker.anchor) for name, speaker in site.speakers_in(area).items() if speaker.anchor]
        turns += [(name, anchor, max(HURRIED_S, SAME_SPEAKER_S / len(speakers))) for name, anchor in speakers] * rounds
    with connected(find_connection(site_file, connection_file, broker, HUB_FILE)) as link:

        def listen(seconds: float) -> None:
            until_s = link.clock() + seconds
            while link.deliver(0.02) < until_s:
                pass

        link.subscribe(link.topics.anchor("+", "arrival"), Arrival, keep)
        with progress("Surveying", len(turns)) as advance:
            for speaker, anchor, pause_s in turns:
                link.publish(link.topics.command(anchor, "ping"), PingRequest(speaker=speaker))
                listen(pause_s)
                advance(1)
        listen(LAST_ECHO_S)
    if not heard:
        advice = "Check that the site is not muted, and that the connection file is the hub's."
        raise ChirpfixError(f'no anchor heard any speaker. {advice} "chirpfix status" lists the anchors.')
    return heard
