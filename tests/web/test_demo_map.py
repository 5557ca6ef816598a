"""`chirpfix demo` and `chirpfix hub` serve the map."""

import json
import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from live import chirpfix_process, eventually


@pytest.fixture
def demo_on_a_terminal(tmp_path):
    """Its browser is a script that notes the link."""
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}.part && mv {opened}.part {opened}\n')
    browser.chmod(0o700)
    environment = {**os.environ, "BROWSER": str(browser), "TMPDIR": str(tmp_path), "TERM": "dumb"}
    ours, theirs = pty.openpty()
    yield opened, lambda *words: chirpfix_process("demo", *words, stdout=theirs, env=environment)
    os.close(ours)
    os.close(theirs)


def test_the_demo_opens_its_map(demo_on_a_terminal, visit):
    opened, demo = demo_on_a_terminal
    with demo():
        eventually(opened.exists)
        page = visit(opened.read_text())
        expect(page.get_by_role("region", name="Tags")).to_contain_text(re.compile(r"±\d+ cm"))
        expect(page.locator("#banner")).to_be_hidden()


def test_with_json_the_demo_opens_no_browser(demo_on_a_terminal):
    opened, demo = demo_on_a_terminal
    with demo("--json", "--seconds", 1) as running:
        assert running.wait() == 0 and not opened.exists()


def test_the_hub_says_where_its_map_and_token_are(mosquitto, chirpfix, visit, tmp_path):
    chirpfix("init", site_file := tmp_path / "site.toml")
    with chirpfix_process("hub", site_file, "--broker", mosquitto.url, stderr=subprocess.PIPE, text=True) as hub:
        said = next(filter(None, (re.fullmatch(r"the map is at (\S+), .* in (.*)\n", line) for line in hub.stderr)))
        page = visit(f"{said[1]}/#{json.loads((tmp_path / said[2]).read_text())['token']}")
        expect(page.get_by_role("region", name="Anchors")).to_contain_text("north-west")
