import numpy as np
import pytest

from chirpfix.ble.intervals import FEATURES, online_interval, overlap, rss_features
from chirpfix.ble.radio_map import RadioMap
from chirpfix.ble.survey import RadioSurvey
from chirpfix.ble.tracker import RadioTracker

STATIONS = {f"s{number}": place for number, place in enumerate([(1, 1), (6, 0), (11, 1), (1, 9), (6, 10), (11, 9)])}
GRID = [(x, y) for x in range(0, 13, 2) for y in range(0, 11, 2)]


def readings(times_s, position_at, rng):
    """Rows of t, station, rssi, x, y: free-space loss, Rician fading, and whole dB."""
    for t_s in times_s:
        x, y = position_at(t_s)
        for name, place in STATIONS.items():
            fading = abs(0.9 + rng.normal(0, 0.3) + 1j * rng.normal(0, 0.3))
            range_m = np.linalg.norm([x - place[0], y - place[1], 1.5])
            yield float(t_s), name, round(-55 + 20 * np.log10(fading / range_m)), x, y


def standing(places, seed, seconds=12):
    rng = np.random.default_rng(seed)
    times_s = [100 * visit + t_s for visit in range(len(places)) for t_s in np.arange(0, seconds, 0.5)]
    return list(readings(times_s, lambda t_s: places[int(t_s // 100)], rng))


def diagonal(t_s):
    return 1 + 0.32 * t_s, 1 + 0.24 * t_s


def walk():
    return list(readings(np.arange(0, 30, 0.5), diagonal, np.random.default_rng(1)))


def write(path, rows, columns=5):
    lines = [("t", "station", "rssi", "x", "y"), *rows]
    path.write_text("".join(",".join(map(str, line[:columns])) + "\n" for line in lines))
    return path


def surveyed(rows):
    survey = RadioSurvey()
    for _, station, rssi, x, y in rows:
        survey.add((x, y), station, rssi)
    return survey


def track(radio_map, rows):
    tracker = RadioTracker(radio_map)
    return [fix for row in rows for fix in tracker.add(*row[:3])] + tracker.finish()


@pytest.fixture(scope="module")
def radio_map():
    return RadioMap.fit(surveyed(standing(GRID, 0)).spots)


@pytest.fixture(scope="module")
def model(tmp_path_factory, chirpfix):
    folder = tmp_path_factory.mktemp("ble")
    chirpfix("ble", "train", write(folder / "survey.csv", standing(GRID, 0)), "-o", folder / "map.json")
    return folder / "map.json"


def test_a_walk_is_followed_each_second_inside_its_radius(tmp_path, chirpfix, model):
    rows = [row for row in walk() if not 10 <= row[0] < 14] + [(3, "s0", 127), (4, "stranger", -60)]
    fixes = chirpfix("ble", "locate", model, write(tmp_path / "walk.csv", rows, 3))
    errors_m = np.array([np.hypot(*np.subtract((fix["x"], fix["y"]), diagonal(fix["t"]))) for fix in fixes])
    assert [fix["t"] for fix in fixes] == list(range(30))
    assert errors_m.mean() < 1.2
    assert np.mean(errors_m < [fix["r95_m"] for fix in fixes]) > 0.9
    assert np.median([fix["r95_m"] for fix in fixes]) < 4


def test_a_fix_never_depends_on_readings_over_a_second_later(radio_map):
    assert track(radio_map, [row for row in walk() if row[0] < 11]) == track(radio_map, walk())[:11]


@pytest.mark.parametrize("silence_s", [0, 100])
def test_the_track_recovers_when_the_tag_turns_up_elsewhere(radio_map, silence_s):
    there = [(t_s + 12 + silence_s, *rest) for t_s, *rest in standing([(11, 9)], 3, seconds=6)]
    last = track(radio_map, standing([(1, 1)], 2) + there)[-1]
    assert np.hypot(last.x - 11, last.y - 9) < 2.5


def test_the_radius_widens_with_fewer_stations_and_with_readings_that_fit_nowhere(radio_map):
    rows = standing([(4, 4)], 2)
    usual_m = track(radio_map, rows)[-1].r95_m
    assert track(radio_map, [row for row in rows if row[1] == "s1"])[-1].r95_m > 1.5 * usual_m
    assert track(radio_map, [(t_s, name, rssi + 15) for t_s, name, rssi, *_ in rows])[-1].r95_m > 1.5 * usual_m


def test_a_silent_tag_gets_one_last_fix_and_bad_readings_are_counted(radio_map):
    tracker = RadioTracker(radio_map)
    for reading in [(50, "s0", -60), (50, "s1", 0), (np.nan, "s1", -60), (50, "attic", -60), (5, "s1", -60)]:
        assert tracker.add(*reading) == []
    assert [len(tracker.advance(now_s)) for now_s in (50.5, 51, 52)] == [0, 1, 0]
    assert tracker.dropped.total() == 4


def test_a_map_built_while_walking_reaches_past_the_walked_part():
    rng = np.random.default_rng(4)
    wander = readings(np.arange(0, 600, 0.5), lambda t_s: (4 + 4 * np.sin(t_s / 7), 5 + 5 * np.sin(t_s / 11)), rng)
    radio_map = RadioMap.fit(surveyed(wander).spots, bounds=[(0, 0, 0), (12, 10, 3)], positions=STATIONS)
    last = track(radio_map, standing([(11, 8)], 5))[-1]
    assert np.hypot(last.x - 11, last.y - 8) < min(2.5, last.r95_m)


def test_new_readings_replace_old_ones_without_growing_the_survey():
    survey = surveyed([(0, "s0", -60, 1, 1)] * 5000 + [(0, "s0", -70, 1.1, 1)] * 1500 + [(0, "s0", 3, 1, 1)])
    (spot,) = survey.spots
    assert (10 * np.log10(spot.power_mw), survey.dropped) == (pytest.approx(-70, abs=0.1), 1)


def test_rician_k_is_recovered_from_a_rician_signal():
    scattered = np.random.default_rng(0).normal(0, np.sqrt(0.5), (50_000, 2)) @ [1, 1j]
    features = dict(zip(FEATURES, rss_features(-70 + 20 * np.log10(abs(2 + scattered))), strict=True))
    assert features["rician_k"] == pytest.approx(4, rel=0.05)
    assert features["log_mean"] == pytest.approx(-70 + 10 * np.log10(5), abs=0.1)


def test_interval_overlap_is_a_symmetric_similarity():
    first, others = np.array([0.2, 0.4]), np.array([[0.2, 0.4], [0.3, 0.5], [0.4, 0.6], [0.9, 1.0]])
    np.testing.assert_allclose([overlap(first, others), overlap(others, first)], [[1, 0.5, 0, -1]] * 2, atol=1e-9)
    belief, plausibility = online_interval(np.array([-70.0, -60, -80]))
    assert 0 < belief < plausibility < 1


@pytest.mark.parametrize("test_rows", [[], standing([(3, 3), (9, 5), (5, 7)], 6), walk()])
def test_the_report_scores_every_method_on_unseen_places(tmp_path, chirpfix, test_rows):
    test = [write(tmp_path / "test.csv", test_rows)] if test_rows else []
    rows = chirpfix("ble", "evaluate", write(tmp_path / "survey.csv", standing(GRID, 0, seconds=8)), *test)
    report = {row["method"]: row for row in rows}
    assert set(report) == {"intervals", "knn", "map", "tracked"}
    assert max(row["mean_m"] for row in rows) < 4  # always saying the middle scores about 5
    assert report["tracked"]["mean_m"] < 1.5
    assert report["intervals"]["simulated_los_accuracy"] > 0.8


def test_bad_tables_and_models_are_refused_with_their_cause(tmp_path, refusal, model):
    table, output = tmp_path / "table.csv", tmp_path / "map.json"
    assert 'no column "x"' in refusal("ble", "train", write(table, walk(), 3), "-o", output)
    assert "5 places" in refusal("ble", "train", write(table, standing(GRID[:3], 0)), "-o", output)
    assert "in metres" in refusal("ble", "train", write(table, [*walk(), (1, "s0", -60, 9000, 1)]), "-o", output)
    assert "survey itself" in refusal("ble", "train", table, "-o", table)
    assert "not a ble model" in refusal("ble", "locate", table, table)
    assert "is on the map" in refusal("ble", "locate", model, write(table, [(0, "attic", -60)], 3))
    assert "dBm" in refusal("ble", "locate", model, write(table, [(0, "s0", 60)], 3))
    assert not output.exists()
