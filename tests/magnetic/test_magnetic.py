import zipfile

import numpy as np
import pytest

from chirpfix.magnetic.classifier import RoomClassifier, RoomTracker, Walk
from chirpfix.magnetic.features import FEATURES, percentile_ranks, walk_features
from chirpfix.magnetic.walk import even_trace
from chirpfix_tools.magnetic.exports import read_trace
from chirpfix_tools.magnetic.genetic import select_features
from chirpfix_tools.magnetic.training import train

ROOMS = ("hall", "kitchen", "lab")


def corridor_walk(corridor, seed, pace_mps=1.0, rate_hz=10):
    """Rows of t, x, y, z along 12 m of a field that each corridor number fixes."""
    building, rng = np.random.default_rng(corridor), np.random.default_rng(100 + seed)
    t_s = np.arange(0, 12 / pace_mps, 1 / rate_hz)
    waves = building.uniform(0.3, 1.5, (3, 4)) * pace_mps * t_s[:, None, None] + building.uniform(0, 7, (3, 4))
    field_ut = [15, 0, -35] + building.normal(0, 4, 3) + 4 * np.sin(waves).sum(axis=2)
    return np.column_stack([t_s, field_ut + rng.normal(0, 0.4, field_ut.shape)])


def table(rows, header="t,x,y,z", separator=",", number="{:.6f}".format):
    return "\n".join([header, *(separator.join(map(number, row)) for row in rows)]) + "\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    for corridor, room in enumerate(ROOMS):
        for seed, pace_mps in enumerate((0.9, 1.0, 1.1)):
            write(folder / room / f"{seed}.csv", table(corridor_walk(corridor, seed, pace_mps)))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, chirpfix, rooms):
    path = tmp_path_factory.mktemp("magnetic") / "model.json"
    chirpfix("magnetic", "train", rooms, "-o", path)
    return path


@pytest.mark.parametrize(
    ("rows", "room"),
    [
        (corridor_walk(1, 7, pace_mps=1.4, rate_hz=100), "kitchen"),
        (corridor_walk(2, 7)[30:90], "lab"),
        (corridor_walk(0, 7) + np.array([0, 20, -15, 10]), "hall"),  # the phone has recalibrated
        (corridor_walk(9, 7), None),  # never trained on
        (corridor_walk(0, 7) + corridor_walk(8, 8) * [0, 1, 1, 1], None),  # the field has changed
        (corridor_walk(0, 7) * [1, 0, 0, 0] + [0, 15, 0, -35], None),  # standing still
    ],
)
def test_a_walk_gets_its_room_or_unknown(tmp_path, chirpfix, model, rows, room):
    (answer,) = chirpfix("magnetic", "locate", model, write(tmp_path / "walk.csv", table(rows)))
    assert (answer["file"], answer["room"]) == (str(tmp_path / "walk.csv"), room)


def test_rooms_that_were_wandered_with_any_grip_are_told_apart_by_their_levels():
    rng = np.random.default_rng(0)

    def wander(level_ut):
        directions = rng.normal(0, 0.2, (100, 3)).cumsum(axis=0)
        magnitudes = level_ut + 3 * np.sin(np.arange(100) * rng.uniform(0.1, 0.3) + rng.uniform(0, 7))
        return directions * (magnitudes / np.linalg.norm(directions, axis=1))[:, None]

    classifier = train([Walk(room, wander(40 + 8 * step)) for step, room in enumerate(ROOMS) for _ in range(4)])
    assert [classifier.classify(wander(level_ut)).room for level_ut in (40, 48, 56, 70)] == [*ROOMS, None]


def test_live_samples_follow_a_device_from_room_to_room(model):
    tracker = RoomTracker(RoomClassifier.load(model))
    restarted_clock = np.vstack([corridor_walk(0, 7, rate_hz=50), [[3, 0, 0, 0]], corridor_walk(2, 8, rate_hz=50)])
    answers = [tracker.add(row[0], row[1:]) for row in restarted_clock]
    assert [answer.room for answer in answers if answer] == ["hall"] * 4 + ["lab"] * 4
    assert tracker.dropped == 1


def test_phone_exports_give_the_same_trace_as_a_plain_table(tmp_path):
    rows = corridor_walk(0, 0, rate_hz=50)
    phyphox_header = ",".join(f'"{name}"' for name in ["Time (s)", *(f"Magnetic Field {axis} (µT)" for axis in "xyz")])
    phyphox = table(rows, phyphox_header, number="{:.8E}".format)
    german = table(rows, '"Time (s)";"X (µT)";"Y (µT)";"Z (µT)"', ";").replace(".", ",")
    logger = table(np.column_stack([1.7e18 + rows[:, 0] * 1e9, rows[:, [0, 3, 2, 1]]]), "time,seconds_elapsed,z,y,x")
    exports = [
        write(tmp_path / "phyphox.csv", phyphox),
        zipped(tmp_path / "phyphox.zip", {"meta/device.csv": "property,value\n", "Raw Data.csv": german}),
        zipped(tmp_path / "logger.zip", {"Accelerometer.csv": table(rows / 9), "Magnetometer.csv": logger}),
        write(tmp_path / "unzipped" / "Magnetometer.csv", logger).parent,
        write(tmp_path / "old.csv", logger.replace("seconds_elapsed", "other")),
    ]
    for export in exports:
        np.testing.assert_allclose(read_trace(export)[:110], even_trace(rows[:, 0], rows[:, 1:])[:110], atol=0.3)


def test_the_papers_features_of_a_sine():
    trace = np.outer(50 + 4 * np.sin(2 * np.pi * 0.3 * np.arange(100) / 10), [0.6, 0, 0.8])
    raw, scored = (dict(zip(FEATURES, walk_features(trace, z), strict=True)) for z in (False, True))
    expected = {"time_mean": 50, "time_variance": 8, "time_kurtosis": 1.5, "spectrum_component_3": 2}
    assert len(raw) == 45
    assert {name: raw[name] for name in expected} == pytest.approx(expected)
    assert (raw["spectrum_centroid"], scored["time_mean"], scored["time_deviation"]) == pytest.approx((0.3, 0, 1))


def test_ranks_are_frozen_at_training():
    ranks = percentile_ranks(np.array([[0.0], [2.5], [99]]), np.array([[4.0], [1], [3], [2]]))
    assert ranks.ravel().tolist() == [0, 0.5, 1]


def test_the_genetic_search_finds_the_features_that_name_the_room():
    rng, room = np.random.default_rng(0), np.repeat(np.arange(8), 6)
    ranks = rng.random((len(room), 45))
    ranks[:, [7, 20, 41]] = (room[:, None] >> np.arange(3)) & 1
    assert {7, 20, 41} <= set(select_features(ranks, room, rng))


def test_the_report_gives_sensitivity_and_specificity_for_each_method_and_room(chirpfix, rooms):
    report = {(row["method"], row["room"]): row for row in chirpfix("magnetic", "evaluate", rooms)}
    assert len(report) == 4 * (len(ROOMS) + 1)
    assert (report["default", "lab"]["sensitivity"], report["default", "lab"]["specificity"]) == (1, 1)
    assert report["default", None]["untrained_refused"] == 1
    assert report["paper", None]["right"] > 0.6


def test_bad_recordings_are_refused_with_their_cause(tmp_path, refusal, model):
    rows = corridor_walk(0, 0)
    for text, message in [
        (table(rows[:, :3], "t,x,y"), 'no column "z"'),
        (table(rows[:10]), "lasts 0.9 s"),
        (table(rows * [1, 0.01, 0.01, 0.01]), "microtesla"),
        (table(rows * [1000, 1, 1, 1]), "in seconds"),
    ]:
        assert message in refusal("magnetic", "locate", model, write(tmp_path / "walk.csv", text))
    assert "as a zip" in refusal("magnetic", "locate", model, write(tmp_path / "cut.zip", "PK"))
    assert "Magnetometer.csv" in refusal("magnetic", "locate", model, zipped(tmp_path / "empty.zip", {}))
    assert "not a ble model" in refusal("ble", "locate", model, tmp_path / "walk.csv")
    assert "no subfolders" in refusal("magnetic", "train", tmp_path, "-o", tmp_path / "model.json")
    write(tmp_path / "hall" / "1.csv", table(rows))
    assert "only one room" in refusal("magnetic", "train", tmp_path, "-o", tmp_path / "model.json")
