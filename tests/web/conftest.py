"""The real hub with its map, on real Mosquitto, and Chromium to look at it."""

import json
import ssl
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from chirpfix.hub.outputs import add_outputs
from chirpfix.site import load_site
from chirpfix.site.web import Web
from chirpfix.web.output import LiveMap
from chirpfix_tools.demo.simulated_site import SimulatedSite
from chirpfix_tools.simulator import scenes
from live import PATIENCE_S, HubRig, eventually, mosquitto  # noqa: F401

expect.set_options(timeout=PATIENCE_S * 1000)


class Served:
    """A hub and its map. The scene moves only in `run` and `until`."""

    def __init__(self, rig, run):
        self.rig, self.run, self.hub, self.path = rig, run, rig.hub, rig.hub.site_file.path
        self.trusted = None
        self.open_map()

    def open_map(self):
        self.map = LiveMap(self.hub, add_outputs(self.hub))
        self.hub.add(self.map)

    @property
    def origin(self):
        return self.map.server.link.partition("/#")[0]

    @property
    def token(self):
        return self.map.server.link.partition("#")[2]

    @property
    def saved(self):
        return load_site(self.path)

    def until(self, condition):
        return eventually(condition, lambda: self.run(0.2))

    def ask(self, path, body=None, secret=True, method=None, **headers):
        """The status, and the answer as JSON or bytes."""
        if secret:
            headers["Authorization"] = f"Bearer {self.token if secret is True else secret}"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=self.trusted)))
        try:
            response = opener.open(Request(self.origin + path, data, headers, method=method), timeout=PATIENCE_S)
        except HTTPError as refusal:
            response = refusal
        with response:
            self.headers, content = response.headers, response.read()
        return response.status, json.loads(content) if "json" in self.headers.get("Content-Type", "") else content

    def phone_key(self, tag, renew=False):
        return self.ask("/api/phone-link", {"name": tag, "renew": renew})[1]["path"].partition("#")[2]


@pytest.fixture
def serve(mosquitto, tmp_path):  # noqa: F811
    """With `sound`, real anchor services hear the scene. Other keywords replace tables of the site."""

    def start(scene=None, sound=False, **tables):
        scene = scene or scenes.walk(seconds=60, blocked=0, tags_from_s=2)
        scene = replace(scene, site=msgspec.structs.replace(scene.site, **{"web": Web(port=0), **tables}))
        if not sound:
            rig = HubRig(mosquitto, scene, tmp_path)
            mosquitto.callback(rig.hub.close)
            return Served(rig, rig.run)
        site = SimulatedSite(scene.on_request(), mosquitto.connection(scene.site.name), tmp_path, lockstep=True)
        mosquitto.enter_context(site).start()
        return Served(site, lambda seconds: [site.step() for _ in range(round(seconds / 0.04))])

    return start


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules must not meet
def chromium(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(chromium):
    """Opens a page. A script error, or a request to any other address, fails the test."""
    contexts, faults = [], []

    def open_page(url, script=None, **options):
        contexts.append(context := chromium.new_context(**{"viewport": {"width": 1200, "height": 800}, **options}))
        context.set_default_timeout(PATIENCE_S * 1000)
        page, own = context.new_page(), ("/".join(url.split("/")[:3]), "blob:", "data:")
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        if script:
            page.add_init_script(script)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
