"""JSON Schemas of every MQTT payload, from the types that the services use.

`python -m chirpfix_tools.schemas docs/schemas` writes them.
"""

import re
from pathlib import Path
from typing import Any

import click
import msgspec

from chirpfix import events, evidence_messages, live_messages, messages, site_model
from chirpfix.files import write_atomically
from chirpfix.hub.home_assistant import AnchorHealth, TagState
from chirpfix.site import Site

DIALECT = "https://json-schema.org/draft/2020-12/schema"
PAYLOADS: dict[str, type] = {  # by topic, under chirpfix/<site>/
    "tag/+/fix": live_messages.LiveFix,
    "tag/+/status": live_messages.LiveNoFix,
    "tag/+/event": events.TagEvent,
    "tag/+/presence": events.Presence,
    "tag/+/room": evidence_messages.RoomAnswer,
    "device/+/magnetometer": evidence_messages.MagneticSamples,
    "anchor/+/radio": evidence_messages.RadioReport,
    "command/+/scan": evidence_messages.ScanOrder,
    "anchor/+/arrival": messages.Arrival,
    "anchor/+/online": live_messages.Online,
    "anchor/+/status": live_messages.AnchorStatus,
    "anchor/+/identify": messages.Message,
    "anchor/+/channel": live_messages.ChannelResponse,
    "anchor/+/sound": live_messages.SoundChunk,
    "command/+/ping": messages.PingRequest,
    "command/+/channel": messages.Message,
    "command/+/record": live_messages.RecordRequest,
    "area/+/online": live_messages.Online,
    "area/+/status": messages.AreaStatus,
    "area/+/result": live_messages.AreaResult,
    "hub/online": live_messages.Online,
    "hub/status": live_messages.HubStatus,
    "hub/model": site_model.ModelAnswer,
    "site": live_messages.SharedSite,
    "mute": live_messages.Silence,
    "model": site_model.SiteModel,
    "model/set": site_model.ModelRequest,
    "home-assistant/tag/+": TagState,
    "home-assistant/anchor/+": AnchorHealth,
}


def file_name(payload: type) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"-\1", payload.__name__).lower() + ".json"


def schema(payload: type) -> dict[str, Any]:
    described = payload
    if payload is live_messages.SharedSite:  # the other tables of the site file never leave the hub
        shared = [field for field in msgspec.structs.fields(Site) if field.name in live_messages.SHARED_KEYS]
        site = msgspec.defstruct("Site", [(field.name, field.type, msgspec.UNSET) for field in shared])
        described = msgspec.defstruct("SharedSite", [("site", site)], bases=(messages.Message,), kw_only=True)
    definitions = msgspec.json.schema(described)["$defs"]
    return {"$schema": DIALECT, **definitions.pop(payload.__name__), **({"$defs": definitions} if definitions else {})}


def schema_files() -> dict[str, bytes]:
    return {
        file_name(payload): msgspec.json.format(msgspec.json.encode(schema(payload))) + b"\n"
        for payload in PAYLOADS.values()
    }


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write a JSON Schema for each MQTT payload into FOLDER."""
    for name, content in schema_files().items():
        write_atomically(folder / name, content)


if __name__ == "__main__":
    main()
