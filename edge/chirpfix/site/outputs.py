"""The site file's keys for the history and for Home Assistant. Both hold personal data, so both start off."""

from typing import Annotated

from msgspec import Meta

from chirpfix.site.section import Section


class History(Section, frozen=True, kw_only=True):
    enabled: bool = False
    most_days: Annotated[float, Meta(gt=0, le=3650)] = 7.0
    most_mb: Annotated[float, Meta(ge=1, le=1_000_000)] = 500.0


class HomeAssistant(Section, frozen=True, kw_only=True):
    enabled: bool = False
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+\Z", max_length=64)] = "homeassistant"
    position_every_s: Annotated[float, Meta(ge=1, le=86_400)] = 10.0
