"""The site file's keys for the live map."""

import ipaddress
import math
import re
from typing import Annotated

from msgspec import Meta

from chirpfix.site.section import Section

IMAGE_TYPES = {
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "webp": "image/webp", "svg": "image/svg+xml",
}  # fmt: skip


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


class Web(Section, frozen=True, kw_only=True):
    """`[web]`."""

    enabled: bool = True
    listen: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None  # 0 is any free one
    host: str | None = None  # by which phones reach the hub
    certificate: str | None = None  # PEM files, from the site file's folder; without them, the site's own
    key: str | None = None

    def __post_init__(self) -> None:
        if not _is_address(self.listen):
            raise ValueError('listen takes an address: "127.0.0.1" for this machine alone, "0.0.0.0" for all')
        if self.host is not None and not (_is_address(self.host) or re.fullmatch(r"[A-Za-z0-9.-]{1,253}", self.host)):
            raise ValueError('host takes a bare name or address, with no port. Write it like "hub.lan"')
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together. Give both, or neither for the site's own")

    @property
    def loopback(self) -> bool:
        return ipaddress.ip_address(self.listen).is_loopback

    @property
    def https(self) -> bool:
        return self.certificate is not None or not self.loopback


class Floor(Section, frozen=True, kw_only=True):
    """`[floors.NAME]`."""

    label: Annotated[str, Meta(max_length=80)] | None = None  # any text, shown in place of its name
    image: str | None = None  # a file beside the site file
    width_m: Annotated[float, Meta(ge=0.1, le=10_000)] = 10.0  # of the whole image
    corner: tuple[float, float] = (0.0, 0.0)  # where the image's lower left corner is

    def __post_init__(self) -> None:
        if self.image is not None and (set(self.image) & set("/\\\0") or self.image_type is None):
            raise ValueError("image takes the bare name of a PNG, JPEG, WebP or SVG file. Put it beside the site file")
        if not all(map(math.isfinite, self.corner)):
            raise ValueError("corner takes two numbers, in metres, such as [0.0, 0.0]")

    @property
    def image_type(self) -> str | None:
        return IMAGE_TYPES.get((self.image or "").rpartition(".")[2].lower())
