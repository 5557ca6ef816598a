"""NMEA through real pyserial on a pty, read back by real gpsd."""

import json
import math
import os
import pty
import re
import select
import socket
import tty
from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from chirpfix.live_messages import LiveFix, SharedSite
from chirpfix.nmea.sentences import LONGEST_BURST_BYTES, fix_sentences, no_fix_sentences
from chirpfix.nmea.service import NmeaService, SerialPort
from chirpfix.site import Site, Tag
from chirpfix.site.services import Origin
from live import eventually, free_port, is_listening, process

ORIGIN = Origin(latitude=-33.9, longitude=-70.6, altitude_m=520, bearing_deg=90)  # y points east, and x south
MOMENT = datetime(2027, 1, 2, 10, 30, tzinfo=UTC)
FIX = LiveFix(
    tag="robot", t=0, x=3.001, y=4.002, z=1.203, r95_m=0.05, los=[], nlos=[], area="main",
    velocity=(0, 0.5, 0), covariance=((0, 0, 0),) * 3, unix_time_s=0, age_s=0.4,
)  # fmt: skip


def east_north_up(latitude, longitude, altitude_m, origin=ORIGIN):
    """By way of Earth-centred axes, which the product does not use."""

    def centred(latitude, longitude, height):
        (sin, _), (cos, _) = np.sin(angles := np.radians([latitude, longitude])), np.cos(angles)
        radius = 6378137**2 / math.hypot(6378137 * cos, 6356752.314245 * sin)
        flat = (radius + height) * cos * np.exp(1j * angles[1])
        return np.array([flat.real, flat.imag, (radius * (6356752.314245 / 6378137) ** 2 + height) * sin])

    here = np.array([origin.latitude, origin.longitude, origin.altitude_m])
    axes = [centred(*here + step) - centred(*here - step) for step in np.diag([1e-4, 1e-4, 1])[[1, 0, 2]]]
    return [axis @ (centred(latitude, longitude, altitude_m) - centred(*here)) / np.linalg.norm(axis) for axis in axes]


def place_in(burst, origin=ORIGIN):
    fields = burst.decode().split(",")
    angles = [
        (float(text) // 100 + float(text) % 100 / 60) * (-1 if side in "SW" else 1)
        for text, side in (fields[2:4], fields[4:6])
    ]
    return east_north_up(*angles, float(fields[9]), origin)


class Robot:
    """The service on a clock of its own, writing to a pty that can be unplugged."""

    def __init__(self, mosquitto, path):
        self.now_s, self.path = 100.0, path
        self.plug_in()
        self.link = mosquitto.link("lab", clock=lambda: self.now_s)
        self.port = SerialPort(str(path), 115_200)
        mosquitto.callback(self.port.close)
        self.service = NmeaService("robot", self.link, self.port, 10, wall=lambda: MOMENT.timestamp() + self.now_s)
        self.link.publish(self.link.topics.layout, SharedSite.of(Site(origin=ORIGIN, tags={"robot": Tag(code=1)})))

    def plug_in(self):
        self.wire, self._slave = pty.openpty()
        self.path.symlink_to(os.ttyname(self._slave))

    def unplug(self):
        self.path.unlink()
        os.close(self.wire)
        os.close(self._slave)

    def tick(self, fix=None, seconds=0.1):
        if fix:
            self.link.publish(self.link.topics.tag("robot", "fix"), fix)
        self.link.settle()
        self.now_s += seconds + 1e-9
        assert self.service.step()
        burst = b""
        while not self.port.problem and burst.count(b"\r\n") < 3:
            burst += os.read(self.wire, 4096)
        return burst


@pytest.fixture
def robot(mosquitto, tmp_path):
    made = Robot(mosquitto, tmp_path / "serial")
    yield made
    made.unplug()


@pytest.mark.parametrize(
    "origin", [ORIGIN, replace(ORIGIN, latitude=0, longitude=179.99999), replace(ORIGIN, latitude=60)]
)
def test_a_position_survives_to_the_millimetre(origin):
    assert place_in(fix_sentences(FIX, 0, origin, MOMENT), origin) == pytest.approx([4.002, -3.001, 1.203], abs=3e-4)


def test_every_burst_has_what_ardupilots_driver_needs():
    """It wants GGA and RMC together, capital checksums and fields under 15 characters; NMEA allows lines of 82."""
    far = replace(FIX, z=-999.999, velocity=(19, -19, 0), r95_m=30)
    for burst in (
        fix_sentences(FIX, 0, ORIGIN, MOMENT),
        fix_sentences(far, 1, ORIGIN, MOMENT),
        no_fix_sentences(MOMENT),
    ):
        lines = re.findall(rb"\$([^*]*)\*([0-9A-F]{2})\r\n", burst)
        assert [body[:5] for body, _ in lines] == [b"GPGGA", b"GPRMC", b"GPVTG"] and len(burst) <= LONGEST_BURST_BYTES
        for body, checksum in lines:
            assert np.bitwise_xor.reduce(list(body)) == int(checksum, 16)
            assert max(map(len, body.split(b","))) < 15 and len(body) + 6 <= 82


def test_positions_move_on_between_fixes_and_then_turn_into_no_fix(robot):
    assert b",V," in robot.tick()
    east_m = [place_in(robot.tick(fix))[0] for fix in (FIX, None, None)]
    assert east_m == pytest.approx([4.002 + 0.5 * age_s for age_s in (0.5, 0.6, 0.7)], abs=1e-3)
    assert b",V," in robot.tick(seconds=1)


def test_a_fix_that_the_network_held_up_is_no_fix(robot):
    robot.tick(FIX, seconds=5)
    assert b",V," in robot.tick(replace(FIX, t=1))
    assert b",V," not in robot.tick(replace(FIX, t=5))


def test_the_port_comes_back_after_unplugging(robot):
    robot.tick()
    robot.unplug()
    assert robot.tick() == robot.tick() == b"" and "Plug it in" in robot.service.summary
    robot.plug_in()
    assert robot.tick().startswith(b"$GPGGA")


def test_gpsd_reads_the_position_speed_and_course_and_then_no_fix(robot, program):
    (wire, device), port, reports = pty.openpty(), free_port(), []
    tty.setraw(device)
    with process(program("gpsd"), "-N", "-n", "-b", "-S", port, os.ttyname(device)):
        eventually(lambda: is_listening(port))
        with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb", buffering=0) as lines:
            client.sendall(b'?WATCH={"enable":true,"json":true}\n')

            def relay(fresh):
                os.write(wire, robot.tick(replace(FIX, t=robot.now_s) if fresh else None))
                while select.select([client], [], [], 0.05)[0]:
                    reports.append(json.loads(lines.readline()))

            found = eventually(
                lambda: [each for each in reports if each.get("mode") == 3 and "speed" in each], lambda: relay(True)
            )[-1]
            eventually(lambda: reports[-1].get("mode") == 1, lambda: relay(False))
    os.close(wire)
    os.close(device)
    assert east_north_up(found["lat"], found["lon"], found["altMSL"]) == pytest.approx([4.252, -3.001, 1.203], abs=1e-3)
    assert (found["speed"], found["track"]) == pytest.approx((0.5, 90), abs=2e-3)


@pytest.mark.parametrize("source", ["bluetooth", "magnetic"])
def test_an_autopilot_gets_no_fix_in_place_of_a_rough_one(robot, source):
    assert b",V," not in robot.tick(FIX)
    assert b",V," in robot.tick(replace(FIX, t=2, source=source), seconds=2)
