"""The site file's keys for the running services. Signal and solver code reads none of them."""

from chirpfix.site.section import Section


class SiteServices(Section, frozen=True, kw_only=True):
    """Top-level tables."""


class AnchorServices(Section, frozen=True, kw_only=True):
    """Keys of each `[anchors.NAME]`."""


class SourceServices(Section, frozen=True, kw_only=True):
    """Keys of each `[speakers.NAME]` and `[tags.NAME]`."""


class TagServices(SourceServices, frozen=True, kw_only=True):
    """Keys of each `[tags.NAME]`."""
