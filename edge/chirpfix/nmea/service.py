"""Follows one tag, and writes to the port at a steady rate whether or not fixes come."""

import math
import time
from datetime import UTC, datetime

import serial

from chirpfix.link import LARGEST_SITE_BYTES, Clock, Link, Received
from chirpfix.live_messages import LiveFix, Online, SharedSite
from chirpfix.nmea.sentences import fix_sentences, no_fix_sentences
from chirpfix.remote_clock import RemoteClock
from chirpfix.site import Site
from chirpfix.site.checks import nearest

STALE_S = 1.5  # a fix is about 0.4 s old when it comes, so this rides out one missed ping at 2 Hz
WRITE_TIMEOUT_S = 0.05


class SerialPort:
    """Opens on demand, so a port that is unplugged and plugged in again just works."""

    def __init__(self, path: str, baud: int) -> None:
        self.path, self._baud = path, baud
        self.problem: str | None = None
        self._port: serial.Serial | None = None

    def write(self, data: bytes) -> None:
        try:
            if self._port is None:
                self._port = serial.Serial(self.path, self._baud, write_timeout=WRITE_TIMEOUT_S)
            self._port.write(data)
            self.problem = None
        except serial.SerialTimeoutException:
            self.problem = f"{self.path} takes no data. Check the device at its other end."
            self.close()
        except OSError as error:
            self.problem = f'{self.path}: {error.strerror or error}. Plug it in, and check that you are in "dialout".'
            self.close()

    def close(self) -> None:
        if self._port:
            self._port.close()
            self._port = None


class NmeaService:
    def __init__(
        self, tag: str, link: Link, port: SerialPort, rate_hz: float, stale_s: float = STALE_S, wall: Clock = time.time
    ) -> None:
        self.link = link
        self._tag, self._port, self._period_s, self._stale_s, self._wall = tag, port, 1 / rate_hz, stale_s, wall
        self._site: Site | None = None
        self._hub_clock = RemoteClock()
        self._fix: LiveFix | None = None
        self._fix_s = -math.inf  # when the tag was there, on our clock
        self._next_s = link.clock()
        link.subscribe(link.topics.layout, SharedSite, self._on_site, largest_bytes=LARGEST_SITE_BYTES)
        link.subscribe(link.topics.hub("online"), Online, self._on_hub_online)
        link.subscribe(link.topics.tag(tag, "fix"), LiveFix, self._on_fix)

    @property
    def site_problem(self) -> str | None:
        if self._site and self._tag not in self._site.tags:
            return f'the site has no tag "{self._tag}". {nearest(self._tag, self._site.tags)}'
        if self._site and not self._site.origin:
            return "the hub's site file has no [origin]. Add one with latitude, longitude and bearing_deg."
        return None

    @property
    def summary(self) -> str:
        state = "fix" if self.link.clock() - self._fix_s <= self._stale_s else "no fix"
        return f'"{self._tag}": {self._port.problem or self.link.problem or self.site_problem or state}'

    def step(self) -> bool:
        now_s = self.link.deliver(max(0, self._next_s - self.link.clock()))
        if now_s < self._next_s:
            return False
        self._next_s += self._period_s * (1 + (now_s - self._next_s) // self._period_s)  # a stall gives no burst
        moment, age_s = datetime.fromtimestamp(self._wall(), UTC), now_s - self._fix_s
        if self._fix and self._site and self._site.origin and age_s <= self._stale_s:
            self._port.write(fix_sentences(self._fix, age_s, self._site.origin, moment))
        else:
            self._port.write(no_fix_sentences(moment))
        return True

    def _on_site(self, received: Received[SharedSite]) -> None:
        self._site = received.message.site

    def _on_hub_online(self, received: Received[Online]) -> None:
        self._hub_clock = RemoteClock()  # it may have restarted on another clock

    def _on_fix(self, received: Received[LiveFix]) -> None:
        fix = received.message
        # An autopilot would steer by a fix that is metres out, and would believe its velocity of zero.
        if not received.retained and fix.source == "acoustic":
            fix_s = fix.t + self._hub_clock.offset_s(fix.t + fix.age_s, received.at_s)
            if fix_s > self._fix_s:
                self._fix, self._fix_s = fix, fix_s
