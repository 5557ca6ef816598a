"""What the server's handlers share with the hub."""

import threading
from collections.abc import Callable, Container
from typing import Any

from chirpfix.hub.service import Hub
from chirpfix.site import Site, parse_site
from chirpfix.site.checks import mistakes_for_solving
from chirpfix.site.reading import read_site_text
from chirpfix.site.services import DEFAULT_LEVEL_DB
from chirpfix.web.board import Board, Kind
from chirpfix.web.surveying import SurveyRun


class MapState:
    """Of the hub, handlers use only `link.publish`, `silence` and `site_file.save`, which are safe on any thread."""

    def __init__(self, hub: Hub) -> None:
        self.hub, self.board = hub, Board()
        self.site = hub.site
        self.survey: SurveyRun | None = None
        self.folder = hub.site_file.path.parent
        self._editing = threading.Lock()

    def show_site(self, site: Site) -> None:
        self.site = site
        names: dict[Kind, Container[str]] = {"area": site.area_names()}
        names |= {"fix": site.tags, "no_fix": site.tags, "presence": site.tags}
        names |= {"anchor": site.anchors, "online": site.anchors, "channel": site.anchors}
        self.board.keep(lambda entry: entry.kind not in names or entry.name in names[entry.kind])
        self.board.put_if_changed("site", "", _drawn(site))

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Starts from the file as it is now, so that an edit made by hand meanwhile is kept."""
        with self._editing:
            text = change(read_site_text(self.hub.site_file.path))
            site = parse_site(text, "Not saved")
            self.hub.site_file.save(text)
            self.show_site(site)  # the hub takes up to a second to notice


def _drawn(site: Site) -> dict[str, Any]:
    """Names what the page gets, so that a table added to the site file stays on the hub. Lists keep their order."""

    def rows(table: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
        return [{"name": name, **{key: getattr(row, key) for key in keys}} for name, row in table.items()]

    return {
        "name": site.name,
        "default_level_db": DEFAULT_LEVEL_DB,
        "advice": next((f"{key}: {problem}" for key, problem in mistakes_for_solving(site)), None),
        "areas": rows({name: site.area(name) for name in site.area_names()}, "bounds", "floor"),
        "anchors": rows(site.anchors, "position", "near", "area"),
        "speakers": [
            {"name": name, "position": speaker.position, "area": site.area_of(speaker)}
            for name, speaker in site.speakers.items()
            if speaker.position
        ],
        "tags": rows(site.tags, "code", "height", "level_db"),
        "zones": rows(site.zones, "corners", "label", "floor"),
        "floors": rows(site.floors, "label", "image", "width_m", "corner"),
    }
