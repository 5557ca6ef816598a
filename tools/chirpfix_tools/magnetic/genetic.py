"""The magnetic paper's classifier: percentile ranks, five features chosen by a genetic search, nearest centroid."""

from collections.abc import Callable

import numpy as np

from chirpfix.magnetic.features import percentile_ranks

GENES = 5
POPULATION = 40
GENERATIONS = 300
FITNESS_GOAL = 0.93  # the paper stops here
MUTATION = 0.15


def classify(training: np.ndarray, rooms: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The rooms of the `unseen` rows of features. The search sees only `training`."""
    names, room = np.unique(rooms, return_inverse=True)
    ranks = percentile_ranks(training, training)
    chosen = select_features(ranks, room, np.random.default_rng(0))
    gaps = percentile_ranks(unseen, training)[:, None] - _centroids(ranks, room)
    return names[np.square(gaps[:, :, chosen]).sum(axis=2).argmin(axis=1)]


def select_features(ranks: np.ndarray, room: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fitness_of = _left_out_accuracy(ranks, room)
    features = ranks.shape[1]
    population = rng.random((POPULATION, features)).argsort(axis=1)[:, :GENES]
    for _ in range(GENERATIONS):
        fitness = fitness_of(population)
        best = population[fitness.argmax()]
        if fitness.max() >= FITNESS_GOAL:
            break
        first, second = rng.integers(POPULATION, size=(2, 2, POPULATION))
        mothers, fathers = population[np.where(fitness[first] >= fitness[second], first, second)]
        children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        children = np.where(
            rng.random(children.shape) < MUTATION, rng.integers(features, size=children.shape), children
        )
        distinct = np.diff(np.sort(children)).all(axis=1, keepdims=True)
        population = np.where(distinct, children, mothers)
        population[0] = best
    return best


def _centroids(ranks: np.ndarray, room: np.ndarray) -> np.ndarray:
    return np.array([ranks[room == number].mean(axis=0) for number in range(room.max() + 1)])


def _left_out_accuracy(ranks: np.ndarray, room: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    gaps = ranks[:, None] - _centroids(ranks, room)
    walks = np.bincount(room)[room, None]
    gaps[np.arange(len(room)), room] *= walks / np.maximum(walks - 1, 1)  # to its room's centroid without itself
    squares = np.square(gaps).transpose(2, 0, 1).astype(np.float32, order="C")
    return lambda population: (squares[population].sum(axis=1).argmin(axis=2) == room).mean(axis=1)
