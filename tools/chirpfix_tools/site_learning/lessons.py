"""Turns a stretch of history into earlier examples to learn from, and later ones to check on."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.history import Entry
from chirpfix.los.features import COLUMNS, FEATURES_VERSION, NINE, SHAPE
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix_tools.learning.table import Table
from chirpfix_tools.site_learning.labels import Heard, Label, labelled

MOST_ARRIVALS = 60_000  # the latest; an hour of one tag at six anchors, and 250 MB
LATER_SHARE = 0.25
SPELL_S = 10.0  # arrivals this close in time share a pose and a blocker, so they count as one piece of evidence
PLACE_M = 0.5
MOST_PER_PLACE = 12  # of one anchor and label, so that a tag left on a desk does not outweigh the walking
FEWEST_PLACES = 15
FEWEST_OF_EACH = 40  # clear and blocked paths; enough to try, since the check has the last word


@dataclass(frozen=True)
class Example:
    part: int
    label: Label
    arrival: Arrival
    spell: int

    @property
    def place(self) -> tuple[object, ...] | None:
        fix = self.label.fix
        return (fix.area, fix.x // PLACE_M, fix.y // PLACE_M) if fix else None


@dataclass(frozen=True)
class Lessons:
    site_name: str
    band_hz: tuple[float, float]
    earlier: Table
    later: Table
    later_heard: list[tuple[Site, Heard]]  # everything from the later time, labelled or not


def lessons_from(entries: Iterable[Entry]) -> Lessons:
    parts = _parts(entries)
    examples, spells = [], 0
    for part, (site, heard) in enumerate(parts):
        for label in sorted(labelled(site, heard), key=lambda label: label.row):
            now_s, arrival = heard[label.row]
            if has_features(arrival):
                examples.append(Example(part, label, arrival, spells + int((now_s - heard[0][0]) // SPELL_S)))
        spells = examples[-1].spell + 1 if examples else 0
    walking = [example for example in _thinned(examples) if example.place]
    _require_enough(walking, "the history", FEWEST_OF_EACH)
    boundary = walking[round(len(walking) * (1 - LATER_SHARE))].spell
    earlier = _thinned([example for example in examples if example.spell < boundary])
    later = _thinned([example for example in examples if example.spell >= boundary and example.place])
    _require_enough(earlier, "the earlier part of the history", FEWEST_OF_EACH // 2)
    _require_enough(later, "the later part of the history", FEWEST_OF_EACH // 8)
    site, heard = parts[later[0].part]
    later_heard = [(site, heard[later[0].label.row :]), *parts[later[0].part + 1 :]]
    return Lessons(site.name, site.signal.band_hz, _table(earlier), _table(later), later_heard)


def has_features(arrival: Arrival) -> bool:
    return len(arrival.shape) == len(SHAPE) and tuple(arrival.features) == NINE


def feature_rows(arrivals: Iterable[Arrival]) -> np.ndarray:
    return np.reshape([[*arrival.features.values(), *arrival.shape] for arrival in arrivals], (-1, len(COLUMNS)))


def _parts(entries: Iterable[Entry]) -> list[tuple[Site, Heard]]:
    """One for each run of the hub that had the latest band and this chirpfix's features."""
    latest = deque(entries, MOST_ARRIVALS)
    signal = latest[-1].run.layout.site.signal
    return [
        (run.layout.site, [(entry.now_s, entry.message) for entry in own if isinstance(entry.message, Arrival)])
        for run, own in groupby(latest, lambda entry: entry.run)
        if run.layout.site.signal == signal and run.features_version == FEATURES_VERSION
    ]


def _thinned(examples: list[Example]) -> list[Example]:
    alike = defaultdict(list)
    for index, example in enumerate(examples):
        alike[example.place, example.arrival.anchor, example.arrival.source, example.label.los].append(index)
    kept = (index for own in alike.values() for index in own[:: -(-len(own) // MOST_PER_PLACE)])
    return [examples[index] for index in sorted(kept)]


def _require_enough(examples: list[Example], which: str, fewest: int) -> None:
    clear = sum(example.label.los for example in examples)
    blocked, places = len(examples) - clear, len({example.place for example in examples})
    if places < FEWEST_PLACES or min(clear, blocked) < fewest:
        raise ChirpfixError(
            f"{which} gives {clear} clear and {blocked} blocked paths from {places} places, and learning needs "
            f"{fewest} of each from {FEWEST_PLACES}. Wear a tag and walk for ten minutes where five anchors "
            "hear it, or choose such a time with --since and --until."
        )


def _table(examples: list[Example]) -> Table:
    los, spells = np.array([example.label.los for example in examples]), np.array([e.spell for e in examples])
    return Table(COLUMNS, feature_rows(example.arrival for example in examples), los, spells)
