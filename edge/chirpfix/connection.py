"""The connection file: what one machine needs to reach its site. It holds a password; the site file holds none.

On a Pi it is /etc/chirpfix/anchor.toml or hub.toml, readable by root alone. systemd hands the service a private copy.
"""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.site.broker import DEFAULT_BROKER, BrokerAddress
from chirpfix.site.checks import NAME
from chirpfix.site.section import Section
from chirpfix.topics import Topics

ANCHOR_FILE = Path("/etc/chirpfix/anchor.toml")
HUB_FILE = Path("/etc/chirpfix/hub.toml")
HUB_SITE_FILE = Path("/var/lib/chirpfix-hub/site.toml")
I2S_DEVICE = "hw:CARD=sndrpigooglevoi,DEV=0"  # the card that the googlevoicehat-soundcard overlay makes
LARGEST_FILE_BYTES = 1 << 20


class Connection(Section, frozen=True, kw_only=True, omit_defaults=False):
    version: Literal[1] = 1
    site: str
    name: str = "hub"  # an anchor's name in the site file
    broker: str = DEFAULT_BROKER  # mqtts://HOST:PORT, or mqtt:// for no TLS
    user: str | None = None
    password: str | None = None
    ca: str | None = None  # the authority's certificate itself, as PEM; without it, the system's are trusted
    device: str = I2S_DEVICE  # ALSA capture
    playback_device: str | None = None  # where it is not `device`

    def __post_init__(self) -> None:
        if not (NAME.fullmatch(self.site) and NAME.fullmatch(self.name)):
            raise ValueError('a name has up to 40 letters, digits, "-", "_" and "."')
        if not self.address.tls and self.ca:
            raise ValueError('a "ca" is given but the broker has no TLS. Start its address with "mqtts://"')

    def __repr__(self) -> str:
        return f"<{self.name} of {self.site} at {self.broker}>"  # keeps the password out of logs

    @property
    def address(self) -> BrokerAddress:
        return BrokerAddress.parse(self.broker)

    @property
    def topics(self) -> Topics:
        return Topics(self.site)

    def to_toml(self) -> str:
        import tomlkit

        given = {key: value for key, value in msgspec.structs.asdict(self).items() if value is not None}
        return tomlkit.dumps(given)


def load_connection(path: Path) -> Connection:
    try:
        with path.open("rb") as file:
            return msgspec.convert(tomllib.loads(file.read(LARGEST_FILE_BYTES).decode("utf-8-sig")), Connection)
    except PermissionError as error:
        raise ChirpfixError(f"{path}: it holds a password, so only its owner may read it. Use sudo.") from error
    except OSError as error:
        raise ChirpfixError(f'{path}: {error.strerror}. "chirpfix provision" makes connection files.') from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise ChirpfixError(f"{path}: not a valid connection file: {error}. See docs/services.md.") from error
