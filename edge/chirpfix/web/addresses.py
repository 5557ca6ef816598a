"""Where the map listens, with which certificate, and how others reach it."""

import errno
import ipaddress
import os
import socket
import ssl
from pathlib import Path

from aiohttp import web
from yarl import URL

from chirpfix.errors import ChirpfixError
from chirpfix.site.web import Web

USUAL_PORT = 8737


def open_socket(settings: Web) -> socket.socket:
    """With no port in the site file, a second hub on one machine takes any free port."""
    family = socket.AF_INET6 if ":" in settings.listen else socket.AF_INET
    port = USUAL_PORT if settings.port is None else settings.port
    try:
        try:
            return socket.create_server((settings.listen, port), family=family)
        except OSError as error:
            if settings.port is not None or error.errno != errno.EADDRINUSE:
                raise
            return socket.create_server((settings.listen, 0), family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ChirpfixError(f"cannot listen on {settings.listen} port {port} ({cause}). Change [web].") from error


def tls_context(settings: Web, site_path: Path) -> ssl.SSLContext | None:
    if not settings.https:
        return None
    if settings.certificate and settings.key:
        certificate, key = site_path.parent / settings.certificate, site_path.parent / settings.key
    else:  # from systemd on a Pi, or else from the folder that `chirpfix provision` makes
        folder = Path(os.environ.get("CREDENTIALS_DIRECTORY") or site_path.with_name(f"{site_path.stem}-secrets"))
        certificate, key = folder / "server.crt", folder / "server.key"
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # never prompts
    except (OSError, ValueError) as error:
        raise ChirpfixError(
            f"HTTPS needs a certificate, and {certificate} with {key} will not load ({error}). "
            'Run "chirpfix provision", or give [web] a certificate and an unencrypted key, in PEM form.'
        ) from error
    return context


def origin(settings: Web, port: int) -> str:
    """For a browser on any machine that can reach the map."""
    everywhere = ipaddress.ip_address(settings.listen).is_unspecified
    host = settings.host or (f"{socket.gethostname().partition('.')[0]}.local" if everywhere else settings.listen)
    return str(URL.build(scheme="https" if settings.https else "http", host=host, port=port))


def phone_origin(settings: Web, request: web.Request) -> str | None:
    """An address that the map's viewer used is known to work, unless it is their own machine's. None if none can."""
    if not settings.host and not _is_own(request.url.host or ""):
        return str(request.url.origin().with_scheme("https"))
    return None if settings.loopback else origin(settings, request.get_extra_info("sockname")[1])


def _is_own(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
