"""Real bleak, on a private D-Bus, against a stand-in for BlueZ."""

import asyncio
import base64
import subprocess
import sys
import threading
from contextlib import closing
from typing import Annotated

import pytest
from dbus_fast import PropertyAccess
from dbus_fast.aio import MessageBus
from dbus_fast.annotations import DBusBool, DBusDict, DBusInt16, DBusObjectPath, DBusSignature, DBusStr
from dbus_fast.service import ServiceInterface, dbus_method, dbus_property
from dbus_fast.signature import Variant

from chirpfix.anchor import scanner as scanner_module
from chirpfix.anchor.radio import RadioReporter
from chirpfix.anchor.scanner import Scanner
from chirpfix.ble.identity import TagFinder
from chirpfix.errors import ChirpfixError
from chirpfix.evidence_messages import RadioReport, ScanOrder
from chirpfix.site import parse_site
from chirpfix.site.evidence import BluetoothId
from live import PATIENCE_S, collect, eventually, process

# The sample data of the Bluetooth Core Specification, volume 3, part H, appendix D.7.
IRK, PRIVATE_ADDRESS = bytes.fromhex("ec0234a357c8ad05341010a60a397d9b"), "70:81:94:0D:FB:AA"
UUID = "E2C56DB5-DFFB-48D2-B060-D0F5A71096E0"
TAGS = {
    "badge": BluetoothId(address="c3-00-00-1a-2b-3c"),
    "keys": BluetoothId(ibeacon=f"{UUID}:1:515"),
    "phone": BluetoothId(irk=IRK.hex()),
}
BUS = """<busconfig><listen>unix:path={}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
readable = dbus_property(PropertyAccess.READ)


def ibeacon(major, minor):
    return {0x004C: b"\x02\x15" + bytes.fromhex(UUID.replace("-", "")) + bytes([0, major, *divmod(minor, 256), 0xC5])}


class Adapter(ServiceInterface):
    def __init__(self):
        super().__init__("org.bluez.Adapter1")
        self.powered, self.scanning, self.filter = True, False, {}

    @readable
    def Powered(self) -> DBusBool:
        return self.powered

    @readable
    def Roles(self) -> Annotated[list[str], DBusSignature("as")]:
        return ["central"]

    @dbus_method()
    def SetDiscoveryFilter(self, properties: DBusDict) -> None:
        self.filter = {key: variant.value for key, variant in properties.items()}

    @dbus_method()
    def StartDiscovery(self) -> None:
        self.scanning = True

    @dbus_method()
    def StopDiscovery(self) -> None:
        self.scanning = False


class Device(ServiceInterface):
    def __init__(self, address, rssi_dbm, data):
        super().__init__("org.bluez.Device1")
        self.address, self.rssi_dbm, self.data = address, rssi_dbm, data

    @readable
    def Address(self) -> DBusStr:
        return self.address

    @readable
    def Alias(self) -> DBusStr:
        return "Somebody's watch"

    @readable
    def Adapter(self) -> DBusObjectPath:
        return "/org/bluez/hci0"

    @readable
    def RSSI(self) -> DBusInt16:
        return self.rssi_dbm

    @readable
    def ManufacturerData(self) -> Annotated[dict[int, Variant], DBusSignature("a{qv}")]:
        return {company: Variant("ay", data) for company, data in self.data.items()}


class BlueZ:
    def __init__(self, bus_address):
        self.adapter, self._devices, self._loop = Adapter(), {}, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._connect(bus_address), self._loop).result(PATIENCE_S)

    async def _connect(self, bus_address):
        self._bus = await MessageBus(bus_address).connect()
        self._bus.export("/org/bluez/hci0", self.adapter)
        await self._bus.request_name("org.bluez")

    def advertise(self, address, rssi_dbm, data=None):
        """With no `rssi_dbm`, BlueZ withdraws the last one, as it does when a scan ends."""

        def emit():
            if address not in self._devices:
                self._devices[address] = Device(address, rssi_dbm, data or {})
                self._bus.export(f"/org/bluez/hci0/dev_{address.replace(':', '_')}", self._devices[address])
            else:
                self._devices[address].emit_properties_changed(*([{"RSSI": rssi_dbm}] if rssi_dbm else [{}, ["RSSI"]]))

        assert self.adapter.scanning
        self._loop.call_soon_threadsafe(emit)

    def power(self, on):
        self.adapter.powered, self.adapter.scanning = on, False
        self._loop.call_soon_threadsafe(self.adapter.emit_properties_changed, {"Powered": on})

    def close(self):
        self._loop.call_soon_threadsafe(self._bus.disconnect)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def bus(program, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bus")  # short enough for a socket's name
    (folder / "conf").write_text(BUS.format(folder / "socket"))
    words = program("dbus-daemon"), "--config-file", folder / "conf", "--nofork", "--print-address"
    with process(*words, stdout=subprocess.PIPE, text=True) as daemon:
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address := daemon.stdout.readline().strip())
        yield address


@pytest.fixture
def bluez(bus):
    with closing(BlueZ(bus)) as stand_in:
        yield stand_in


class Anchor:
    def __init__(self, link):
        self.link, self.scanner = link, Scanner(RadioReporter("door", link))
        self.reports = collect(link, link.topics.radio("door"), RadioReport)

    def order(self, tags):
        self.link.publish(self.link.topics.scan("door"), ScanOrder(tags=tags))

    def until(self, condition):
        return eventually(condition, lambda: self.link.deliver(0.02))

    @property
    def heard(self):
        return [(reading.tag, reading.rssi_dbm) for report in self.reports for reading in report.readings]


@pytest.fixture
def anchor(bus, mosquitto, monkeypatch):
    monkeypatch.setattr(scanner_module, "RETRY_S", 0.1)
    made = Anchor(mosquitto.link("lab"))
    with closing(made.scanner):
        yield made


def test_an_anchor_scans_only_while_ordered_and_reports_only_the_sites_tags(bluez, anchor):
    sent = collect(anchor.link, f"{anchor.link.topics.root}/anchor/#", bytes)
    assert not bluez.adapter.scanning
    anchor.order(TAGS)
    anchor.until(lambda: bluez.adapter.scanning)
    assert bluez.adapter.filter == {"Transport": "le", "DuplicateData": True}
    bluez.advertise("C3:00:00:1A:2B:3C", -51)
    bluez.advertise("D1:11:11:11:11:11", -52, ibeacon(1, 515))
    bluez.advertise("D2:22:22:22:22:22", -53, ibeacon(1, 516))
    bluez.advertise("70:81:94:0D:FB:AB", -54)
    bluez.advertise("C3:00:00:1A:2B:3C", -55)
    bluez.advertise("C3:00:00:1A:2B:3C", None)
    bluez.advertise(PRIVATE_ADDRESS, -56)
    anchor.until(lambda: ("phone", -56) in anchor.heard)
    assert sorted(anchor.heard) == [("badge", -55), ("badge", -51), ("keys", -52), ("phone", -56)]
    anchor.order({})
    anchor.until(lambda: not bluez.adapter.scanning)
    assert sent and not [text for text in sent if b"22:22" in text or b"2B:3C" in text or b"watch" in text]


def test_the_anchors_own_process_scans_and_reports(bluez, mosquitto, tmp_path):
    (login := tmp_path / "anchor.toml").write_text(
        f'site = "lab"\nname = "door"\nbroker = "{mosquitto.url}"\ndevice = "absent"'
    )
    link = mosquitto.link("lab")
    reports = collect(link, link.topics.radio("door"), RadioReport)
    link.publish(link.topics.scan("door"), ScanOrder(tags=TAGS), retain=True)
    with process(sys.executable, "-m", "chirpfix.anchor", login, stderr=subprocess.DEVNULL) as running:
        eventually(lambda: bluez.adapter.scanning)
        bluez.advertise(PRIVATE_ADDRESS, -60)
        assert eventually(lambda: reports, lambda: link.deliver(0.02))[0].readings[0].tag == "phone"
        running.terminate()
        assert running.wait(PATIENCE_S) == 0 and not bluez.adapter.scanning


def test_a_radio_that_is_switched_off_is_reported_and_then_taken_up_again(bluez, anchor, monkeypatch):
    monkeypatch.setattr(scanner_module, "DEAF_AFTER_S", 0.5)
    anchor.order(TAGS)
    anchor.until(lambda: bluez.adapter.scanning)
    bluez.power(on=False)
    problem = anchor.until(anchor.scanner.problem)
    assert "No powered Bluetooth adapters" in problem and "rfkill unblock" in problem
    bluez.power(on=True)
    anchor.until(lambda: bluez.adapter.scanning and not anchor.scanner.problem())


def test_a_machine_with_no_bluez_says_so_only_while_a_tag_needs_it(anchor):
    anchor.order(TAGS)
    assert "org.bluez" in anchor.until(anchor.scanner.problem)
    anchor.order({})
    anchor.until(lambda: not anchor.scanner.problem())


def test_an_anchor_with_no_bluetooth_tag_loads_nothing_for_it():
    script = "import sys, chirpfix.anchor.__main__; print({'bleak', 'asyncio', 'cryptography'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("key", [IRK.hex().upper(), IRK[::-1].hex(":"), base64.b64encode(IRK[::-1]).decode()])
def test_a_key_is_taken_as_each_tool_prints_it(key):
    assert TagFinder({"phone": BluetoothId(irk=key)}).find(PRIVATE_ADDRESS, {}) == "phone"


@pytest.mark.parametrize(
    ("identity", "complaint"),
    [
        ('{ address = "C3:00:00" }', "tags.b.bluetooth: an address is six bytes"),
        (f'{{ ibeacon = "{UUID}:1:70000" }}', "65535"),
        ('{ irk = "5ec4e7" }', "16 bytes"),
        ("{}", "exactly one"),
        ('{ adress = "C3:00:00:1A:2B:3D" }', 'Did you mean "address"'),
        ('{ address = "c300001a2b3c" }', '"a" and "b" have the same'),
    ],
)
def test_a_wrong_identity_is_named_and_no_key_is_repeated(identity, complaint):
    text = f'[tags.a]\ncode = 1\nbluetooth.address = "C3:00:00:1A:2B:3C"\n[tags.b]\ncode = 2\nbluetooth = {identity}'
    with pytest.raises(ChirpfixError, match=complaint) as refused:
        parse_site(text)
    assert "5ec4e7" not in str(refused.value)
