"""What anchors and solvers say to each other and to users' programs, as JSON over MQTT."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MOST_ECHOES, ECHO_SPAN_S = 5, 0.012  # an arrival lists its strongest echoes within this span

Vector = tuple[float, float, float]
Name = Annotated[str, Meta(min_length=1, max_length=64)]
Probability = Annotated[float, Meta(ge=0, le=1)]
EpochSeconds = Annotated[float, Meta(ge=-1, le=1e9)]


class Message(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1


class Reference(Struct, frozen=True):
    """A speaker's ping, as one anchor heard it."""

    speaker: Name
    t: EpochSeconds


class Arrival(Message, frozen=True, kw_only=True):
    """One ping at one microphone. Times are that anchor's samples since its epoch began, in seconds."""

    anchor: Name
    source: Name
    epoch: Name  # names one unbroken capture
    t: EpochSeconds  # when the ping's first sample arrived
    sent_t: EpochSeconds  # how much the anchor had heard when it decided; ties the epoch to the hub's clock
    sigma_s: Annotated[float, Meta(gt=0, le=1)]  # standard deviation of `t`, if the path is clear
    los: bool
    p_los: Probability
    snr_db: Annotated[float, Meta(ge=-100, le=300)]  # of the first path, after the matched filter
    radial_mps: Annotated[float, Meta(ge=-20, le=20)]  # positive when the source moves away
    echoes_s: Annotated[list[Annotated[float, Meta(ge=0, le=1)]], Meta(max_length=MOST_ECHOES)] = []  # after `t`
    echoes_db: Annotated[list[Annotated[float, Meta(ge=-99, le=99)]], Meta(max_length=MOST_ECHOES)] = []  # over it
    microphone: Literal[0, 1] = 0
    belief: tuple[Probability, Probability] | None = None  # bounds on LOS at either microphone, with recent pings
    kept: bool | None = None  # whether the dual-receiving rules keep this one of its ping's arrivals
    tdoa_s: float | None = None  # `t` minus `reference.t`
    reference: Reference | None = None  # the last speaker ping that this anchor heard before
    features: Annotated[dict[str, float], Meta(max_length=16)] = {}  # the nine channel features
    shape: Annotated[list[float], Meta(max_length=128)] = []  # the classifier's other inputs


class Fix(Message, frozen=True, kw_only=True):
    """Where a tag was, in the site's axes, in metres."""

    tag: str
    t: float  # the middle of the ping as it left the tag, on the solver's clock
    x: float
    y: float
    z: float
    r95_m: float
    los: list[str]
    nlos: list[str]
    area: str
    velocity: Vector
    covariance: tuple[Vector, Vector, Vector]


NoFixReason = Literal[
    "too_few_anchors", "clocks_not_locked", "too_few_clear_paths", "ambiguous", "out_of_bounds", "duplicate_code"
]


class NoFix(Message, frozen=True, kw_only=True):
    """A ping was heard in `area` but gave no position."""

    tag: str
    t: float
    area: str
    reason: NoFixReason
    detail: str  # for people: the cause and the next step
    heard_by: list[str]
    p_los: float  # the clearest of the paths; high means that the tag is in this area


class AnchorClock(Struct, frozen=True):
    # With no tag about, clocks are left "locking". "duplicate": two anchors use this name, and both are left out.
    state: Literal["unheard", "locking", "locked", "moved", "duplicate"]
    rate_ppm: float | None = None  # against the mean of the area's anchors
    sigma_m: float | None = None  # of its offset, as a distance


class AreaStatus(Message, frozen=True, kw_only=True):
    area: str
    clocks: dict[str, AnchorClock]
    temperature_c: float  # what the speed of sound implies
    position_error_m: float  # how far off the typed positions seem to be, per coordinate


class PingRequest(Message, frozen=True, kw_only=True):
    """Asks the anchor that carries `speaker` to play its ping now."""

    speaker: str
