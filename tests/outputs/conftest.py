"""The real hub with all its outputs, on a real broker."""

from dataclasses import replace

import msgspec
import pytest

from chirpfix.hub.outputs import add_outputs
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.site.zones import Zone
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import Standing, Walk, scenes
from live import HubRig, mosquitto  # noqa: F401

ZONES = {
    "west": Zone(corners=[(0, 0), (4, 0), (4, 6), (0, 6)]),
    "east": Zone(corners=[(4, 0), (8, 0), (8, 6), (4, 6)]),
}


class Rig(HubRig):
    def edit(self, **tables):
        site = msgspec.structs.replace(self.hub.site, **tables)
        self.path.write_text(site_text(site))
        self.run(1.2)
        assert self.hub.site == site

    def restart_hub(self, broker, **tables):
        """The tables change while it is down."""
        site, wall_clock = msgspec.structs.replace(self.hub.site, **tables), self.hub.wall_clock
        self.hub.close()
        self.hub.link.__exit__()
        self.path.write_text(site_text(site))
        link = broker.link(site.name, clock=lambda: self.now_s, online_topic=self.topics.hub("online"))
        self.hub = Hub(SiteFile(self.path, site.name), link, wall_clock)
        add_outputs(self.hub)
        link.settle()

    def wait(self, seconds):
        """Silent time, in one step."""
        self.now_s += seconds
        self.run(0.2)


@pytest.fixture
def rig_with(mosquitto, tmp_path):  # noqa: F811
    """A room whose tag stands at `place`, or else walks between its west and east halves."""
    rigs = []

    def make(seconds=16, place=None, **tables):
        scene = scenes.walk(seconds=seconds, blocked=0, height_known=True)
        z = scene.site.tags["tag-1"].height
        motion = Standing((*place, z)) if place else Walk(((1, 3, z), (7, 3, z), (7, 4, z), (1, 4, z)), 1.0)
        sources = {**scene.sources, "tag-1": replace(scene.sources["tag-1"], motion=motion)}
        site = msgspec.structs.replace(scene.site, **{"zones": ZONES, **tables})
        rigs.append(Rig(mosquitto, replace(scene, site=site, sources=sources), tmp_path))
        add_outputs(rigs[-1].hub)
        rigs[-1].hub.link.settle()
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.hub.close()
