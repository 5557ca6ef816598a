"""A site's anchors, speakers, tags and areas."""

import math
from typing import Annotated

from msgspec import Meta

from chirpfix.errors import ChirpfixError
from chirpfix.site.section import Point, Section
from chirpfix.site.services import AnchorServices, SiteServices, SourceServices, TagServices
from chirpfix.site.web import Floor, Web
from chirpfix.site.zones import Zone

DEFAULT_AREA = "main"
HIGHEST_CODE = 511

Code = Annotated[int, Meta(ge=1, le=HIGHEST_CODE)]
Celsius = Annotated[float, Meta(ge=-30, le=55)]
Bounds = tuple[Point, Point]


class Signal(Section, frozen=True, kw_only=True):
    band_hz: tuple[float, float] = (16_500, 20_500)

    def __post_init__(self) -> None:
        low_hz, high_hz = self.band_hz
        if not (low_hz >= 1000 and high_hz <= 23_000 and high_hz - low_hz >= 2000):
            raise ValueError("band_hz must be 2000 Hz wide or more, between 1000 and 23000. Try [16500, 20500]")


class Anchor(AnchorServices, frozen=True, kw_only=True):
    position: Point | None = None
    near: Point | None = None  # a guess, from which the survey takes its axes
    height: float | None = None  # measured, for a survey of anchors that are nearly level
    second_microphone: Point | None = None  # offset of the right channel's microphone
    area: str = DEFAULT_AREA


class Speaker(SourceServices, frozen=True, kw_only=True):
    code: Code
    anchor: str | None = None
    offset: Point | None = None  # from its anchor's microphone, in site axes
    distance: Annotated[float, Meta(ge=0, le=1)] | None = None  # the offset's length, where its direction is unknown
    position: Point | None = None
    area: str | None = None  # of a speaker that stands on its own

    @property
    def gap_m(self) -> float:
        """From its anchor's microphone."""
        return math.hypot(*self.offset) if self.offset else self.distance or 0.0


class Tag(TagServices, frozen=True, kw_only=True):
    code: Code
    height: float | None = None


class Area(Section, frozen=True, kw_only=True):
    bounds: Bounds | None = None
    temperature_c: Celsius | None = None
    floor: str | None = None


class Site(SiteServices, frozen=True, kw_only=True):
    name: str = "site"
    temperature_c: Celsius | None = None
    bounds: Bounds | None = None
    signal: Signal = Signal()
    areas: dict[str, Area] = {}
    anchors: dict[str, Anchor] = {}
    speakers: dict[str, Speaker] = {}
    tags: dict[str, Tag] = {}
    zones: dict[str, Zone] = {}
    floors: dict[str, Floor] = {}
    web: Web = Web()

    def area_names(self) -> list[str]:
        return list(dict.fromkeys(anchor.area for anchor in self.anchors.values()))

    def area(self, name: str) -> Area:
        """That area's settings, with the site's where it has none."""
        own = self.areas.get(name, Area())
        temperature_c = self.temperature_c if own.temperature_c is None else own.temperature_c
        return Area(bounds=own.bounds or self.bounds, temperature_c=temperature_c, floor=own.floor)

    def anchors_in(self, area: str) -> dict[str, Anchor]:
        return {name: anchor for name, anchor in self.anchors.items() if anchor.area == area}

    def speakers_in(self, area: str) -> dict[str, Speaker]:
        return {name: speaker for name, speaker in self.speakers.items() if self.area_of(speaker) == area}

    def area_of(self, speaker: Speaker) -> str:
        if speaker.anchor is not None:
            return self.anchors[speaker.anchor].area
        return speaker.area or next(iter(self.area_names()), DEFAULT_AREA)

    def speaker_position(self, speaker: Speaker) -> Point | None:
        """None until its anchor is surveyed. With no offset, this is the anchor's own position."""
        if speaker.anchor is None:
            return speaker.position
        position, offset = self.anchors[speaker.anchor].position, speaker.offset or (0, 0, 0)
        return position and (position[0] + offset[0], position[1] + offset[1], position[2] + offset[2])

    def source(self, name: str) -> Speaker | Tag:
        sources: dict[str, Speaker | Tag] = {**self.speakers, **self.tags}
        if name not in sources:
            known = ", ".join(list(sources)[:12]) or "none"
            raise ChirpfixError(f'the site has no tag or speaker "{name}". Add it, or use one of: {known}.')
        return sources[name]

    def sources_by_code(self, area: str | None = None) -> dict[int, str]:
        """Who each code is. Where speakers share one, it is the speaker in `area`, or else the first."""
        own = self.speakers_in(area) if area else {}
        named: list[tuple[str, Speaker | Tag]] = [*reversed(self.speakers.items()), *own.items(), *self.tags.items()]
        return {source.code: name for name, source in named}
