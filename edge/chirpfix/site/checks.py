"""Mistakes that only show between the keys of a site file."""

import math
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import combinations

from chirpfix.site.layout import Site

Mistake = tuple[str, str]  # the key, and what is wrong with its fix

NAME = re.compile(r"\w[\w.-]{0,39}")  # safe in an MQTT topic, a file name and a user name
MOST_ANCHORS_PER_AREA = 32
MOST_AREAS = 500
REACH_M = 15  # of a ping
WIDEST_AREA_M = 60  # the smallest room, typed in centimetres, is 200 wide
FARTHEST_M = 100_000
LONGEST_OFFSET_M = 1.0


def nearest(word: str, choices: Iterable[str]) -> str:
    """Advice for a word that is not among `choices`."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5):
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    return f"Use one of: {', '.join(list(by_lower_case.values())[:20])}." if by_lower_case else "Add it first."


def mistakes(site: Site) -> Iterator[Mistake]:
    """Later checks rely on the earlier ones, so take only the first."""
    for check in (_size, _names, _speakers, _areas, _codes, _lengths):
        yield from check(site)


def mistakes_for_solving(site: Site) -> Iterator[Mistake]:
    """What stops a site from giving any fix at all."""
    placed = [anchor.area for anchor in site.anchors.values() if anchor.position]
    most = max(map(placed.count, set(placed)), default=0)
    flat = any(tag.height is not None for tag in site.tags.values())
    if most >= (3 if flat else 4):
        return
    for name, anchor in site.anchors.items():
        if anchor.position is None:
            yield f"anchors.{name}.position", 'it is missing. Type it, or run "chirpfix survey --write".'
    yield "anchors", f"{most} in one area are too few. A fix needs 4, or 3 and the tag's height. Add anchors."


def _size(site: Site) -> Iterator[Mistake]:
    if len(site.area_names()) > MOST_AREAS:
        yield "anchors", f"they are in over {MOST_AREAS} areas. Split the site, with a hub for each part."


def _names(site: Site) -> Iterator[Mistake]:
    named = [("name", site.name), *((f"anchors.{name}.area", anchor.area) for name, anchor in site.anchors.items())]
    for table in ("areas", "anchors", "speakers", "tags", "zones", "floors"):
        named += [(f"{table}.{name!r}", name) for name in getattr(site, table)]
    for key, name in named:
        if not NAME.fullmatch(name):
            yield key, 'a name has up to 40 letters, digits, "-", "_" and ".", and no spaces. Rename it.'
    for name in site.speakers:
        if name in site.tags:
            yield f"tags.{name}", "a speaker has this name too. Rename one of them."


def _speakers(site: Site) -> Iterator[Mistake]:
    for name, speaker in site.speakers.items():
        key, placed = f"speakers.{name}", speaker.offset is not None or speaker.distance is not None
        if speaker.anchor is None:
            if placed:
                yield key, 'an offset is measured from an anchor. Add anchor = "NAME", or give a position instead.'
        elif speaker.anchor not in site.anchors:
            yield f"{key}.anchor", f"there is no anchor {speaker.anchor!r}. {nearest(speaker.anchor, site.anchors)}"
        elif speaker.position is not None or speaker.area is not None:
            yield key, "a speaker on an anchor takes its position and area from there. Remove them and give an offset."
        elif not placed:
            yield f"{key}.offset", "it is missing. Give metres from the microphone, such as [0.0, 0.0, -0.06]."


def _areas(site: Site) -> Iterator[Mistake]:
    areas = site.area_names()
    used = [(f"areas.{name}", name) for name in site.areas]
    used += [(f"speakers.{name}.area", speaker.area) for name, speaker in site.speakers.items() if speaker.area]
    for key, area in used:
        if area not in areas:
            yield key, f"no anchor is in an area {area!r}. {nearest(area, areas)}"
    for name, speaker in site.speakers.items():
        if len(areas) > 1 and speaker.anchor is None and speaker.area is None:
            yield f"speakers.{name}.area", f"it is missing, and the site has several. {nearest('', areas)}"
    for area in areas:
        if len(site.anchors_in(area)) > MOST_ANCHORS_PER_AREA:
            yield "anchors", f'"{area}" has over {MOST_ANCHORS_PER_AREA}. Split it by giving them area = "NAME".'


def _codes(site: Site) -> Iterator[Mistake]:
    users = [(f"tags.{name}", tag.code, None) for name, tag in site.tags.items()]
    speakers = [(f"speakers.{name}", speaker.code, site.area_of(speaker)) for name, speaker in site.speakers.items()]
    taken: dict[tuple[int, str | None], str] = {}
    for key, code, area in [*users, *speakers]:
        if other := taken.get((code, None)) or taken.get((code, area)):
            codes = site.sources_by_code()
            free = min(set(range(1, len(codes) + 2)) - set(codes))
            yield f"{key}.code", f"{other} has code {code} too. Give each its own, such as {free}."
        taken[code, area] = key


def _lengths(site: Site) -> Iterator[Mistake]:
    in_metres = "Lengths are in metres: divide centimetres by 100."
    offsets = [(f"speakers.{name}.offset", speaker.offset) for name, speaker in site.speakers.items()]
    offsets += [(f"anchors.{name}.second_microphone", a.second_microphone) for name, a in site.anchors.items()]
    for key, offset in offsets:
        if offset and not math.hypot(*offset) <= LONGEST_OFFSET_M:
            yield key, f"it is {math.hypot(*offset):g} m from the microphone. {in_metres}"
    heights = [anchor.position[2] for anchor in site.anchors.values() if anchor.position] or [0]
    for name, tag in site.tags.items():
        if tag.height is not None and not min(heights) - REACH_M <= tag.height <= max(heights) + REACH_M:
            yield f"tags.{name}.height", f"{tag.height:g} m is out of every anchor's reach. {in_metres}"
    for area in site.area_names():
        given = [(f"anchors.{name}.position", anchor.position) for name, anchor in site.anchors_in(area).items()]
        given += [(f"anchors.{name}.near", anchor.near) for name, anchor in site.anchors_in(area).items()]
        given += [(f"speakers.{name}.position", speaker.position) for name, speaker in site.speakers_in(area).items()]
        points = [(key, point) for key, point in given if point]
        for key, point in points:
            if not math.hypot(*point) < FARTHEST_M:
                yield key, "it is no place in a building. Give metres from an origin on the site."
        for (first, a), (key, b) in combinations(points, 2):
            if math.dist(a, b) > WIDEST_AREA_M:
                yield key, f"it is {math.dist(a, b):.0f} m from {first}. {in_metres} If it is right, use areas."
            if a == b and key.startswith("anchors") and key.endswith("position"):
                yield key, f"it is the same as {first}. Give each anchor its own."
        if bounds := site.area(area).bounds:
            key = f"areas.{area}.bounds" if bounds is not site.bounds else "bounds"
            if not all(-FARTHEST_M < low < high < FARTHEST_M for low, high in zip(*bounds, strict=True)):
                yield key, "give the lowest corner, then the highest, such as [[0, 0, 0], [8, 6, 3]]."
            if bounds[1][2] - bounds[0][2] > 2 * WIDEST_AREA_M:
                yield key, f"they are {bounds[1][2] - bounds[0][2]:g} m tall. {in_metres}"
