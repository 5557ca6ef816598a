"""The outputs that every hub has, whether it is the service or the demo."""

from chirpfix.hub.service import Hub
from chirpfix.hub.zones import Zones


def add_outputs(hub: Hub) -> Zones:
    """Returns the zones, for an output that shows their events."""
    zones = Zones(hub.link, hub._wall_clock)
    hub.add(zones)
    return zones
