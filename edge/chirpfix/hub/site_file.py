"""The hub's site file, which may be edited while it runs, and the two things that it remembers beside it."""

import logging
from pathlib import Path

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.site import Site, parse_site
from chirpfix.site.reading import read_site_text

log = logging.getLogger(__name__)


class SiteFile:
    """`site` is always the last good version. A hidden copy keeps that true through a restart."""

    def __init__(self, path: Path, site_name: str) -> None:
        self.path, self._site_name = path, site_name
        self.problem: str | None = None  # why the file as it stands was refused
        self._good_copy, self._mute_mark = (path.with_name(f".{path.name}.{kind}") for kind in ("good", "muted"))
        self._judged = self._seen = file_stamp(path)
        try:
            self.site = self._accept(read_site_text(path))
        except ChirpfixError as error:
            if not self._good_copy.exists():
                raise
            self.site = self._parse(read_site_text(self._good_copy))
            self.problem = str(error)

    def reload(self) -> bool:
        """Whether an edit was accepted or refused. It must last two calls, so a half-saved one is not read."""
        earlier, self._seen = self._seen, file_stamp(self.path)
        if self._seen != earlier or self._seen == self._judged:
            return False
        self._judged = self._seen
        try:
            self.site, self.problem = self._accept(read_site_text(self.path)), None
        except ChirpfixError as error:
            self.problem = str(error)
        return True

    def save(self, text: str) -> None:
        """Replaces the file, or raises ChirpfixError and leaves it. The hub then reloads it like any edit."""
        self._parse(text)
        write_atomically(self.path, text)

    def was_muted(self) -> bool:
        return self._mute_mark.exists()

    def remember_muted(self, muted: bool) -> None:
        try:
            self._mute_mark.touch() if muted else self._mute_mark.unlink(missing_ok=True)
        except OSError as error:
            log.warning("%s: %s. The mute switch will not outlast a restart.", self._mute_mark, error.strerror)

    def _parse(self, text: str) -> Site:
        site = parse_site(text, str(self.path))
        if not site.anchors:
            raise ChirpfixError(f"{self.path}: anchors: there are none. Add an [anchors.NAME] for each.")
        if site.name != self._site_name:
            advice = "Change it back, or provision the site again."
            raise ChirpfixError(f'{self.path}: name: the anchors know this site as "{self._site_name}". {advice}')
        return site

    def _accept(self, text: str) -> Site:
        site = self._parse(text)
        try:
            if not self._good_copy.exists() or self._good_copy.read_bytes() != text.encode():
                write_atomically(self._good_copy, text, 0o600)
        except (ChirpfixError, OSError) as error:
            log.warning("the last good site file will not outlast a restart: %s", error)
        return site


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file is written, replaced or given other permissions. Empty while there is none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
