"""The anchors' real Bluetooth reporters, with simulated airwaves in place of their radios."""

from collections.abc import Mapping

from chirpfix.anchor.radio import REPORT_EVERY_S, RadioReporter
from chirpfix.link import Link
from chirpfix.running import Every
from chirpfix_tools.simulator.bluetooth import Airwaves


class SimulatedRadios:
    def __init__(self, airwaves: Airwaves, links: Mapping[str, Link]) -> None:
        """`links` is by anchor."""
        self._airwaves, self._reporting = airwaves, Every(REPORT_EVERY_S)
        self._reporters = {anchor: RadioReporter(anchor, link) for anchor, link in links.items()}

    def step(self, scene_s: float) -> None:
        for anchor, address, rssi_dbm in self._airwaves.until(scene_s):
            self._reporters[anchor].hear(address, {}, rssi_dbm)
        if self._reporting.due(scene_s):
            for reporter in self._reporters.values():
                reporter.report()
