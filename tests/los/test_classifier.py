import hashlib
import subprocess
import sys
from dataclasses import replace
from importlib import resources

import numpy as np
import pytest
from scipy import stats

from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import COLUMNS, NINE, SHAPE, feature_row
from chirpfix.sound.channel import Channel
from chirpfix_tools.learning.simulated import simulated_examples
from chirpfix_tools.learning.validation import score


def channel(paths, width_hz=4000):
    """`paths` maps delays in ms to amplitudes."""
    t_ms = np.arange(-20 * width_hz // 1000, 80 * width_hz // 1000) / (2 * width_hz / 1000)
    pulses = [gain * np.exp(-(((t_ms - at_ms) * width_hz / 1000) ** 2)) for at_ms, gain in paths.items()]
    return Channel((sum(pulses) + 0.002).astype(np.float32), 0.5 / width_hz, int((t_ms < 0).sum()), 0.002, width_hz)


def test_the_nine_features_follow_the_papers_equations():
    heard = channel({0: 0.52, 10: 1.0})
    got = dict(zip(COLUMNS, feature_row(heard, 0), strict=True))
    late_share = 1 / (1 + 0.52**2)
    waveform = heard.envelope[heard.first :] / heard.envelope.max()
    shares, edges = np.isin(np.arange(20), [10, 19]) / 2, np.arange(1, 21) / 20
    gain_mean = np.average(shares, weights=edges**2)
    expected = [
        10 * late_share,
        10 * np.sqrt(late_share * (1 - late_share)),
        stats.kurtosis(waveform, fisher=False),
        stats.skew(waveform),
        10 * np.log10(0.52**2 / (2 * waveform.var())),
        gain_mean,
        np.sqrt(np.average(shares**2, weights=edges**2) - gain_mean**2),
        stats.kurtosis(shares, fisher=False),
        stats.skew(shares),
    ]
    assert [got[name] for name in NINE] == pytest.approx(expected, rel=0.006)


@pytest.mark.parametrize("width_hz", [2000, 4000, 8000])
def test_the_shape_shows_an_echo_at_its_delay_and_level_in_any_band(width_hz):
    got = dict(zip(COLUMNS, feature_row(channel({0: 0.5, 10: 1.0}, width_hz), -1.5), strict=True))
    assert (got["strongest_ms"], got["speed_mps"], got["peak_db@9"]) == (10, 1.5, 6)
    assert got["peak_db@13"] < -40


@pytest.mark.parametrize("gain", [1e-6, 1e3])
def test_the_microphones_gain_changes_nothing(gain):
    heard, classifier = channel({0: 0.4, 3: 0.5, 7: 0.3}), LosClassifier.load()
    scaled = replace(heard, envelope=heard.envelope * np.float32(gain), noise=heard.noise * gain)
    assert classifier.judge(scaled, 0).p_los == pytest.approx(classifier.judge(heard, 0).p_los, abs=1e-3)


def test_an_arrival_carries_all_that_the_model_read():
    classifier = LosClassifier.load()
    verdict = classifier.judge(channel({0: 0.3, 3: 0.5, 7: 0.3}), 0.4)
    logged = np.array([[*verdict.features.values(), *verdict.shape]])
    assert (tuple(verdict.features), len(verdict.shape)) == (NINE, len(SHAPE))
    assert classifier.model.run(logged)[0] == pytest.approx(verdict.p_los, abs=1e-4)


def test_the_shipped_model_holds_in_rooms_that_it_has_not_seen():
    """This fails if the detector or the features change enough for the model to need rebuilding."""
    table = simulated_examples(rooms=30, seed=999, jobs=1)
    scores = score(table.los, LosClassifier.load().model.run(table.features))
    assert scores.balanced_accuracy > 0.83
    assert scores.calibration_error < 0.07


def test_the_shipped_model_is_small_and_its_card_is_its_own():
    folder = resources.files("chirpfix") / "models"
    content = (folder / "los.onnx").read_bytes()
    assert len(content) < 1_000_000
    assert hashlib.sha256(content).hexdigest() in (folder / "los.card.md").read_text()


def test_classifying_needs_neither_scipy_nor_scikit_learn():
    code = (
        "import sys, chirpfix.los.classifier as c; c.LosClassifier.load(); print({'scipy', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
