"""What is said over MQTT about Bluetooth and the magnetic field."""

from typing import Annotated

from msgspec import Meta, Struct

from chirpfix.messages import Message, Name, Probability
from chirpfix.site.evidence import BluetoothId

LARGEST_ORDER_BYTES = 256 << 10  # every tag that a site can have
MOST_READINGS = 200  # in one report, which keeps it under the link's limit on size
MOST_SAMPLES = 500  # a second of the fastest phones
LARGEST_SAMPLES_BYTES = 64 << 10

Seconds = Annotated[float, Meta(ge=-1e10, le=1e10)]


class ScanOrder(Message, frozen=True, kw_only=True):
    """The tags that an anchor is to report. With none, it does not scan."""

    tags: dict[Name, BluetoothId]


class RadioReading(Struct, frozen=True, array_like=True):
    """One advertisement."""

    tag: Name
    t: Seconds
    rssi_dbm: Annotated[int, Meta(ge=-127, le=-1)]


class RadioReport(Message, frozen=True, kw_only=True):
    """What one anchor heard of the site's tags. Times are on that anchor's steady clock."""

    run: Name  # changes when that clock may have
    sent_t: Seconds
    readings: Annotated[list[RadioReading], Meta(max_length=MOST_READINGS)]


class MagneticSamples(Message, frozen=True, kw_only=True):
    """Rows of t in seconds on the device's own clock, and x, y and z in microtesla on its own axes."""

    samples: Annotated[list[tuple[Seconds, float, float, float]], Meta(max_length=MOST_SAMPLES)]


class RoomAnswer(Message, frozen=True, kw_only=True):
    """The room in which a tag's last ten seconds of magnetometer samples were taken."""

    tag: str
    room: str | None  # null if unknown
    p: Probability  # of that room; if unknown, that the likeliest room would be wrong
    unix_time_s: float
