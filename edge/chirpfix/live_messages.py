"""What only the running services say: health, commands and the shared site. messages.py has arrivals and fixes."""

from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from chirpfix.messages import Fix, Message, Name, NoFix
from chirpfix.site import Site
from chirpfix.site.checks import mistakes

LONGEST_RECORDING_S = 600
# A table that is added to the site file stays on the hub unless it is named here.
SHARED_KEYS = ("name", "temperature_c", "bounds", "signal", "areas", "anchors", "speakers", "tags", "origin")

FixSource = Literal["acoustic", "bluetooth", "magnetic"]
AnchorState = Literal["starting", "no_broker", "listening", "locked", "fault"]
Sentence = Annotated[str, Meta(max_length=1000)]
Counts = Annotated[dict[Name, int], Meta(max_length=64)]


class LiveFix(Fix, frozen=True, kw_only=True):
    unix_time_s: float  # `t` on the hub's wall clock
    age_s: float  # how long after `t` it was published
    source: FixSource = "acoustic"  # the others are good to metres, and measure neither `z` nor `velocity`
    room: str | None = None  # of a magnetic fix: the zone that it stands for


class LiveNoFix(NoFix, frozen=True, kw_only=True):
    unix_time_s: float


class Online(Message, frozen=True, kw_only=True):
    online: bool


class AnchorStatus(Message, frozen=True, kw_only=True):
    software: Name
    state: AnchorState
    problem: Sentence | None = None  # the cause and the next step
    level_dbfs: float | None = None  # the loudest block in the band since the last status
    noise_dbfs: float | None = None  # the floor in the band between pings
    overruns: int = 0  # times that sound was lost, since the service started
    load: float | None = None  # the share of real time spent on the sound
    temperature_c: float | None = None  # of the CPU
    undervoltage: bool | None = None
    pressed: bool = False  # the button was pressed within the last half minute
    model: Name | None = None  # the name of the SiteModel in use
    dropped: Counts = field(default_factory=dict)


class HubStatus(Message, frozen=True, kw_only=True):
    software: Name
    problem: str | None = None  # why the last edit of the site file was refused
    dropped: dict[str, int] = field(default_factory=dict)


class Silence(Message, frozen=True, kw_only=True):
    """The anchors' speakers play only while both are false."""

    muted: bool
    quiet_hours: bool


class SharedSite(Message, frozen=True, kw_only=True):
    site: Site

    def __post_init__(self) -> None:
        for key, problem in mistakes(self.site):
            raise ValueError(f"{key}: {problem}")

    @classmethod
    def of(cls, site: Site) -> "SharedSite":
        """Without the tags' Bluetooth identities, by which a subscriber could follow them anywhere."""
        shared = {key: getattr(site, key) for key in SHARED_KEYS}
        shared["tags"] = {name: replace(tag, bluetooth=None) for name, tag in site.tags.items()}
        return cls(site=Site(**shared))


class AreaResult(Message, frozen=True, kw_only=True):
    """From an area's own process to the hub. Times are on that process's clock."""

    sent_s: float
    fix: Fix | None = None
    no_fix: NoFix | None = None


class ChannelResponse(Message, frozen=True, kw_only=True):
    """The echoes of the last ping that an anchor heard. It holds no sound."""

    envelope: list[float]
    step_s: float
    first: int  # index of the first path
    noise: float


class RecordRequest(Message, frozen=True, kw_only=True):
    take: Name  # comes back on every SoundChunk
    seconds: Annotated[float, Meta(ge=0, le=LONGEST_RECORDING_S)]  # 0 stops a recording
    whole_spectrum: bool = False
    speech_allowed: bool = False


class SoundChunk(Message, frozen=True, kw_only=True):
    take: Name
    rate: Annotated[int, Meta(ge=8000, le=384_000)]
    channels: Literal[1, 2]
    first_frame: int
    samples: bytes  # little-endian float32, interleaved
    last: bool = False
    problem: Sentence | None = None  # why it ended early

    def __post_init__(self) -> None:
        if len(self.samples) % (4 * self.channels):
            raise ValueError("the samples are not whole frames")
