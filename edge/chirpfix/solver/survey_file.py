"""Puts a survey's positions into a site file's text, leaving its comments and layout as they are."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from chirpfix.errors import ChirpfixError
from chirpfix.site import Site, parse_site
from chirpfix.solver.survey import Survey

HINT = "Give four anchors that are not all level a guess, within a metre, as near = [x, y, z]."


def objection(site: Site, area: str, result: Survey) -> str | None:
    """Why these positions would give wrong fixes in this site, with the next step."""
    if result.weakness:
        return result.weakness
    if result.axes == "mirrored?":
        return f"the hints fit the mirror image as well. {HINT}"
    if result.axes == "own" and _relies_on_axes(site, area):
        return f"nothing ties the positions to the axes of the site's offsets, heights and bounds. {HINT}"
    return None


def with_positions(site_text: str, surveys: Mapping[str, Survey]) -> str:
    """`surveys` is by area."""
    site = parse_site(site_text)
    document: Any = tomlkit.parse(site_text)
    for area, result in surveys.items():
        if reason := objection(site, area, result):
            raise ChirpfixError(f"the site file is unchanged, because {reason}")
        for name, found in result.anchors.items():
            document["anchors"][name]["position"] = found.position.round(3).tolist()
    text = tomlkit.dumps(document)
    parse_site(text, "the surveyed site")
    return text


def _relies_on_axes(site: Site, area: str) -> bool:
    speakers, anchors = site.speakers_in(area).values(), site.anchors_in(area).values()
    return bool(
        len(site.area_names()) > 1
        or site.area(area).bounds
        or site.zones
        or any(speaker.position or any(speaker.offset or ()) for speaker in speakers)
        or any(anchor.second_microphone for anchor in anchors)
        or any(tag.height is not None for tag in site.tags.values())
    )
