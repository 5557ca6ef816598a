"""The site file: what it holds, and how it is read and checked."""

from chirpfix.site.layout import DEFAULT_AREA, Anchor, Area, Signal, Site, Speaker, Tag
from chirpfix.site.reading import load_site, parse_site

__all__ = ["DEFAULT_AREA", "Anchor", "Area", "Signal", "Site", "Speaker", "Tag", "load_site", "parse_site"]
