"""Named regions of the floor."""

from typing import Annotated

from msgspec import Meta

from chirpfix.site.section import Section


class Zone(Section, frozen=True, kw_only=True):
    corners: Annotated[list[tuple[float, float]], Meta(min_length=3, max_length=64)]
    floor: str | None = None  # without one, it holds on every floor
    label: Annotated[str, Meta(max_length=80)] | None = None  # any text, shown in place of its name
