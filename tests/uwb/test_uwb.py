import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from chirpfix.uwb.features import BEFORE, FEATURES, Responses, waveform_features
from chirpfix.uwb.lines import LineDecoder
from chirpfix_tools.learning.table import Table
from chirpfix_tools.uwb.methods import STRENGTH, LeastSquaresSvm, fit_default

SAMPLES, FIRST = 200, 70
HEADER = ["LINK", "NLOS", "FP_IDX", "RXPACC", *(f"CIR{sample}" for sample in range(SAMPLES))]


def link_rows(link, rng, count=15):
    """Odd links are blocked: all is weaker, and the first path most of all."""
    blocked, delays = link % 2, np.arange(SAMPLES) - FIRST
    echoes = 20 * np.exp(-delays.clip(0) / 12) * (delays >= 0) * (rng.normal(size=(SAMPLES, 2)) @ [1, 1j])
    echoes[FIRST + 1] = 15 if blocked else 70
    channel = echoes * rng.uniform(0.85, 1.15) * (0.4 if blocked else 1)
    noisy = channel + rng.normal(0, 0.5, (count, SAMPLES, 2)) @ [1, 1j]
    return [[link, blocked, FIRST + 0.3, 300, *np.rint(300 * np.abs(row)).astype(int)] for row in noisy]


def rows_of(links):
    return [row for link in links for row in link_rows(link, np.random.default_rng(link))]


def as_text(rows, header=HEADER):
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def write(path, rows, header=HEADER):
    path.write_text(as_text(rows, header))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory, chirpfix):
    folder = tmp_path_factory.mktemp("uwb")
    chirpfix("uwb", "train", write(folder / "links.csv", rows_of(range(12))), "-o", folder / "model.onnx")
    return folder / "model.onnx"


def test_two_paths_give_the_features_worked_out_by_hand():
    magnitudes = np.zeros((1, SAMPLES))
    magnitudes[0, [FIRST, FIRST + 20]] = 100, 200
    logs = waveform_features(Responses(magnitudes + 1e-6, np.array([FIRST]), np.array([100.0])))[0]
    found = dict(zip(FEATURES, np.exp(logs), strict=True))
    expected = {
        "energy": 5,
        "peak": 2,
        "mean_delay": BEFORE + 16,
        "delay_spread": 8,
        "rise_time": 21,
        "first_share": 0.2,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("options", [[], ["--los-only"], ["--svdd"]])
def test_a_model_classifies_links_that_it_has_not_seen(tmp_path, chirpfix, options):
    links = range(0, 40, 2 if options else 1)
    chirpfix("uwb", "train", write(tmp_path / "a.csv", rows_of(links)), "-o", tmp_path / "m.onnx", *options)
    unseen = rows_of(range(50, 70))
    verdicts = chirpfix("uwb", "classify", tmp_path / "m.onnx", write(tmp_path / "b.csv", unseen))
    assert np.mean([verdict["los"] != row[1] for verdict, row in zip(verdicts, unseen, strict=True)]) > 0.8


def test_the_default_takes_a_richer_model_when_strength_says_nothing():
    rng, links = np.random.default_rng(0), np.repeat(np.arange(24), 5)
    features = rng.normal(size=(len(links), len(FEATURES)))
    features[:, FEATURES.index("kurtosis")] += 8 * (links % 2)
    assert fit_default(Table(FEATURES, features, links % 2 == 1, links)).columns != STRENGTH


def test_the_least_squares_svm_meets_its_optimality_conditions():
    features = np.random.default_rng(0).normal(size=(30, 2))
    los = features[:, 0] > 0.5
    fitted = LeastSquaresSvm().fit(features, los)
    assert fitted.weights_.sum() == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(np.where(los, 1, -1) - fitted.predict(features), fitted.weights_, atol=1e-9)


def test_impossible_rows_are_dropped_and_the_rest_keep_their_numbers(tmp_path, chirpfix, model):
    rows = rows_of([50])[:5]
    rows[1][3], rows[2][2], rows[3][90] = 0, 5000, ""
    verdicts = chirpfix("uwb", "classify", model, write(tmp_path / "b.csv", rows))
    assert [verdict["row"] for verdict in verdicts] == [0, 4]


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        (rows_of([0, 2]), HEADER, "--los-only"),
        (rows_of([0, 1])[10:], HEADER, "5 LOS rows"),
        (rows_of([0, 1]), [name.replace("RXPACC", "other") for name in HEADER], 'no column "RXPACC"'),
        ([[0, 2, *row[2:]] for row in rows_of([0])], HEADER, "not a label"),
    ],
)
def test_a_table_that_cannot_teach_says_why(tmp_path, refusal, rows, header, message):
    assert message in refusal("uwb", "train", write(tmp_path / "a.csv", rows, header), "-o", tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()


def test_the_report_compares_every_method_and_draws_the_roc(tmp_path, chirpfix):
    table = write(tmp_path / "a.csv", rows_of(range(8)))
    report = {row["method"]: row for row in chirpfix("uwb", "evaluate", table, "--roc", tmp_path / "roc.png")}
    assert set(report) == {"svdd", "ls-svm", "svm-rbf", "los-only", "default"}
    assert min(row["auc"] for row in report.values()) > 0.8
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_needs_links_to_leave_out(tmp_path, refusal):
    assert "two LOS links" in refusal("uwb", "evaluate", write(tmp_path / "a.csv", rows_of([0, 1, 3])))


def test_the_decoder_survives_cut_and_endless_lines():
    good = ",".join(map(str, [*rows_of([0])[0][2:], *[100] * (1016 - SAMPLES)])).encode() + b"\r\n"
    stream, decoder = good[700:] + good + b"1," * 50_000 + good + b"\xff\xfe\n" + good, LineDecoder()
    responses = [one for start in range(0, len(stream), 999) for one in decoder.add(stream[start : start + 999])]
    assert ([one.symbols.item() for one in responses], decoder.dropped) == ([300, 300], 3)


def test_a_serial_port_gives_the_same_answers_as_a_table(tmp_path, chirpfix, model):
    rows = rows_of([50, 51])[13:17]
    board, port = pty.openpty()
    words = ["uwb", "classify", model, os.ttyname(port), "--count", "4"]
    program = [sys.executable, "-c", "from chirpfix_tools.cli import main; main()", *words]
    with subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as reader:
        try:
            assert any("Listening" in line for line in reader.stderr)
            with os.fdopen(board, "w") as printed:
                print("booting\n" + as_text(rows), file=printed, flush=True)
                heard = [json.loads(line) for line in reader.communicate(timeout=120)[0].splitlines()]
        finally:
            reader.kill()
            os.close(port)
    expected = chirpfix("uwb", "classify", model, write(tmp_path / "b.csv", rows))
    assert [verdict["los"] for verdict in heard] == [True, True, False, False]
    assert [verdict["p_los"] for verdict in heard] == pytest.approx([one["p_los"] for one in expected], abs=1e-5)
