"""Which arrivals the hub believes. The link has checked their size, rate and form; the solver checks their age."""

from chirpfix.link import Received
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.topics import name_in


def objection(received: Received[Arrival], site: Site) -> str | None:
    """The name under which to count it as dropped, or None for a good one."""
    arrival = received.message
    if received.retained:
        return "stale"
    if arrival.anchor != name_in(received.topic):  # the broker vouches for the topic alone
        return "misaddressed"
    if arrival.anchor not in site.anchors:
        return "unknown_anchor"
    if arrival.source not in site.tags and arrival.source not in site.speakers:
        return "unknown_source"
    return None
