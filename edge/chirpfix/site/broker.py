"""A broker's address, as users type it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

DEFAULT_BROKER = "mqtt://localhost"
DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    tls: bool

    @classmethod
    def parse(cls, url: str) -> "BrokerAddress":
        """Raises ValueError, which never repeats the URL, since that may hold a password."""
        advice = 'Write the broker as "mqtts://HOST:PORT", or "mqtt://HOST:PORT" for no TLS'
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise ValueError(f"the broker's host or port is malformed. {advice}") from None
        if parts.username is not None:
            raise ValueError("the broker's address holds a user or password. Put those in a connection file")
        if parts.scheme not in DEFAULT_PORTS or not host or parts.path.strip("/"):
            raise ValueError(f"this is not a broker's address. {advice}")
        return cls(host, port or DEFAULT_PORTS[parts.scheme], parts.scheme == "mqtts")

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
