"""Searches of the unit cube for a low cost: at random, by a fish school (AFSA), and by CTGSA-AFSA.

A search proposes points for ever and is told each one's cost, so `minimise` gives them all the same budget.
"""

from collections.abc import Callable, Generator

import numpy as np

Proposals = Generator[np.ndarray, float, None]
Move = Generator[np.ndarray, float, tuple[np.ndarray, float]]
Search = Callable[[int, int, np.random.Generator], Proposals]  # dimensions, budget, randomness

FISH = 10
PREY_TRIES = 2
VISUAL = 0.45  # as a share of the cube's diagonal; two random points are about 0.41 apart
STEP = 0.3
CROWDED = 0.8  # a fish does not join a crowd of more than this share of the school
GRAVITY = 1.0
GRAVITY_DECAY = 20  # the paper's theta
LAST_STRENGTH = 0.2  # the paper's physical strength falls in a line from 100 % to this


def minimise(
    search: Search, cost: Callable[[np.ndarray], float], dimensions: int, budget: int, seed: int
) -> tuple[np.ndarray, float]:
    """The best of `budget` points, and its cost."""
    proposals = search(dimensions, budget, np.random.default_rng(seed))
    point, tried = next(proposals), []
    for _ in range(budget):
        tried.append((point.copy(), cost(point)))
        point = proposals.send(tried[-1][1])
    return min(tried, key=lambda trial: trial[1])


def random_search(dimensions: int, budget: int, rng: np.random.Generator) -> Proposals:
    while True:
        yield rng.random(dimensions)


def afsa(dimensions: int, budget: int, rng: np.random.Generator) -> Proposals:
    return School(rng.random((FISH, dimensions)), budget, rng).swim()


def ctgsa_afsa(dimensions: int, budget: int, rng: np.random.Generator) -> Proposals:
    return GravitySchool(chaotic_start(dimensions, rng), budget, rng).swim()


def chaotic_start(dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Successive values of the logistic map 4z(1 - z), one fish each."""
    places = [rng.uniform(0.01, 0.99, dimensions)]
    while len(places) < FISH:
        places.append(4 * places[-1] * (1 - places[-1]))
    return np.array(places)


class School:
    """Each fish follows the best that it sees, or else joins their centre, or else preys."""

    def __init__(self, places: np.ndarray, budget: int, rng: np.random.Generator) -> None:
        self.places, self.budget, self.rng = places, budget, rng
        self.costs = np.zeros(len(places))
        self.diagonal = np.sqrt(places.shape[1])
        self.spent = 0

    def swim(self) -> Proposals:
        for fish, place in enumerate(self.places):
            _, self.costs[fish] = yield from self.taste(place)
        while True:
            for fish in range(len(self.places)):
                self.places[fish], self.costs[fish] = yield from self.move(fish)

    def taste(self, place: np.ndarray) -> Move:
        place = place.clip(0, 1)
        self.spent += 1
        return place, (yield place)

    def move(self, fish: int) -> Move:
        distances = np.linalg.norm(self.places - self.places[fish], axis=1)
        seen = np.flatnonzero((distances < VISUAL * self.diagonal) & (distances > 0))
        if 0 < len(seen) <= CROWDED * len(self.places):
            leader = seen[self.costs[seen].argmin()]
            if self.costs[leader] < self.costs[fish]:
                return (yield from self.taste(self.towards(fish, self.places[leader])))
            centre, cost = yield from self.taste(self.places[seen].mean(axis=0))
            if cost < self.costs[fish]:
                return (yield from self.taste(self.towards(fish, centre)))
        return (yield from self.prey(fish))

    def prey(self, fish: int) -> Move:
        for _ in range(PREY_TRIES):
            place, cost = yield from self.taste(self.glance(fish, VISUAL))
            if cost < self.costs[fish]:
                return place, cost
        return (yield from self.taste(self.wander(fish)))

    def glance(self, fish: int, reach: float) -> np.ndarray:
        return self.places[fish] + reach * self.rng.uniform(-1, 1, self.places.shape[1])

    def wander(self, fish: int) -> np.ndarray:
        return self.glance(fish, STEP)

    def strength(self) -> float:
        return 1.0

    def towards(self, fish: int, goal: np.ndarray) -> np.ndarray:
        way = goal - self.places[fish]
        step = STEP * self.diagonal * self.strength() * self.rng.random()
        return self.places[fish] + way * step / (np.linalg.norm(way) or 1)


class GravitySchool(School):
    """A fish that finds no prey is pulled towards the better fish, and all tire as the budget runs out."""

    def __init__(self, places: np.ndarray, budget: int, rng: np.random.Generator) -> None:
        super().__init__(places, budget, rng)
        self.velocities = np.zeros_like(places)

    def strength(self) -> float:
        return 1 - (1 - LAST_STRENGTH) * self.spent / self.budget

    def wander(self, fish: int) -> np.ndarray:
        merits = self.costs.max() - self.costs
        masses = merits / (merits.sum() or 1)
        ways = self.places - self.places[fish]
        pulls = self.rng.random(len(masses)) * masses / (np.linalg.norm(ways, axis=1) + 1e-9)
        gravity = GRAVITY * self.diagonal * np.exp(-GRAVITY_DECAY * self.spent / self.budget)
        self.velocities[fish] = self.rng.random() * self.velocities[fish] + gravity * pulls @ ways
        return self.glance(fish, STEP * self.strength()) + self.velocities[fish]
