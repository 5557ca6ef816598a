"""The site file's keys for the running services. Signal and solver code reads none of them."""

import re
from datetime import time
from typing import Annotated

from msgspec import Meta

from chirpfix.site.broker import DEFAULT_BROKER, BrokerAddress
from chirpfix.site.evidence import BluetoothId, Magnetic, refuse_shared_ids
from chirpfix.site.outputs import History, HomeAssistant
from chirpfix.site.section import Section

DEFAULT_LEVEL_DB = -20.0  # a hundredth of the amplifier's power; raise it only where pings go unheard
NO_PIN = 0
SOUND_CARD_PINS = (16, 18, 19, 20, 21)

Pin = Annotated[int, Meta(ge=0, le=27)]


class Quiet(Section, frozen=True, kw_only=True):
    hours: tuple[str, ...] = ()  # such as "22:00-07:00", on the hub's local time

    def __post_init__(self) -> None:
        self._spans()

    def includes(self, moment: time) -> bool:
        return any(start <= moment < end if start < end else not end <= moment < start for start, end in self._spans())

    def _spans(self) -> list[tuple[time, time]]:
        clock = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
        spans = []
        for text in self.hours:
            if not (found := re.fullmatch(rf"\s*{clock}\s*[-\N{{EN DASH}}]\s*{clock}\s*", text)):
                raise ValueError(f'{text!r} is not a span of hours. Write it like "22:00-07:00"')
            start, end = (time(int(found[group]) % 24, int(found[group + 1])) for group in (1, 3))
            spans.append((start, end))
        return spans


class Origin(Section, frozen=True, kw_only=True):
    """Where the site's (0, 0, 0) is on the Earth."""

    latitude: Annotated[float, Meta(ge=-89, le=89)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    altitude_m: Annotated[float, Meta(ge=-1000, le=9000)] = 0.0
    bearing_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0  # of the y axis, clockwise from true north


class SiteServices(Section, frozen=True, kw_only=True):
    """Top-level tables."""

    broker: str = DEFAULT_BROKER  # for commands that are given no connection file
    quiet: Quiet = Quiet()
    origin: Origin | None = None
    history: History = History()
    home_assistant: HomeAssistant = HomeAssistant()
    magnetic: Magnetic = Magnetic()

    def __post_init__(self) -> None:
        BrokerAddress.parse(self.broker)
        tags: dict[str, TagServices] = getattr(self, "tags", {})
        refuse_shared_ids({name: tag.bluetooth for name, tag in tags.items() if tag.bluetooth})


class AnchorServices(Section, frozen=True, kw_only=True):
    """Keys of each `[anchors.NAME]`."""

    led_pin: Pin = 25  # BCM numbers, or NO_PIN; the defaults are those of the board that the overlay was written for
    button_pin: Pin = 23
    bluetooth: bool = True  # whether it scans once a tag needs that

    def __post_init__(self) -> None:
        if {self.led_pin, self.button_pin} & set(SOUND_CARD_PINS) or self.led_pin == self.button_pin != NO_PIN:
            raise ValueError(f"led_pin and button_pin must differ, and leave {SOUND_CARD_PINS} to the sound card")


class SourceServices(Section, frozen=True, kw_only=True):
    """Keys of each `[speakers.NAME]` and `[tags.NAME]`."""

    level_db: Annotated[float, Meta(ge=-60, le=0)] = DEFAULT_LEVEL_DB  # against the amplifier's full scale

    @property
    def gain(self) -> float:
        return 10 ** (self.level_db / 20)


class TagServices(SourceServices, frozen=True, kw_only=True):
    """Keys of each `[tags.NAME]`."""

    lost_after_s: Annotated[float, Meta(ge=1, le=86_400)] = 30.0  # with no fix
    bluetooth: BluetoothId | None = None  # only the hub and the anchors learn it
    magnetometer: bool = False  # whether it may publish samples
