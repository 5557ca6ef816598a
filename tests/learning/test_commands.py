import shlex
from dataclasses import replace

import numpy as np
import pytest

from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import NINE
from chirpfix.sound.ping import SAMPLE_RATE, ping_waveform
from chirpfix_tools.learning import comparison
from chirpfix_tools.learning.blockers import blocker_rows
from chirpfix_tools.learning.examples import pair_times, read_examples, write_examples
from chirpfix_tools.learning.simulated import simulated_examples
from chirpfix_tools.recordings import write_sound


@pytest.fixture(scope="module")
def table():
    return simulated_examples(rooms=16, seed=7, jobs=1)


@pytest.fixture
def examples(table, tmp_path):
    write_examples(tmp_path / "examples.csv", table)
    return tmp_path / "examples.csv"


def test_saved_examples_read_back_exactly(table, tmp_path):
    write_examples(tmp_path / "examples.csv.gz", table)
    back = read_examples([tmp_path / "examples.csv.gz"], None, False)
    assert (back.features == table.features).all() and (back.los == table.los).all()
    assert back.group_count == table.group_count


def test_an_anchor_loads_the_papers_svm_and_the_cards_command_rebuilds_it(chirpfix, examples, table, tmp_path):
    model = tmp_path / "my model.onnx"
    (row,) = chirpfix("train", examples, "--method", "svm-rbf", "--gamma", 0.2, "-o", model)
    loaded, content = LosClassifier.load(model).model, model.read_bytes()
    assert row["accuracy_pct"] > 70
    assert tuple(loaded.stamp.inputs) == NINE
    assert np.mean((loaded.run(table.features) > 0.5) == table.los) > 0.75
    assert (tmp_path / "my model.report.html").read_text().count("<img") == 4

    model.unlink()
    chirpfix(*shlex.split((tmp_path / "my model.card.md").read_text().splitlines()[-1])[1:])
    assert model.read_bytes() == content


def test_a_site_with_only_los_in_one_room_can_train_svdd(chirpfix, table, tmp_path):
    clear = table.rows(table.los)
    write_examples(tmp_path / "clear.csv", replace(clear, groups=np.zeros(len(clear))))
    (row,) = chirpfix("train", tmp_path / "clear.csv", "--method", "svdd", "-o", tmp_path / "svdd.onnx")
    assert row["los_kept_pct"] == pytest.approx(90, abs=6)
    assert row["nlos_caught_pct"] is None
    assert "split at random" in (tmp_path / "svdd.card.md").read_text()


def test_evaluate_gives_both_splits_a_gamma_sweep_and_a_report(chirpfix, examples, tmp_path):
    options = "--method", "lda", "--model", "shipped", "--gamma-sweep", "--folds", 3, "--report", tmp_path / "r.html"
    lda, shipped, *gammas = chirpfix("evaluate", examples, *options)
    assert min(lda["accuracy_pct"], lda["mixed_rooms_pct"]) > 70
    assert shipped["accuracy_pct"] > lda["accuracy_pct"]
    assert max(row["accuracy_pct"] for row in gammas) > gammas[-1]["accuracy_pct"] + 5  # too narrow a kernel overfits
    assert (tmp_path / "r.html").read_text().count("<img") == 5


def test_the_subset_search_finds_the_one_feature_that_tells(table):
    features = np.random.default_rng(0).normal(size=table.features.shape)
    features[:, 2] += 5 * table.los
    ranked = comparison.search_subsets(replace(table, features=features), "lda", 0, NINE[:4])
    assert len(ranked) == 15
    assert all(NINE[2] in row["features"] for row in ranked[:8])
    assert [row["subsets"] for row in comparison.best_and_worst(ranked)] == [4, 6, 4, 1]


@pytest.mark.slow
def test_evaluate_runs_every_method_and_all_511_subsets(chirpfix, examples):
    assert len(chirpfix("evaluate", examples, "--folds", 2)) == 16
    assert sum(row["subsets"] for row in chirpfix("evaluate", examples, "--subsets", "svm-rbf")) == 511


@pytest.fixture
def labelled(tmp_path):
    """Two recordings, each with three pings of a tag and one of a speaker."""
    (tmp_path / "site.toml").write_text("[tags.badge]\ncode = 3\n[speakers.ref]\ncode = 1\nposition = [1, 1, 1]\n")
    sound = np.concatenate([np.pad(ping_waveform(code, (16_500, 20_500)), 9600) for code in (3, 1, 3, 3)]) / 10
    for name in ("a.wav", "b.flac"):
        write_sound(tmp_path / name, sound + np.random.default_rng(0).normal(0, 1e-3, len(sound)), SAMPLE_RATE)
    return tmp_path / "labels.csv"


def test_a_label_covers_the_tags_pings_or_those_of_the_named_source(labelled):
    labelled.write_text("Monday\n\nFile;Room;Label;Source\na.wav;Hall;LOS;\n;;;\nb.flac;hall;Blocked;ref\n")
    table = read_examples([labelled], None, False)
    assert (table.los.tolist(), table.group_count) == ([True, True, True, False], 1)


def test_a_ping_is_played_through_impulse_responses(tmp_path):
    response = np.zeros(4800)
    response[[100, 340]] = 0.25, 0.5
    write_sound(tmp_path / "response.wav", response, SAMPLE_RATE)
    (tmp_path / "labels.csv").write_text("file,room,label\nresponse.wav,lab,nlos\n")
    table = read_examples([tmp_path / "labels.csv"], None, True).select(["strongest_ms", "peak_db@4.5"])
    assert table.features[0] == pytest.approx([5, 6], abs=0.3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,hall,maybe", 'line 2: "maybe" in column "label" is not a label'),
        ("a.wav,,los", 'column "room" is empty'),
        ("c.wav,hall,los", "no such file"),
        ("a.wav,hall,los\nb.flac,hall,nlos", "from one room"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(refusal, labelled, rows, message):
    labelled.write_text(f"file,room,label\n{rows}\n")
    assert message in refusal("evaluate", labelled)


def test_mistaken_options_are_refused_before_any_work(refusal, examples, tmp_path):
    model = tmp_path / "m.onnx"
    assert "would be lost" in refusal("train", examples, "-o", examples)
    assert "folder that exists" in refusal("train", "-o", tmp_path / "absent" / "m.onnx")
    assert "has no gamma" in refusal("train", "--gamma", 1, "-o", model)
    assert 'no feature "height"' in refusal("train", "--features", "kurtosis,height", "-o", model)
    assert "columns file, room and label" in refusal("train", tmp_path, "-o", model)


def test_examples_of_another_version_are_refused(refusal, examples):
    examples.write_text(examples.read_text().replace("\n1,", "\n0,"))
    assert "is not this chirpfix's version" in refusal("evaluate", examples)


def test_a_simulated_folder_is_labelled_by_its_truth(chirpfix, tmp_path):
    chirpfix("simulate", "walk", "-o", tmp_path, "--seconds", 9)
    (row,) = chirpfix("evaluate", tmp_path, "--model", "shipped")
    assert row["auc_pct"] > 85


def test_pings_are_paired_across_an_offset_longer_than_half_their_period():
    sent_s = np.cumsum(np.random.default_rng(0).uniform(0.4, 0.6, 12))
    assert pair_times(sent_s[[1, 2, 5, 6, 7, 11]] + 0.35, sent_s) == list(enumerate([1, 2, 5, 6, 7, 11]))


def test_a_second_microphone_sees_past_some_blockers():
    rows = blocker_rows(LosClassifier.load(), rooms=6, seed=1)
    assert [(row["blocker"], row["microphones"]) for row in rows[:2]] == [("static", 1), ("static", 2)]
    assert sum(row["clear_pct"] for row in rows[1::2]) > sum(row["clear_pct"] for row in rows[::2])
    assert min(row["one_ping_pct"] for row in rows) > 70
