import numpy as np
import pytest
from scipy import stats

from chirpfix.los.evidence import Evidence
from chirpfix.los.statistics import mean_and_spread, moments


def test_dempsters_rule_matches_a_worked_example():
    both = Evidence(los=0.6).combined(Evidence(nlos=0.5))  # conflict 0.3; 0.3, 0.2 and 0.2 remain
    assert both.interval == pytest.approx((3 / 7, 5 / 7))


def test_full_trust_is_bayes_rule_and_no_trust_changes_nothing():
    said = Evidence.from_probability(0.8)
    assert said.combined(said).p_los == pytest.approx(16 / 17)
    assert said.combined(Evidence.from_probability(0.1, trust=0)).p_los == pytest.approx(0.8)


def test_certain_witnesses_who_disagree_leave_nothing_known():
    assert Evidence(los=1).combined(Evidence(nlos=1)).interval == (0, 1)


def test_two_paths_are_nlos_only_if_both_are_blocked():
    assert Evidence(nlos=1).either(Evidence(los=1)).interval == (1, 1)
    assert Evidence(nlos=1).either(Evidence(nlos=1)).interval == (0, 0)
    assert Evidence(nlos=1).either(Evidence()).interval == (0, 1)


def test_moments_match_scipy_and_survive_a_constant():
    values = np.random.default_rng(0).exponential(size=(3, 200))
    assert moments(values).skewness == pytest.approx(stats.skew(values, axis=1))
    assert moments(values).kurtosis == pytest.approx(stats.kurtosis(values, axis=1, fisher=False))
    assert moments(np.ones(5, np.float32)) == pytest.approx((1, 0, 0, 0))


def test_two_equal_paths_spread_by_half_their_gap():
    assert mean_and_spread(np.array([0.0, 4.0]), np.ones(2)) == pytest.approx((2, 2))
