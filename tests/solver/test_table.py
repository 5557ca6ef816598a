import numpy as np
import pytest
from scipy.optimize import least_squares

from chirpfix.solver.table import solve_rows

SIX = np.array([(0.3, 0.3, 2.6), (4, 0.3, 1), (7.7, 0.3, 2.6), (7.7, 5.7, 1), (4, 5.7, 2.6), (0.3, 5.7, 1)])
TWELVE = np.vstack([SIX, SIX * (1, 1, -1) + (0.2, -0.1, 3.3)])
CEILING = SIX * (1, 1, 0) + (0, 0, 2.8)


def table(anchors, rows, late, noise_m=0.005, speed_mps=343.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform((1, 1, 0.8), (7, 5, 1.8), (rows, 3))
    range_m = np.linalg.norm(truth[:, None] - anchors, axis=2) + rng.normal(0, noise_m, (rows, len(anchors)))
    blocked = rng.random(range_m.shape).argsort(axis=1) < late
    range_m += blocked * rng.uniform(0.3, 3, range_m.shape)
    return truth, (range_m + rng.uniform(0, 100, (rows, 1))) / speed_mps, blocked


def errors_m(fixes, truth):
    return np.array([np.linalg.norm(fix.position - truth[fix.row]) for fix in fixes])


@pytest.mark.parametrize(("anchors", "late"), [(SIX, 1), (TWELVE, 3)])
def test_late_paths_are_found_and_the_radius_is_honest(anchors, late):
    truth, times_s, blocked = table(anchors, 150, late)
    fixes = list(solve_rows(anchors, times_s, 343))
    errors, radii = errors_m(fixes, truth), np.array([fix.r95_m for fix in fixes])
    assert len(fixes) > 0.8 * len(truth)
    assert np.mean([np.array_equal(fix.clear, ~blocked[fix.row]) for fix in fixes]) > 0.93
    assert np.median(errors) < 0.02
    assert np.mean(errors <= radii) > 0.9
    assert np.median(radii) < 6 * np.median(errors)


def test_with_no_late_path_it_agrees_with_least_squares():
    _, times_s, _ = table(SIX, 20, 0)
    fixes = list(solve_rows(SIX, times_s, 343))
    assert len(fixes) == 20
    for fix in fixes:
        range_m = (times_s[fix.row] - times_s[fix.row].min()) * 343
        fitted = least_squares(lambda q, r=range_m: np.linalg.norm(SIX - q[:3], axis=1) + q[3] - r, [4, 3, 1.3, -3])
        assert fix.position == pytest.approx(fitted.x[:3], abs=0.01)


def test_labels_settle_rows_that_have_no_path_to_spare():
    truth, times_s, blocked = table(SIX, 60, 2)
    labelled = list(solve_rows(SIX, times_s, 343, p_los=np.where(blocked, 0.02, 0.995)))
    assert len(labelled) > 30
    assert np.median(errors_m(labelled, truth)) < 0.05


def test_under_a_flat_ceiling_the_tag_is_below_it():
    truth, times_s, _ = table(CEILING, 40, 0)
    fixes = list(solve_rows(CEILING, times_s, 343))
    assert len(fixes) > 30
    assert errors_m(fixes, truth).max() < 0.4


def test_level_anchors_that_could_be_above_or_below_give_no_confident_guess():
    level = CEILING - (0, 0, 1.6)
    truth, times_s, _ = table(level, 40, 0)
    fixes = list(solve_rows(level, times_s, 343))
    assert np.sum(errors_m(fixes, truth) > [fix.r95_m for fix in fixes]) <= 2


def test_radio_times_are_solved_with_radio_noise():
    truth, times_s, _ = table(TWELVE, 60, 1, noise_m=0.08, speed_mps=3e8)
    fixes = list(solve_rows(TWELVE, times_s, 3e8))
    assert len(fixes) == 60
    assert np.mean(errors_m(fixes, truth) <= [fix.r95_m for fix in fixes]) > 0.88


def test_three_anchors_do_with_a_height_and_fewer_give_nothing():
    truth = np.array([2.0, 2.0, 1.1])
    times_s = np.tile(np.linalg.norm(SIX - truth, axis=1) / 343, (3, 1))
    times_s[0, [1, 3, 5]] = times_s[1, 2:] = times_s[2] = np.nan
    (fix,) = solve_rows(SIX, times_s, 343, p_los=np.ones((3, 6)), height_m=1.1)
    assert (fix.row, fix.position) == (0, pytest.approx(truth, abs=0.003))
