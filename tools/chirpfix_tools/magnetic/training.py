"""Chooses the way of matching that suits how the rooms were walked."""

from collections.abc import Sequence

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.magnetic.classifier import RoomClassifier, Walk

FLAT_UT = 1.0  # a field that varies less than this along a walk has no shape to match
ROUTE_ALLOWANCE = 0.1  # routes survive a recalibration, so levels must win by this share of the walks


def train(walks: Sequence[Walk]) -> RoomClassifier:
    if len({walk.room for walk in walks}) < 2:
        raise ChirpfixError("there is only one room, so there is nothing to tell apart. Add a folder for a second.")
    return choose(RoomClassifier(walks, "route"), RoomClassifier(walks, "level"), np.ones(len(walks), bool))


def choose(route: RoomClassifier, level: RoomClassifier, usable: np.ndarray) -> RoomClassifier:
    """The better of the two on the usable walks, each left out in turn."""
    variations_ut = [np.linalg.norm(walk.trace.std(axis=0)) for walk in route.walks]
    if np.median(np.compress(usable, variations_ut)) < FLAT_UT:
        return level
    return level if _merit(level, usable) > _merit(route, usable) + ROUTE_ALLOWANCE else route


def left_out_answers(classifier: RoomClassifier, usable: np.ndarray) -> list[tuple[str, str | None]]:
    """The true and the named room of each usable walk whose room has another."""
    rooms = np.array([walk.room for walk in classifier.walks])
    answers = []
    for index in np.flatnonzero(usable).tolist():
        walk, others = classifier.walks[index], usable & (np.arange(len(rooms)) != index)
        if walk.room in rooms[others]:
            answers.append((walk.room, classifier.classify(walk.trace, others).room))
    return answers


def _merit(classifier: RoomClassifier, usable: np.ndarray) -> float:
    """The share that is right, less the share that names a wrong room."""
    points = [1 if named == room else -(named is not None) for room, named in left_out_answers(classifier, usable)]
    return float(np.mean(points)) if points else 0.0
