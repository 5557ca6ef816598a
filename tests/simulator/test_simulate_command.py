import msgspec
import numpy as np
import pytest
import soundfile

from chirpfix.messages import Arrival
from chirpfix.site import load_site
from chirpfix_tools.simulator import render, scenes, true_fixes
from chirpfix_tools.simulator.folder import read_truth


def test_the_folder_holds_the_site_the_sound_and_the_truth_on_the_first_anchors_clock(chirpfix, tmp_path):
    chirpfix("simulate", "square", "-o", tmp_path, "--seconds", 2, "--seed", 5, "--set", "tags_from_s=0")
    scene = scenes.square(seconds=2, seed=5, tags_from_s=0)
    assert load_site(tmp_path / "site.toml") == scene.site
    for anchor, samples in render(scene).items():
        assert np.abs(soundfile.read(tmp_path / f"{anchor}.wav")[0] - samples).max() < 2e-7
    for read, true in zip(read_truth(tmp_path), true_fixes(scene, "a1"), strict=True):
        assert (read.t, read.x, read.y) == pytest.approx((true.t, true.x, true.y), abs=1e-4) and read.los == true.los


def test_arrivals_are_printed_as_valid_messages_with_no_sound(chirpfix, tmp_path):
    rows = chirpfix("simulate", "two-rooms", "--arrivals", "--seconds", 6, "-o", tmp_path)
    assert {msgspec.convert(row, Arrival).anchor for row in rows if row["now_s"] > 0} >= {"w1", "e1", "s1"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["site.toml", "truth.csv"]


def test_a_users_files_are_not_replaced_unless_forced(chirpfix, refusal, tmp_path):
    (tmp_path / "a2.wav").write_text("mine")
    assert "--force" in refusal("simulate", "walk", "-o", tmp_path, "--seconds", 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    chirpfix("simulate", "walk", "-o", tmp_path, "--seconds", 1, "--force")
    assert soundfile.info(tmp_path / "a2.wav").samplerate == 48_000


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["wlak"], 'Did you mean "walk"'),
        (["hour"], "--arrivals"),
        (["building", "--seconds", 80_000], "fewer seconds"),
        (["walk", "--seconds", "nan"], ">= 1"),
        (["walk", "--set", "speed_ms=2"], 'Did you mean "speed_mps"'),
        (["walk", "--set", "rate_hz=0"], ">= 0.001"),
        (["walk", "--set", "tags"], "write a number"),
        (["walk", "--set", "band_hz=[100, 200]"], "2000 Hz wide"),
        (["walk", "--set", "second_microphone=[10, 0, 0]"], "in metres"),
    ],
)
def test_a_mistake_is_refused_with_advice_and_nothing_is_written(refusal, tmp_path, words, advice):
    assert advice in refusal("simulate", *words, "-o", tmp_path)
    assert not list(tmp_path.iterdir())
