"""What every table of the site file has in common."""

from msgspec import Struct

Point = tuple[float, float, float]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Raise ValueError in `__post_init__`, with the fix in the message, to refuse a combination of keys."""
