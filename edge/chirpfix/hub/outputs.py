"""The outputs that every hub has, whether it is the service or the demo."""

from chirpfix.history import history_path
from chirpfix.hub.bluetooth import Bluetooth
from chirpfix.hub.fallback import Fallback
from chirpfix.hub.home_assistant import HomeAssistantBridge
from chirpfix.hub.logbook import Logbook
from chirpfix.hub.magnetic import MagneticRooms
from chirpfix.hub.models import Models
from chirpfix.hub.service import Hub
from chirpfix.hub.zones import Zones


def add_outputs(hub: Hub) -> Zones:
    """Returns the zones, for an output that shows their events."""
    link, site_file = hub.link, hub.site_file.path
    zones, bridge = Zones(link, hub.wall_clock), HomeAssistantBridge(link)
    logbook = Logbook(history_path(site_file), link.clock, hub.wall_clock, hub.dropped)
    zones.on_event.append(logbook.on_event)
    zones.on_presence.append(bridge.on_presence)
    for output in (logbook, zones, bridge, Models(link, site_file)):
        hub.add(output)
    add_other_evidence(hub)
    return zones


def add_other_evidence(hub: Hub) -> tuple[Bluetooth, MagneticRooms]:
    fallback = Fallback(hub)
    sources = Bluetooth(hub, fallback), MagneticRooms(hub, fallback)
    for output in (fallback, *sources):
        hub.add(output)
    return sources
