"""The real hub and the anchors' real Bluetooth reporters on real Mosquitto, with a simulated room and airwaves."""

from dataclasses import replace

import msgspec
import pytest

from chirpfix.events import TagEvent
from chirpfix.hub.outputs import add_other_evidence
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.hub.zones import Zones
from chirpfix.live_messages import LiveFix
from chirpfix_tools.demo.radios import SimulatedRadios
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import scenes
from chirpfix_tools.simulator.bluetooth import Airwaves, with_bluetooth
from live import HubRig, collect, mosquitto  # noqa: F401


class RadioRig(HubRig):
    STEP_S = 0.1

    def __init__(self, broker, scene, folder, airwaves):
        super().__init__(broker, scene, folder)
        self._broker, self._radios = broker, SimulatedRadios(airwaves, dict.fromkeys(scene.microphones, self.client))
        self.fixes = collect(self.client, self.topics.tag("+", "fix"), LiveFix)
        self.events = collect(self.client, self.topics.tag("+", "event"), TagEvent)
        self._add_outputs()

    def run(self, seconds, each_step=lambda: None):
        def step():
            self.bluetooth.radio_maps.wait()
            self.magnetic.wait()
            self._radios.step(self.now_s)
            each_step()

        super().run(seconds, each_step=step)

    def restart_hub(self, **tables):
        """The tables change while it is down."""
        site, wall_clock = msgspec.structs.replace(self.hub.site, **tables), self.hub.wall_clock
        self.hub.close()
        self.hub.link.__exit__()
        self.path.write_text(site_text(site))
        self.hub = Hub(
            SiteFile(self.path, site.name), self._broker.link(site.name, clock=lambda: self.now_s), wall_clock
        )
        self._add_outputs()

    def by(self, source):
        return [fix for fix in self.fixes if fix.source == source]

    def _add_outputs(self):
        self.hub.add(Zones(self.hub.link, self.hub.wall_clock))
        self.bluetooth, self.magnetic = add_other_evidence(self.hub)
        self.hub.link.settle()


@pytest.fixture
def radio_rig(mosquitto, tmp_path):  # noqa: F811
    rigs = []

    def make(scene=None, pockets=(), gains_db=None, **tables):
        scene = with_bluetooth(scene or scenes.walk(seconds=60, tags_from_s=2, blocked=0), pockets)
        scene = replace(scene, site=msgspec.structs.replace(scene.site, **tables))
        rigs.append(RadioRig(mosquitto, scene, tmp_path, Airwaves(scene, pockets, gains_db)))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.hub.close()
        assert not [reason for reason in rig.hub.dropped if reason.startswith("error_in")]
