"""Mosquitto's configuration, passwords and access rules for one site."""

import base64
import hashlib
from pathlib import PurePath

from chirpfix.connection import Connection, load_connection
from chirpfix_tools.provisioning.folder import Settings, SiteFolder

LOOPBACK = ("localhost", "127.0.0.1")
HOME_ASSISTANT = "home-assistant"  # the one subscriber that may write: its own status, and the mute switch
HASH_ROUNDS = 101  # Mosquitto's own number; the passwords are random, so more would add nothing


def configuration(settings: Settings, files: PurePath) -> str:
    """`files` is the folder with the server's key pair and the two files of `access_files`."""
    local_only = settings.hosts and set(settings.hosts) <= set(LOOPBACK)
    return f"""\
# Written by "chirpfix provision", which overwrites any change.
listener {settings.port}{" 127.0.0.1" if local_only else ""}
certfile {files / "server.crt"}
keyfile {files / "server.key"}
allow_anonymous false
password_file {files / "mosquitto.passwords"}
acl_file {files / "mosquitto.acl"}
set_tcp_nodelay true
max_queued_messages 10000
max_packet_size {8 << 20}
# Debian's settings keep a database, which stops the broker from starting if a power cut damages it.
# Every service sends its retained messages again, so none is needed.
persistence false
# They also log each connection to the card. This goes to the journal instead.
log_dest none
log_dest stderr
"""


def access_files(folder: SiteFolder) -> dict[str, str]:
    """Each user gets rules of its own, since a `pattern` line would let subscribers write too."""
    hub = load_connection(folder.hub_file)
    topics = hub.topics
    rules = [(hub, _rules("readwrite", [topics.everything, *topics.shared_with_home_assistant()]))]
    for name, anchor in folder.anchors().items():
        rules.append((anchor, _rules("write", topics.anchor_writes(name)) + _rules("read", topics.anchor_reads(name))))
    for name, subscriber in folder.subscribers().items():
        own = _rules("read", topics.subscriber_reads())
        if name == HOME_ASSISTANT:
            own += _rules("read", topics.shared_with_home_assistant()) + _rules("write", topics.home_assistant_writes())
        rules.append((subscriber, own))
    for tag, device in folder.devices().items():
        rules.append((device, _rules("write", topics.device_writes(tag))))
    blocks = [f"user {login.user}\n{own}" for login, own in rules]
    passwords = [f"{login.user}:{_hashed(login)}\n" for login, _ in rules]
    return {"mosquitto.acl": "\n".join(blocks), "mosquitto.passwords": "".join(passwords)}


def _rules(access: str, topics: list[str]) -> str:
    return "".join(f"topic {access} {topic}\n" for topic in topics)


def _hashed(login: Connection) -> str:
    """As mosquitto_passwd writes it, but salted by site and user, so that a second run changes nothing."""
    salt = hashlib.sha256(f"{login.ca}{login.user}".encode()).digest()[:12]
    digest = hashlib.pbkdf2_hmac("sha512", (login.password or "").encode(), salt, HASH_ROUNDS)
    return f"$7${HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
