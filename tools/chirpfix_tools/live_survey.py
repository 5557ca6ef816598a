"""`chirpfix survey` on a running site: sounds its areas over the broker."""

from pathlib import Path

from chirpfix.connection import HUB_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.hub.intake import objection
from chirpfix.hub.sounding import Sounding
from chirpfix.link import Received
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix_tools.connecting import connected, find_connection
from chirpfix_tools.output import progress

TICK_S = 0.02


def sound_out(
    site_file: Path, site: Site, areas: list[str], connection_file: Path | None, broker: str | None, rounds: int
) -> list[tuple[float, Arrival]]:
    """Each arrival, with the time when it was received. Areas take turns, in case they can hear each other."""
    with connected(find_connection(site_file, connection_file, broker, HUB_FILE)) as link:
        soundings = [Sounding(site, area, link, rounds) for area in areas]

        def keep(received: Received[Arrival]) -> None:
            if objection(received, site) is None:
                sounding.hear(received.message, received.at_s)

        link.subscribe(link.topics.anchor("+", "arrival"), Arrival, keep)
        with progress("Surveying", sum(each.turns for each in soundings)) as advance:
            for sounding in soundings:
                while not sounding.finished:
                    advance(sounding.tick(link.deliver(TICK_S)))
    heard = [each for sounding in soundings for each in sounding.received]
    if not heard:
        advice = "Check that the site is not muted, and that the connection file is the hub's."
        raise ChirpfixError(f'no anchor heard any speaker. {advice} "chirpfix status" lists the anchors.')
    return heard
