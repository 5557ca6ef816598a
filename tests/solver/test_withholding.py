"""A tag on the axis of a level rectangle of anchors, whose paths say nothing of its height."""

from dataclasses import replace

import numpy as np
import pytest

from chirpfix.solver.multilateration import POSITION, Ranges
from chirpfix.solver.tracking import Track
from chirpfix.solver.volume import Volume
from chirpfix.solver.withholding import needs_a_second, reason_to_withhold

CORNERS = [(0, 0, 2.6), (6, 0, 2.6), (6, 4, 2.6), (0, 4, 2.6)]
LOW_AND_HIGH = [(3, 1, 0.1), (3, 3, 2.9)]
TAG = np.array([3, 2, 1.3])


def estimate_among(blocked, late_m):
    anchors = np.array(CORNERS + blocked, float)
    is_blocked, each = np.arange(len(anchors)) >= len(CORNERS), np.ones(len(anchors))
    ranges = Ranges(
        microphones=anchors,
        range_m=np.linalg.norm(anchors - TAG, axis=1) + late_m * is_blocked,
        sigma_m=0.008 * each,
        p_los=np.where(is_blocked, 0.01, 0.99),
        radial_mps=0 * each,
        sigma_mps=0.03 * each,
        wild_per_m=0.02,
    )
    track = Track(Volume.around(anchors, ((0, 0, 0), (6, 4, 3))), None, len(anchors))
    return track.update(0.0, ranges, np.arange(len(anchors)), np.zeros((len(anchors),) * 2), lambda found: found)


def test_four_paths_that_leave_the_height_free_give_no_fix():
    assert reason_to_withhold(estimate_among([], 0), clear=4, needed=4, since_s=1) == "ambiguous"


def test_blocked_paths_from_above_and_below_confine_it():
    """Each would come early if the tag were 10 cm farther from its anchor."""
    estimate = estimate_among(LOW_AND_HIGH, 0.1)
    assert estimate.p_clear.round().tolist() == [1, 1, 1, 1, 0, 0]
    assert estimate.state[POSITION] == pytest.approx(TAG, abs=0.1)
    assert 0.08 < estimate.r95_m < 0.4 < estimate_among([], 0).r95_m


@pytest.mark.parametrize(("clear", "reason"), [(3, "too_few_clear_paths"), (4, "ambiguous"), (5, None)])
def test_a_path_that_came_early_stops_a_fix_unless_there_is_one_to_spare(clear, reason):
    sound = replace(estimate_among(LOW_AND_HIGH, 0.1), r95_m=0.2)
    assert reason_to_withhold(sound, clear, needed=4, since_s=1) is None
    early = replace(sound, late_m=np.array([0, 0, 0, 0, 0.1, -0.4]))
    assert reason_to_withhold(early, clear, needed=4, since_s=1) == reason


@pytest.mark.parametrize(("since_s", "reason"), [(0.5, None), (np.inf, "ambiguous")])
def test_a_tight_fix_outvotes_an_early_path_only_if_a_track_leads_to_it(since_s, reason):
    early = replace(estimate_among(LOW_AND_HIGH, 0.1), r95_m=0.07, late_m=np.array([0, 0, 0, 0, 0.1, -0.4]))
    assert reason_to_withhold(early, clear=4, needed=4, since_s=since_s) == reason


def test_a_standing_tag_that_repeats_a_doubtful_path_does_not_grow_sure_of_it():
    anchors = np.array([(0.3, 0.3, 2.6), (7.7, 0.3, 0.7), (7.7, 5.7, 2.6), (0.3, 5.7, 0.6), (4, 0.3, 2)])
    tag, each, bent = np.array([3, 2.5, 1.2]), np.ones(5), np.arange(5) == 2
    range_m = np.linalg.norm(anchors - tag, axis=1) + 0.12 * bent
    ranges = Ranges(anchors, range_m, 0.008 * each, np.where(bent, 0.9, 0.95), 0 * each, 0.03 * each, 0.02)
    track = Track(Volume.around(anchors, ((0, 0, 0), (8, 6, 3))), None, 5)
    for time_s in np.arange(0, 4, 0.5):
        estimate = track.update(time_s, ranges, np.arange(5), np.zeros((5, 5)), lambda found: found)
        assert np.linalg.norm(estimate.state[POSITION] - tag) < estimate.r95_m < 0.3


@pytest.mark.parametrize(("p_clear", "reason"), [(0.99, None), (0.7, "ambiguous")])
def test_a_wide_fix_needs_its_spare_path_to_be_beyond_doubt(p_clear, reason):
    wide = replace(estimate_among(LOW_AND_HIGH, 0.1), r95_m=0.35, p_clear=np.array([1, 1, 1, 1, p_clear, 0]))
    assert reason_to_withhold(wide, clear=5, needed=4, since_s=1) == reason


def test_a_first_fix_with_no_path_to_spare_waits_while_more_anchors_are_locking():
    tight = replace(estimate_among([], 0), r95_m=0.05)
    assert needs_a_second(tight, clear=4, needed=4, since_s=np.inf, locking=True)
    assert not needs_a_second(tight, clear=4, needed=4, since_s=np.inf, locking=False)
    assert not needs_a_second(tight, clear=4, needed=4, since_s=0.5, locking=True)
