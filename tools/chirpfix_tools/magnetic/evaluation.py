"""The paper's method, a random forest and the default, on walks that they were not trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from chirpfix.errors import ChirpfixError
from chirpfix.magnetic.classifier import RoomClassifier, Walk
from chirpfix.magnetic.features import walk_features
from chirpfix_tools.magnetic import genetic
from chirpfix_tools.magnetic.training import choose, train
from chirpfix_tools.output import progress

MOST_FOLDS = 50  # up to this many walks, each is left out alone

Pairs = list[tuple[str, str | None]]  # each walk's true room, and the room that was named


def compare(walks: list[Walk], test: list[Walk] | None) -> Iterator[dict[str, Any]]:
    """A row for each method and room, then one for each method over all rooms."""
    default = train(walks)
    answers = _answers(walks, test)
    for method, pairs in answers.items():
        for room in default.rooms:
            yield {"method": method, "room": room} | _figures(pairs, room)
    for method, pairs in answers.items():
        figures = [_figures(pairs, room) for room in default.rooms]
        means = {key: _mean([row[key] for row in figures]) for key in ("sensitivity", "specificity")}
        # The other methods have no way to say "unknown".
        refused = _untrained_refused(default, test or walks) if method == "default" else 0.0
        yield {"method": method, "room": None} | _outcomes(pairs) | means | {"untrained_refused": refused}


def _answers(walks: list[Walk], test: list[Walk] | None) -> dict[str, Pairs]:
    every = walks + (test or [])
    rooms = np.array([walk.room for walk in every])
    if not test and np.unique(rooms, return_counts=True)[1].min() < 2:
        raise ChirpfixError("leaving a walk out needs two or more in every room. Add walks, or give a TEST folder.")
    raw, scored = (np.array([walk_features(walk.trace, z_scored) for walk in every]) for z_scored in (False, True))
    route, level = RoomClassifier(walks, "route"), RoomClassifier(walks, "level")
    index = np.arange(len(every))
    folds = [index >= len(walks)] if test else [index % MOST_FOLDS == fold for fold in index[:MOST_FOLDS]]
    answers: dict[str, Pairs] = defaultdict(list)
    with progress("Comparing", len(folds)) as advance:
        for held in folds:
            usable = ~held[: len(walks)]
            default = choose(route, level, usable)
            named: dict[str, Any] = {
                "paper": genetic.classify(scored[~held], rooms[~held], scored[held]).tolist(),
                "paper-unscaled": genetic.classify(raw[~held], rooms[~held], raw[held]).tolist(),
                "forest": RandomForestClassifier(random_state=0).fit(raw[~held], rooms[~held]).predict(raw[held]),
                "default": [default.classify(every[walk].trace, usable).room for walk in index[held]],
            }
            for method, names in named.items():
                answers[method] += zip(rooms[held].tolist(), names, strict=True)
            advance(1)
    return answers


def _untrained_refused(classifier: RoomClassifier, walks: list[Walk]) -> float | None:
    """The share of walks that are called unknown when their whole room is left out of training."""
    rooms = np.array([walk.room for walk in classifier.walks])
    return _mean([classifier.classify(walk.trace, rooms != walk.room).room is None for walk in walks])


def _figures(pairs: Pairs, room: str) -> dict[str, Any]:
    inside = _outcomes([pair for pair in pairs if pair[0] == room])
    specificity = _mean([named != room for true, named in pairs if true != room])
    return inside | {"sensitivity": inside["right"], "specificity": specificity, "untrained_refused": None}


def _outcomes(pairs: Pairs) -> dict[str, Any]:
    return {
        "walks": len(pairs),
        "right": _mean([named == true for true, named in pairs]),
        "unknown": _mean([named is None for _, named in pairs]),
        "wrong": _mean([named not in (None, true) for true, named in pairs]),
    }


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return float(np.mean(present)) if present else None
