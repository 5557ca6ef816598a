import numpy as np
import pytest

from chirpfix_tools.learning import swarm


def bowl(point):
    return float(((point - 0.3) ** 2).sum())


@pytest.mark.parametrize("search", [swarm.random_search, swarm.afsa, swarm.ctgsa_afsa])
def test_every_search_spends_exactly_its_budget_inside_the_cube(search):
    tried = []
    _, cost = swarm.minimise(search, lambda point: tried.append(point.copy()) or bowl(point), 6, 77, seed=0)
    assert len(tried) == 77
    assert np.min(tried) >= 0 and np.max(tried) <= 1
    assert cost == min(map(bowl, tried))


def test_fish_find_the_bottom_of_a_bowl_sooner_than_chance():
    def typical(search):
        return np.mean([swarm.minimise(search, bowl, 12, 400, seed)[1] for seed in range(10)])

    assert max(typical(swarm.afsa), typical(swarm.ctgsa_afsa)) < 0.8 * typical(swarm.random_search)


def test_the_chaotic_start_follows_the_logistic_map():
    places = swarm.chaotic_start(3, np.random.default_rng(0))
    angle = np.arcsin(np.sqrt(places[0]))
    assert places[5] == pytest.approx(np.sin(2**5 * angle) ** 2)  # the map's closed form
