"""Reports how strongly this anchor hears the site's tags over Bluetooth. Every other device is forgotten here."""

import secrets
from collections import deque
from collections.abc import Callable, Mapping

from chirpfix.ble.identity import TagFinder
from chirpfix.ble.survey import WEAKEST_DBM
from chirpfix.evidence_messages import LARGEST_ORDER_BYTES, MOST_READINGS, RadioReading, RadioReport, ScanOrder
from chirpfix.link import Link, Received

REPORT_EVERY_S = 0.25
MOST_WAITING = 2000  # advertisements between two reports; more than the air can carry


class RadioReporter:
    """Orders come on the link's thread. `hear` and `report` may be called on one other."""

    def __init__(self, anchor: str, link: Link) -> None:
        self.on_order: Callable[[], None] = lambda: None
        self._link, self._topic = link, link.topics.radio(anchor)
        self._order = self._obeyed = ScanOrder(tags={})
        self._finder, self._run = TagFinder({}), secrets.token_hex(4)
        self._heard: deque[tuple[float, str, Mapping[int, bytes], int]] = deque(maxlen=MOST_WAITING)
        topic = link.topics.scan(anchor)
        link.subscribe(topic, ScanOrder, self._on_order, largest_bytes=LARGEST_ORDER_BYTES, most_per_s=20)

    @property
    def wanted(self) -> bool:
        return bool(self._order.tags)

    def hear(self, address: str, manufacturer_data: Mapping[int, bytes], rssi_dbm: int) -> None:
        if WEAKEST_DBM < rssi_dbm < 0:  # bleak gives the weakest value when BlueZ has none
            self._heard.append((self._link.clock(), address, manufacturer_data, rssi_dbm))

    def report(self) -> None:
        """Call it every REPORT_EVERY_S. It says nothing unless a tag was heard."""
        if (order := self._order) is not self._obeyed:
            self._finder, self._obeyed = TagFinder(order.tags), order
        readings = [
            RadioReading(tag, round(t, 3), rssi_dbm)
            for t, address, manufacturer_data, rssi_dbm in self._heard
            if (tag := self._finder.find(address, manufacturer_data))
        ]
        self._heard.clear()
        for first in range(0, len(readings), MOST_READINGS):
            some = readings[first : first + MOST_READINGS]
            self._link.publish(self._topic, RadioReport(run=self._run, sent_t=self._link.clock(), readings=some))

    def _on_order(self, received: Received[ScanOrder]) -> None:
        self._order = received.message
        self.on_order()
