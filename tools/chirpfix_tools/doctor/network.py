"""Checks of the certificates and the broker."""

import ssl
import time
from typing import Any

from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.site import Site
from chirpfix_tools.connecting import connected, shared_site
from chirpfix_tools.doctor.finding import Finding

DAY_S = 86_400
WARN_DAYS = 30


def check_network(connection: Connection) -> tuple[list[Finding], Site | None]:
    """Also returns the site as the hub shares it."""
    site, served = None, None
    try:
        with connected(connection) as link:
            served = link.broker_certificate()
            site = shared_site(link)
    except ChirpfixError as error:
        broker = Finding("broker", "fail", str(error))
    else:
        broker = Finding("broker", "ok", f'{connection.address} has the site "{site.name}".')
        if connection.name not in site.anchors:
            broker = Finding("broker", "fail", f"the hub's site file has no [anchors.{connection.name}]. Add it there.")
    return [check_certificates(connection, served, time.time()), broker], site


def check_certificates(connection: Connection, served: dict[str, Any] | None, unix_time_s: float) -> Finding:
    if not connection.address.tls:
        return Finding("certificates", "warn", 'there is no TLS. "chirpfix provision" sets it up.')
    try:
        authorities = ssl.create_default_context(cadata=connection.ca).get_ca_certs() if connection.ca else []
    except (ssl.SSLError, TypeError):
        return Finding("certificates", "fail", 'the connection file\'s "ca" is damaged. Provision this anchor again.')
    certificates: list[Any] = [*authorities, *([served] if served else [])]
    if not certificates:
        return Finding("certificates", "skipped", "the broker did not show one.")
    if any(unix_time_s < ssl.cert_time_to_seconds(certificate["notBefore"]) for certificate in certificates):
        return Finding("certificates", "fail", 'this machine\'s date is before they begin. Set it with "sudo date -s".')
    days = (min(ssl.cert_time_to_seconds(each["notAfter"]) for each in certificates) - unix_time_s) // DAY_S
    if days >= WARN_DAYS:
        return Finding("certificates", "ok", f"valid for {days:.0f} more days.")
    seen = f"one ends in {days:.0f} days" if days >= 0 else "one has ended"
    return Finding("certificates", "warn" if days >= 0 else "fail", f"{seen}. Check the date here, then renew it.")
