"""`chirpfix status`."""

import sys
from pathlib import Path
from typing import Any, TypeVar

import click
from msgspec.structs import asdict

from chirpfix.connection import HUB_FILE
from chirpfix.link import Link, Received
from chirpfix.live_messages import AnchorStatus, HubStatus, Online, Silence
from chirpfix.messages import AnchorClock, AreaStatus
from chirpfix.topics import name_in
from chirpfix_tools.connecting import connected, connection_options, find_connection, shared_site
from chirpfix_tools.output import print_rows, say

T = TypeVar("T")

HEADINGS = {
    "anchor": "anchor", "state": "state", "software": "version", "level_dbfs": "level", "noise_dbfs": "noise",
    "rate_ppm": "ppm", "lock": "lock", "overruns": "overruns", "temperature_c": "CPU C", "undervoltage": "low V",
}  # fmt: skip


@click.command()
@connection_options
def command(site_file: Path | None, connection_file: Path | None, broker: str | None) -> None:
    """List every anchor and its health. Level and noise are in dBFS, inside the band."""
    with connected(find_connection(site_file, connection_file, broker, HUB_FILE)) as link:
        topics = link.topics
        online = _retained(link, topics.anchor("+", "online"), Online)
        hub_online = _retained(link, topics.hub("online"), Online)
        anchors = _retained(link, topics.anchor("+", "status"), AnchorStatus)
        areas = _retained(link, topics.area("+", "status"), AreaStatus)
        hubs, silences = _retained(link, topics.hub("status"), HubStatus), _retained(link, topics.mute, Silence)
        site = shared_site(link)

    hub_is_up = any(hub.online for hub in hub_online.values())
    current = [area for area in areas.values() if hub_is_up and area.area in site.area_names()]
    clocks = {name: clock for area in current for name, clock in area.clocks.items()}
    up = {name_in(topic) for topic, message in online.items() if message.online}
    rows = [
        _row(name, name in up, anchors.get(topics.anchor(name, "status")), clocks.get(name))
        for name in dict.fromkeys([*site.anchors, *sorted(up)])
    ]
    print_rows(map(_for_a_table, rows) if sys.stdout.isatty() else rows)

    for row in rows:
        if row["problem"]:
            say(f'anchor "{row["anchor"]}": {"".join(filter(str.isprintable, row["problem"]))}')
        if row["pressed"]:
            say(f'anchor "{row["anchor"]}": its button was just pressed.')
    if not hub_is_up:
        say('The hub is offline, so there are no fixes. On its Pi, see "systemctl status chirpfix-hub".')
    for hub in hubs.values():
        if hub.problem:
            say(f"The hub refused an edit and keeps the last good site file: {hub.problem}")
        if hub.dropped:
            say("The hub has dropped: " + ", ".join(f"{count} {reason}" for reason, count in hub.dropped.items()))
    for silence in silences.values():
        if silence.muted or silence.quiet_hours:
            say(f"The speakers are silent ({'muted' if silence.muted else 'quiet hours'}), so the clocks cannot lock.")
        elif any(row["lock"] == "locking" for row in rows):
            say('"locking" is normal while no tag pings in that area, since its speakers then rest.')


def _retained(link: Link, topic_filter: str, kind: type[T]) -> dict[str, T]:
    """Fills, by topic, at the next delivery."""
    found: dict[str, T] = {}

    def keep(received: Received[T]) -> None:
        found[received.topic] = received.message

    link.subscribe(topic_filter, kind, keep)
    return found


def _row(name: str, online: bool, status: AnchorStatus | None, clock: AnchorClock | None) -> dict[str, Any]:
    """An offline anchor keeps its last figures, which may say why it went."""
    health = asdict(status) if status else dict.fromkeys(AnchorStatus.__struct_fields__)
    del health["version"]
    if not online:
        health |= {"state": "offline" if status else "never_seen", "pressed": False}
    lock = {"lock": clock.state, "rate_ppm": clock.rate_ppm} if clock and online else {"lock": None, "rate_ppm": None}
    return {"anchor": name, "online": online, **health, **lock}


def _for_a_table(row: dict[str, Any]) -> dict[str, Any]:
    return {title: round(row[key]) if isinstance(row[key], float) else row[key] for key, title in HEADINGS.items()}
