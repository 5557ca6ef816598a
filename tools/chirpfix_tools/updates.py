"""Prints fixes and events as they come: a line for people on a terminal, and JSON lines in a pipe."""

import sys
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import asdict

from chirpfix.client import Update
from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.evidence_messages import RoomAnswer
from chirpfix.live_messages import LiveFix, LiveNoFix
from chirpfix.site import Site
from chirpfix.site.checks import nearest
from chirpfix_tools.output import print_json

KINDS = {LiveFix: "fix", LiveNoFix: "no_fix", TagEvent: "event", RoomAnswer: "room"}


def print_update(update: Update) -> None:
    if sys.stdout.isatty():
        line = f"{datetime.fromtimestamp(update.unix_time_s):%b %d %H:%M:%S}  {update.tag:12}  {describe(update)}"
        print("".join(filter(str.isprintable, line)), flush=True)
    else:
        print_json({"kind": KINDS[type(update)], **asdict(update)})


def describe(update: Update) -> str:
    if isinstance(update, RoomAnswer):
        return f"in {update.room or 'an unknown room'}, by the magnetic field"
    if isinstance(update, LiveFix) and update.source != "acoustic":
        return f"{update.x:5.1f}   {update.y:5.1f}          m  within {update.r95_m:3.1f} m  {update.source}"
    if isinstance(update, LiveFix):
        blocked = f"  blocked: {' '.join(update.nlos)}" if update.nlos else ""
        return f"{update.x:7.3f} {update.y:7.3f} {update.z:6.3f} m  within {update.r95_m * 100:3.0f} cm{blocked}"
    if isinstance(update, LiveNoFix):
        return f"no fix. {update.detail}"
    return {"enter": f"entered {update.zone}", "leave": f"left {update.zone}"}.get(update.event, update.event)


def check_tags(tags: Iterable[str], site: Site) -> None:
    for tag in tags:
        if tag not in site.tags:
            raise ChirpfixError(f"the site has no tag {tag!r}. {nearest(tag, site.tags)}")
