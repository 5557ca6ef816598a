"""Every topic that a service subscribes to, over real Mosquitto, and every route of the web server."""

import dataclasses
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chirpfix.hub.area_service import AreaService
from chirpfix.hub.outputs import add_outputs
from chirpfix.link import Link
from chirpfix.site import load_site
from chirpfix.site.outputs import History, HomeAssistant
from chirpfix.site.web import Web
from chirpfix.web.edits import Edit
from chirpfix.web.map_api import _Named
from chirpfix.web.output import LiveMap
from chirpfix_tools.demo.simulated_site import SimulatedSite
from chirpfix_tools.simulator import scenes
from fuzzing import EFFORTS, NAMES, payloads
from live import HubRig

pytestmark = pytest.mark.parametrize("examples", EFFORTS)
LENIENT = {"suppress_health_check": list(HealthCheck), "phases": ["generate"]}  # a service's state cannot be replayed


def office():
    scene = scenes.walk(seconds=60, blocked=0, tags_from_s=0)
    tables = {"web": Web(port=0), "history": History(enabled=True), "home_assistant": HomeAssistant(enabled=True)}
    return dataclasses.replace(scene, site=replace(scene.site, **tables))


@pytest.fixture
def kinds(monkeypatch):
    """By link: the type of each subscription made from now on."""
    found, subscribe = {}, Link.subscribe

    def note(link, topic_filter, kind, handler, **limits):
        found.setdefault(link, []).append((topic_filter, kind))
        subscribe(link, topic_filter, kind, handler, **limits)

    monkeypatch.setattr(Link, "subscribe", note)
    return found


def messages(subscriptions):
    names = st.sampled_from(["a1", "tag-1", "main", "nobody"])
    return st.one_of(
        st.tuples(names.map(lambda name, wanted=wanted: wanted.replace("+", name)), payloads(kind), st.booleans())
        for wanted, kind in subscriptions
    )


def bombard(sender, link, subscriptions, step, examples):
    @settings(max_examples=examples, **LENIENT)
    @given(st.lists(messages(subscriptions), min_size=4, max_size=4))
    def check(batch):
        for topic, payload, retain in batch:
            sender.publish(topic, payload, retain=retain)
        sender.settle()
        link.settle()
        step()

    check()
    assert link.drops()["malformed"]


def open_map(mosquitto, hub):
    hub.add(live_map := LiveMap(hub, add_outputs(hub)))
    mosquitto.callback(hub.close)
    return live_map


def test_no_message_makes_the_hub_or_an_output_fail(kinds, mosquitto, tmp_path, examples):
    rig = HubRig(mosquitto, office(), tmp_path)
    open_map(mosquitto, rig.hub)
    bombard(rig.client, rig.hub.link, kinds[rig.hub.link], lambda: rig.run(0.05), examples)
    assert not [reason for reason in rig.hub.drops() if reason.startswith("error")]


def test_no_message_makes_an_areas_process_fail(kinds, mosquitto, tmp_path, examples):
    rig = HubRig(mosquitto, office(), tmp_path)
    area = AreaService("main", mosquitto.link("walk"))
    area.link.settle()
    area.step()
    bombard(rig.client, area.link, kinds[area.link][:3], area.step, examples)
    assert "error_in_solver" not in area._solving.drops()


def test_no_message_makes_an_anchor_fail(kinds, mosquitto, tmp_path, examples):
    site = mosquitto.enter_context(SimulatedSite(office(), mosquitto.connection("walk"), tmp_path))
    site.start()
    anchor = site.anchors["a1"]

    def step():
        site.now_s += 0.02
        anchor.step()

    step()
    bombard(site.subscriber, anchor.link, kinds[anchor.link], step, examples)


def test_no_request_makes_the_web_server_fail_or_spoils_the_site_file(mosquitto, tmp_path, examples):
    rig = HubRig(mosquitto, office(), tmp_path)
    link = urlsplit(open_map(mosquitto, rig.hub).server.link)
    posts = {"channel": _Named, "phone-link": _Named, "survey": _Named, "mute": bool, "image": bytes}
    words = st.sampled_from([*NAMES, "-1", "48000", "1e9", "9" * 5000])
    queries = st.dictionaries(st.sampled_from(["floor", "rate", "run"]), words).map(urlencode)
    requests = st.one_of(
        *(st.tuples(st.just("POST"), st.just(f"/api/{path}"), payloads(kind)) for path, kind in posts.items()),
        st.tuples(st.just("POST"), st.just("/api/edit"), payloads(Edit)),
        st.tuples(st.just("POST"), st.just("/api/edit"), payloads(Edit)),
        st.tuples(st.just("POST"), st.just("/api/survey/save"), st.none()),
        *(st.tuples(st.just("GET"), queries.map(f"/api/{path}?".__add__), st.none()) for path in ("image", "changes")),
        st.tuples(st.just("GET"), queries.map("/api/phone/ping?".__add__), st.none()),
    )

    def ask(method, path, body, secret):
        with closing(HTTPConnection(link.hostname, link.port)) as server:
            server.request(method, path, body, {"Authorization": f"Bearer {secret}".encode()})
            response = server.getresponse()
            return response.status, response.read()

    phone_key = ask("POST", "/api/phone-link", b'{"name":"tag-1"}', link.fragment)[1].decode().split("#")[1][:-2]

    @settings(max_examples=examples, **LENIENT)
    @given(requests, st.sampled_from([None] * 6 + ["", "é"]))
    def check(request, wrong_secret):
        secret = phone_key if request[1].startswith("/api/phone/") else link.fragment
        status, _ = ask(*request, secret if wrong_secret is None else wrong_secret)
        assert status < 500 and (wrong_secret is None or status >= 400)
        rig.run(0.05)
        assert load_site(rig.path).anchors

    check()
    assert not [reason for reason in rig.hub.drops() if reason.startswith("error")]
