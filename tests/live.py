"""A real Mosquitto, and the means to run services against it. Import the `mosquitto` fixture into a conftest."""

import getpass
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from chirpfix.connection import Connection
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.link import LARGEST_SITE_BYTES, Link
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import ArrivalStream

PATIENCE_S = 90  # only a failing test waits this long


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, meanwhile=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        meanwhile()
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(*words, **options):
    with subprocess.Popen([str(word) for word in words], **options) as started:
        try:
            yield started
        finally:
            started.kill()


def chirpfix_process(*words, **options):
    return process(sys.executable, "-c", "from chirpfix_tools.cli import main; main()", *words, **options)


def collect(link, topic_filter, kind):
    """A list that fills with the messages whenever the link delivers."""
    messages = []
    link.subscribe(topic_filter, kind, lambda got: messages.append(got.message), largest_bytes=LARGEST_SITE_BYTES)
    link.settle()
    return messages


class Mosquitto(ExitStack):
    def __init__(self, program, configuration, port):
        super().__init__()
        self.url, self._command, self._port = f"mqtt://127.0.0.1:{port}", [program, "-c", configuration], port

    def start(self):
        self._process = self.enter_context(process(*self._command, stderr=subprocess.DEVNULL))
        eventually(lambda: is_listening(self._port))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def connection(self, site):
        return Connection(site=site, broker=self.url)

    def link(self, site, **options):
        link = self.enter_context(Link(self.connection(site), **options))
        link.require_connection()
        return link


@pytest.fixture
def mosquitto(program, tmp_path):
    """Open to all, on loopback."""
    port, configuration = free_port(), tmp_path / "mosquitto.conf"
    lines = [f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"]
    configuration.write_text("\n".join([*lines, ""]))
    with Mosquitto(program("mosquitto"), configuration, port) as broker:
        broker.start()
        yield broker


class HubRig:
    """The real hub on the scene's clock, fed that scene's arrivals, with no sound, through the broker."""

    STEP_S = 0.05

    def __init__(self, mosquitto, scene, folder, unix_start_s=1_800_000_000):
        self.now_s, self.scene, self.path = 0.0, scene, folder / "site.toml"
        self.path.write_text(site_text(scene.site))
        self.client = mosquitto.link(scene.site.name, clock=lambda: self.now_s)
        self.topics = self.client.topics
        link = mosquitto.link(scene.site.name, clock=lambda: self.now_s, online_topic=self.topics.hub("online"))
        self.hub = Hub(SiteFile(self.path, scene.site.name), link, lambda: unix_start_s + self.now_s)
        self._arrivals = ArrivalStream(scene)
        link.settle()

    def run(self, seconds, network=True, hub=True, each_step=lambda: None):
        """With the network down, the arrivals wait, and come in a burst afterwards."""
        for _ in range(round(seconds / self.STEP_S)):
            self.now_s += self.STEP_S
            each_step()
            for arrival, _ in self._arrivals.until(self.now_s) if network else ():
                self.client.publish(self.topics.anchor(arrival.anchor, "arrival"), arrival)
            self.client.settle()
            self.hub.link.settle()
            if hub:
                self.hub.step(wait_s=0)
            self.hub.link.settle()
            self.client.settle()
            self.client.deliver()
