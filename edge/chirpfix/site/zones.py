"""Named regions of the floor."""

from itertools import combinations, pairwise
from typing import Annotated

from msgspec import Meta

from chirpfix.site.section import Section

SMALLEST_M2 = 0.01  # no fix is sure enough to enter a zone under 10 cm square

Metres = Annotated[float, Meta(ge=-100_000, le=100_000)]
Corner = tuple[Metres, Metres]


class Zone(Section, frozen=True, kw_only=True):
    corners: Annotated[list[Corner], Meta(min_length=3, max_length=64)]
    floor: str | None = None  # without one, it holds on every floor
    label: Annotated[str, Meta(max_length=80)] | None = None  # any text, shown in place of its name

    def __post_init__(self) -> None:
        if any(_cross(*first, *second) for first, second in combinations(self.edges, 2)):
            raise ValueError("its edges cross. List the corners in the order of a walk around it")
        if self.area_m2 < SMALLEST_M2:
            raise ValueError("its corners enclose almost nothing. Spread them out, and give them in metres")

    @property
    def edges(self) -> list[tuple[Corner, Corner]]:
        return list(pairwise([*self.corners, self.corners[0]]))

    @property
    def area_m2(self) -> float:
        return abs(sum(_turn(self.corners[0], a, b) for a, b in self.edges)) / 2


def _turn(a: Corner, b: Corner, c: Corner) -> float:
    """Twice the triangle's area; positive if it runs anticlockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _cross(a: Corner, b: Corner, c: Corner, d: Corner) -> bool:
    return _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0
