"""Which floor an area is on, for the zones and the radio maps."""

from collections.abc import Iterator

from chirpfix.site import Site
from chirpfix.site.checks import Mistake, nearest

UNNAMED = ""


def floors_by_area(site: Site) -> dict[str, str]:
    """Areas that name none are on the first of `[floors]`, where the map shows them, unless an area has claimed it."""
    named = {area: site.area(area).floor for area in site.area_names()}
    first = next(iter(site.floors), UNNAMED)
    otherwise = UNNAMED if first in named.values() else first
    return {area: floor or otherwise for area, floor in named.items()}


def mistakes_of_floors(site: Site) -> Iterator[Mistake]:
    """What keeps a tag from ever entering a zone."""
    floors = floors_by_area(site)
    named = [floor for floor in floors.values() if floor]
    for name, zone in site.zones.items():
        if zone.floor and zone.floor not in named:
            advice = nearest(zone.floor, named) if named else "Remove the key, or give an area that floor."
            yield f"zones.{name}.floor", f"no area is on the floor {zone.floor!r}. {advice}"
    if named and any(zone.floor for zone in site.zones.values()):
        for area in [area for area, floor in floors.items() if not floor]:
            yield f"areas.{area}.floor", "it is missing, so no floor's zones hold there. Give it."
