"""The site file's keys for the live map."""

from chirpfix.site.section import Section


class Web(Section, frozen=True, kw_only=True):
    """`[web]`."""


class Floor(Section, frozen=True, kw_only=True):
    """`[floors.NAME]`."""
