import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from air import BAND_HZ, add_ping, silence
from chirpfix.los.features import NINE
from chirpfix.sound.integer import IntegerArithmetic, to_q15
from chirpfix.sound.paired import PairedDetector
from chirpfix.sound.plain import linear_chirp
from chirpfix_tools.cli import main
from chirpfix_tools.fixed_point import accuracy, vectors
from chirpfix_tools.fixed_point.command import command as bench

VECTORS = Path(__file__).with_name("integer_vectors")
SITE = "name = 'lab'\n[tags.badge]\ncode = 3\n[tags.cart]\ncode = 5\n"


def hear(sound, codes=(1, 3, 5), band_hz=BAND_HZ, rate=48_000):
    detector = PairedDetector(band_hz, codes, rate, IntegerArithmetic())
    return detector.hear(sound) + detector.finish()


def rows_of(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def detect(*arguments):
    return CliRunner().invoke(main, ["detect", *map(str, arguments)])


@pytest.mark.parametrize("radial_mps", [-4, -0.3, 0, 1.5])
@pytest.mark.parametrize("gain", [0.0003, 0.5, 30])
def test_a_moving_ping_is_named_and_timed_from_quiet_to_clipped(radial_mps, gain):
    (found,) = hear(add_ping(silence(0.6), 3, 0.20001, gain, radial_mps))
    assert found.code == 3
    assert found.t_s == pytest.approx(0.20001, abs=0.5 / 48_000)
    assert found.radial_mps == pytest.approx(radial_mps, abs=0.02)


@pytest.mark.parametrize(
    ("rate", "band_hz"),
    [(44_100, BAND_HZ), (96_000, (20_500, 23_000)), (48_000, (1000, 3000)), (48_000, (4000, 12_000))],
)
def test_other_rates_and_bands_are_timed_too(rate, band_hz):
    sound = add_ping(silence(0.6, rate), 5, 0.2, radial_mps=1, rate=rate, band_hz=band_hz)
    (found,) = hear(sound, band_hz=band_hz, rate=rate)
    assert found.t_s == pytest.approx(0.2, abs=0.05 / (band_hz[1] - band_hz[0]))


def test_the_first_path_is_timed_when_a_stronger_echo_has_another_doppler_shift():
    (found,) = hear(add_ping(add_ping(silence(0.7), 3, 0.2, 0.002, 1.5), 3, 0.212, 0.004, -1))
    assert found.t_s == pytest.approx(0.2, abs=1 / 48_000)
    assert found.radial_mps == pytest.approx(1.5, abs=0.02)


def test_silence_noise_a_click_and_a_strangers_ping_give_no_arrival():
    click = silence(1)
    click[20_000] = 1
    for sound in (np.zeros(48_000, np.float32), silence(5, noise=2), click, add_ping(silence(1), 9, 0.3)):
        assert hear(sound) == []
    assert hear(add_ping(silence(1), 3, 0.3), codes=()) == []


def test_the_readings_are_the_same_to_the_bit_however_the_sound_is_cut():
    samples = to_q15(add_ping(add_ping(silence(1), 3, 0.01), 5, 0.83, radial_mps=1))

    def readings(block):
        detector = PairedDetector(BAND_HZ, (3, 5), arithmetic=IntegerArithmetic())
        found = [r for at in range(0, len(samples), block) for r in detector.read(samples[at : at + block])]
        return [(r.code, r.start, r.stretch, r.edge.sigma, r.edge.nine) for r in found + detector.flush()]

    assert len(readings(48_000)) == 2
    assert readings(48_000) == readings(1920) == readings(777)


@pytest.mark.parametrize("rooms", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_99_percent_of_clear_arrivals_are_within_a_tenth_of_a_sample_of_the_float_path(rooms):
    rows = rows_of(CliRunner().invoke(bench, ["--rooms", rooms, "--seed", "7"]))
    agreement = [row for row in rows if "level" in row]
    assert {row["level"] for row in agreement} == {*accuracy.LEVELS, "all"}
    assert all(row["arrivals"] >= 2 * rooms for row in agreement)
    assert all(row["close_pct"] >= 99 for row in agreement if row["level"] == "all")
    assert all(row["median"] < 0.03 * row["spread"] for row in rows if "feature" in row)
    assert all(row["integer_within_5cm_pct"] >= 90 for row in rows if row.get("pings") in ("still", "moving"))


def test_the_committed_vectors_are_what_the_code_gives():
    stored = json.loads((VECTORS / "expected.json").read_text())
    assert (stored["version"], len(stored["cases"])) == (vectors.VERSION, 4)
    for name, case in stored["cases"].items():
        assert [reading["code"] for reading in case["readings"]] == [vectors.CODE]
        advice = f"if the change is meant, run: chirpfix bench integer --vectors {VECTORS}"
        assert vectors.expected(soundfile.read(VECTORS / name, dtype="int16")[0]) == case, advice


def test_the_exported_tables_let_c_reproduce_the_vectors_baseband(tmp_path, program):
    rows_of(CliRunner().invoke(bench, ["--vectors", tmp_path, "--tables", tmp_path / "tables.h"]))
    source = Path(__file__).with_name("integer_baseband.c")
    subprocess.run([program("cc"), "-I", tmp_path, source, "-o", tmp_path / "baseband"], check=True)
    for name, case in json.loads((tmp_path / "expected.json").read_text())["cases"].items():
        samples = soundfile.read(tmp_path / name, dtype="int16")[0].tobytes()
        printed = subprocess.run([tmp_path / "baseband"], input=samples, capture_output=True, check=True).stdout
        assert list(map(int, printed.split())) == case["baseband"]["excerpt"]


def test_detect_with_integer_names_a_sites_moving_tag_as_the_full_detector_does(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    soundfile.write(tmp_path / "a.wav", add_ping(add_ping(silence(1), 3, 0.1), 5, 0.6, radial_mps=1), 48_000)
    full, integer = (rows_of(detect(tmp_path / "site.toml", tmp_path / "a.wav", *flag)) for flag in ([], ["--integer"]))
    assert [row["source"] for row in integer] == ["badge", "cart"]
    assert [row["t"] for row in integer] == pytest.approx([row["t"] for row in full], abs=0.5 / 48_000)
    assert (integer[0].keys(), tuple(integer[0]["features"])) == (full[0].keys(), NINE)


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("option", ["--chirp", "--template"])
def test_detect_with_integer_times_a_plain_chirp(tmp_path, option, noise):
    chirp, sound = linear_chirp(16_000, 21_000, 0.05, 48_000), silence(1, noise=noise)
    sound[12_000:14_400] += 0.1 * chirp
    soundfile.write(tmp_path / "a.wav", sound, 48_000)
    soundfile.write(tmp_path / "chirp.wav", 0.01 * chirp, 48_000)
    value = "16000:21000:0.05" if option == "--chirp" else tmp_path / "chirp.wav"
    (row,) = rows_of(detect(option, value, tmp_path / "a.wav", "--integer"))
    assert row["t"] == pytest.approx(0.25, abs=0.1 / 48_000)


def test_a_template_too_long_for_a_direct_sum_is_refused_with_the_way_out(tmp_path):
    soundfile.write(tmp_path / "a.wav", silence(3), 48_000)
    result = detect("--chirp", "16000:21000:2", tmp_path / "a.wav", "--integer")
    assert result.exit_code == 1
    assert "Use a shorter or narrower one, or floating point" in result.output
