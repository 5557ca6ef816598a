"""What the hub says about where tags are, beyond their fixes."""

from typing import Literal

from chirpfix.messages import Message

EventKind = Literal["enter", "leave", "lost", "found"]


class TagEvent(Message, frozen=True, kw_only=True):
    """A tag entered or left a zone, or its fixes stopped or began. A lost tag first leaves its zones."""

    tag: str
    event: EventKind
    zone: str | None = None  # for enter and leave
    cause: Literal["moved", "lost", "deleted"] | None = None  # for leave
    unix_time_s: float


class Presence(Message, frozen=True, kw_only=True):
    """What a tag's events add up to."""

    tag: str
    lost: bool
    zones: list[str]  # the smallest first
    unix_time_s: float  # of the last change
