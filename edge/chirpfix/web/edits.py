"""The changes that the page can make to a site file."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from chirpfix.errors import ChirpfixError
from chirpfix.site import DEFAULT_AREA, Site, parse_site
from chirpfix.site.checks import NAME
from chirpfix.site.layout import HIGHEST_CODE
from chirpfix.site.section import Point
from chirpfix.site.services import DEFAULT_LEVEL_DB
from chirpfix.web.toml_tables import Tables

SPEAKER_OFFSET = [0.0, 0.0, -0.06]  # as in the starter site file


class _Edit(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="edit"):
    name: str
    new: bool = False  # so that adding never overwrites, and a page that is out of date brings nothing back

    def check_name(self, kind: str, existing: Iterable[str]) -> None:
        if not NAME.fullmatch(self.name):
            raise ChirpfixError('A name has up to 40 letters, digits, "-", "_" and ".", and no spaces.')
        if self.new and self.name.lower() in map(str.lower, existing):
            raise ChirpfixError(f'The {kind} "{self.name}" exists already. Choose another name.')
        if not self.new and self.name not in existing:
            raise ChirpfixError(f'The site file no longer has the {kind} "{self.name}". Add it again.')


class PutAnchor(_Edit, kw_only=True, tag="anchor"):
    place: Point
    measured: bool  # or else a guess, which only the survey uses
    area: str = DEFAULT_AREA
    speaker: bool = False  # adds one

    def apply(self, site: Site, tables: Tables) -> None:
        self.check_name("anchor", site.anchors)
        place = _millimetres(self.place)
        where = {"position": place} if self.measured else {"near": place, "position": None}
        tables.put("anchors", self.name, {**where, "area": None if self.area == DEFAULT_AREA else self.area})
        if self.speaker:
            name = f"{self.name[:32]}-speaker"
            if name in site.speakers:
                raise ChirpfixError(f'The speaker "{name}" exists already. Choose another name for the anchor.')
            tables.put("speakers", name, {"code": _free_code(site), "anchor": self.name, "offset": SPEAKER_OFFSET})


class PutTag(_Edit, kw_only=True, tag="tag"):
    height: float | None = None
    level_db: float = DEFAULT_LEVEL_DB

    def apply(self, site: Site, tables: Tables) -> None:
        self.check_name("tag", site.tags)
        code = _free_code(site) if self.new else site.tags[self.name].code
        level_db = None if self.level_db == DEFAULT_LEVEL_DB else self.level_db
        tables.put("tags", self.name, {"code": code, "height": self.height, "level_db": level_db})


class PutZone(_Edit, kw_only=True, tag="zone"):
    corners: list[tuple[float, float]]
    label: str | None = None
    floor: str | None = None

    def apply(self, site: Site, tables: Tables) -> None:
        self.check_name("zone", site.zones)
        corners = [_millimetres(corner) for corner in self.corners]
        tables.put("zones", self.name, {"label": self.label or None, "corners": corners, "floor": self.floor})


class PutFloor(_Edit, kw_only=True, tag="floor"):
    areas: list[str]
    label: str | None = None
    image: str | None = None
    width_m: float = 10.0
    corner: tuple[float, float] = (0.0, 0.0)

    def apply(self, site: Site, tables: Tables) -> None:
        self.check_name("floor", site.floors)
        scale = {"width_m": round(self.width_m, 3), "corner": _millimetres(self.corner)}
        tables.put("floors", self.name, {"label": self.label or None, "image": self.image, **scale})
        for area in site.area_names():
            if area in self.areas or site.area(area).floor == self.name:
                tables.put("areas", area, {"floor": self.name if area in self.areas else None})


class Remove(_Edit, kw_only=True, tag="remove"):
    kind: Literal["anchor", "tag", "zone", "floor"]

    def apply(self, site: Site, tables: Tables) -> None:
        if self.new:
            raise ChirpfixError(f"A new {self.kind} cannot be removed. Reload the page.")
        self.check_name(self.kind, getattr(site, f"{self.kind}s"))
        tables.remove(f"{self.kind}s", self.name)
        if self.kind == "anchor":
            for name, speaker in site.speakers.items():
                if speaker.anchor == self.name:
                    tables.remove("speakers", name)
            area = site.anchors[self.name].area
            if area in site.areas and len(site.anchors_in(area)) == 1:
                tables.remove("areas", area)
        if self.kind == "floor":
            if zones := [name for name, zone in site.zones.items() if zone.floor == self.name]:
                raise ChirpfixError(f"This floor has zones: {', '.join(zones)}. Remove them first.")
            for area, settings in site.areas.items():
                if settings.floor == self.name:
                    tables.put("areas", area, {"floor": None})


Edit = PutAnchor | PutTag | PutZone | PutFloor | Remove


def edited(site_text: str, edit: Edit) -> str:
    site, tables = parse_site(site_text), Tables(site_text)
    edit.apply(site, tables)
    return tables.text()


def _free_code(site: Site) -> int:
    """Above those in use while there is room, since a removed tag may still be pinging with its old code."""
    used = set(site.sources_by_code())
    for code in (*range(max(used, default=0) + 1, HIGHEST_CODE + 1), *range(1, HIGHEST_CODE + 1)):
        if code not in used:
            return code
    raise ChirpfixError(f"All {HIGHEST_CODE} codes are in use. Remove a tag, or let speakers in other areas share one.")


def _millimetres(point: Iterable[float]) -> list[float]:
    return [round(value, 3) + 0.0 for value in point]
