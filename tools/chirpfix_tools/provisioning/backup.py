"""A copy, in the site's folder, of what exists only on the hub's card, so that a new card can take its place."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from chirpfix.errors import ChirpfixError
from chirpfix.site import Site, parse_site
from chirpfix_tools.output import say
from chirpfix_tools.provisioning.folder import SiteFolder

PLAIN_NAME = re.compile(r"\w[\w .,()+-]*")  # the hub chooses the names, so none may lead out of the folder
ALWAYS_LEARNING, KEPT_SHARE = ".radio.json", 0.9  # it differs at every backup, so is kept only if it has shrunk
LARGEST_SENT_BYTES = 48 << 20  # the installer holds them in memory, on a Pi that may have 512 MB


@dataclass(frozen=True)
class HubBackup:
    folder: SiteFolder

    @property
    def site_file(self) -> Path:
        return self.folder.path / "site-from-hub.toml"

    @property
    def _owners_site_file(self) -> Path:
        """The owner's own, as it was then. It tells which of the two was edited since."""
        return self.folder.path / "site-at-backup.toml"

    @property
    def _files_folder(self) -> Path:
        return self.folder.path / "from-hub"

    def save(self, hubs_site_text: str, owners_site_text: str, files: Mapping[str, bytes | None]) -> None:
        """None is a file that did not fit, whose earlier copy stays."""
        # While the hub's stands still, edits that the owner has not sent must go on counting as the newer.
        if self._renew(self.site_file, "site.toml", hubs_site_text.encode()) or not self._owners_site_file.exists():
            self.folder.write(self._owners_site_file, owners_site_text)
        for name, content in files.items():
            if content is not None and PLAIN_NAME.fullmatch(name):
                self._renew(self._files_folder / name, name, content)
            else:
                say(f"The hub's {name!r} is too large or oddly named, and is not backed up. Copy it yourself.")
        for name, content in self.files().items():
            if name not in files:
                self.set_aside(name, content)
                (self._files_folder / name).unlink()

    def save_sent_site(self, site_text: str) -> None:
        self._renew(self.site_file, "site.toml", site_text.encode())
        self.folder.write(self._owners_site_file, site_text)

    def set_aside(self, name: str, content: bytes) -> Path:
        """Keeps for good what the next backup would lose."""
        kept = self.folder.path / "replaced" / f"{Path(name).stem}-{zlib.crc32(content):08x}{Path(name).suffix}"
        self.folder.write(kept, content)
        return kept

    def files(self) -> dict[str, bytes]:
        found = sorted(self._files_folder.glob("[!.]*"))
        return {file.name: self.folder.read(file) for file in found if file.is_file()}

    def site_text_to_restore(self, owners_site_text: str) -> str:
        """The hub's, with what was surveyed and edited there, unless the owner's has changed since."""
        if not self.site_file.exists() or (hubs := self._text(self.site_file)) == owners_site_text:
            return owners_site_text
        unchanged = self._owners_site_file.exists() and self._text(self._owners_site_file) == owners_site_text
        if unchanged and self._would_start(hubs):
            say(f"The hub gets the site file that it last had, {self.site_file}, which differs from yours.")
            return hubs
        kept = self.set_aside("site.toml", hubs.encode())
        say(f"The hub gets your site file. The one that it last had differs, and is kept as {kept}.")
        return owners_site_text

    def _renew(self, copy: Path, name: str, content: bytes) -> bool:
        """Whether it changed. The earlier copy may be the better one, if the hub is on an old card."""
        earlier = self.folder.read(copy) if copy.exists() else None
        if earlier == content:
            return False
        if earlier and not (name.endswith(ALWAYS_LEARNING) and len(content) > KEPT_SHARE * len(earlier)):
            self.set_aside(name, earlier)
        self.folder.write(copy, content)
        return True

    def _would_start(self, site_text: str) -> bool:
        try:
            return parse_site(site_text, str(self.site_file)).name == self.folder.settings().site
        except ChirpfixError:
            return False

    def _text(self, file: Path) -> str:
        return self.folder.read(file).decode(errors="replace")


def files_named_by(site: Site, site_file: Path) -> dict[str, bytes]:
    """The floors' plans and the magnetic model, where they are beside the owner's site file."""
    names = [floor.image for floor in site.floors.values() if floor.image]
    if any(tag.magnetometer for tag in site.tags.values()):
        names.append(site.magnetic.model)
    found = [file for name in dict.fromkeys(names) if (file := site_file.with_name(name)).is_file()]
    if sum(file.stat().st_size for file in found) > LARGEST_SENT_BYTES:
        raise ChirpfixError(
            f"{site_file}: its plans and magnetic model are over {LARGEST_SENT_BYTES >> 20} MiB. Use smaller pictures."
        )
    try:
        return {file.name: file.read_bytes() for file in found}
    except OSError as error:
        raise ChirpfixError(f"{error.filename}: {error.strerror}. The hub needs it, so check who owns it.") from error
