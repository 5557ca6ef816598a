"""The client, `chirpfix watch`, and the schemas."""

import json
import re
import subprocess
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from paho.mqtt.client import topic_matches_sub

from chirpfix import topics
from chirpfix.client import ChirpfixError, Client, Connection, LiveFix
from chirpfix.site.outputs import HomeAssistant
from chirpfix_tools.schemas import PAYLOADS, file_name, schema_files
from live import chirpfix_process, collect, free_port

DOCS = Path(__file__).parents[2] / "docs"


def test_the_client_gives_typed_fixes_events_and_presence(rig_with, mosquitto, tmp_path):
    rig = rig_with(place=(2, 2))
    (login := tmp_path / "login.toml").write_text(mosquitto.connection("walk").to_toml())
    published = collect(rig.client, rig.topics.tag("+", "fix"), LiveFix)
    with Client.from_file(login) as one, Client.from_file(login) as two, Client.from_file(login, ["other"]) as picky:
        rig.run(7)
        assert one.link.settle() and two.link.settle() and picky.link.settle()
        assert list(one.fixes(0)) == published != []
        assert [event.event for event in two.events(0)] == ["found", "enter"]
        assert not list(picky.updates(0))
    with Client.from_file(login) as late:
        assert late.hub_online and late.presence["tag-1"].zones == ["west"]


def test_the_client_says_when_there_is_no_broker():
    with pytest.raises(ChirpfixError, match="cannot reach"):
        Client(Connection(site="walk", broker=f"mqtt://127.0.0.1:{free_port()}")).__enter__()


def test_watch_prints_events_as_json_lines_and_names_a_mistyped_tag(rig_with, mosquitto, refusal):
    rig, pipes = rig_with(place=(2, 2)), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with chirpfix_process("watch", rig.path, "--broker", mosquitto.url, "--events", **pipes) as watch:
        assert "Watching" in watch.stderr.readline()
        rig.run(7)
        lines = [json.loads(watch.stdout.readline()) for _ in range(2)]
    assert [(line["kind"], line["event"], line["zone"]) for line in lines] == [
        ("event", "found", None),
        ("event", "enter", "west"),
    ]
    assert 'Did you mean "tag-1"' in refusal("watch", rig.path, "--broker", mosquitto.url, "--tag", "Tag1")


def test_the_schemas_in_the_docs_are_those_of_the_code():
    in_docs = {path.name: path.read_bytes() for path in (DOCS / "schemas").glob("*.json")}
    assert in_docs == schema_files(), "run: python -m chirpfix_tools.schemas docs/schemas"


def test_every_topic_has_a_schema_and_a_row_in_the_manual():
    branches = {"anchor/+": topics.AnchorReport, "command/+": topics.AnchorCommand, "area/+": topics.AreaReport}
    branches |= {"tag/+": topics.TagReport, "hub": topics.HubReport}
    assert {f"{branch}/{leaf}" for branch, leaves in branches.items() for leaf in get_args(leaves)} <= set(PAYLOADS)
    rows = (DOCS / "mqtt.md").read_text().splitlines()
    for topic, payload in PAYLOADS.items():
        pattern = re.compile(r"\| `" + topic.replace("+", r"<\w+>") + "`")
        assert any(pattern.match(row) and f"schemas/{file_name(payload)}" in row for row in rows), topic


def test_all_that_a_running_site_publishes_fits_its_schema(rig_with):
    rig, seen = rig_with(home_assistant=HomeAssistant(enabled=True)), {}
    rig.client.subscribe(rig.topics.everything, bytes, lambda got: seen.update({got.topic: json.loads(got.message)}))
    rig.run(7)
    kinds = set()
    for topic, message in seen.items():
        (payload,) = (kind for pattern, kind in PAYLOADS.items() if topic_matches_sub(f"chirpfix/+/{pattern}", topic))
        schema = json.loads((DOCS / "schemas" / file_name(payload)).read_text())
        jsonschema.validate(message, schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid({**message, "version": 2})
        kinds.add(payload)
    assert len(kinds) >= 11
