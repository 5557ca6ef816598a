"""init, ping, detect, locate, survey and solve, as a user runs them."""

import re

import numpy as np
import pytest
import soundfile
import tomlkit
from scipy import signal
from scipy.spatial.distance import pdist

from air import SOUND_MPS, add_ping, silence
from chirpfix.site import load_site


@pytest.fixture
def site(chirpfix, tmp_path):
    chirpfix("init", tmp_path / "site.toml")
    return tmp_path / "site.toml"


def saved(path, sound, rate=48_000, subtype="PCM_24"):
    soundfile.write(path, sound, rate, subtype)
    return path


def test_the_starter_site_works_as_it_is_and_is_never_overwritten(chirpfix, refusal, site, tmp_path):
    chirpfix("ping", site, "badge", "-o", tmp_path / "ping.wav")
    (arrival,) = chirpfix("detect", site, tmp_path / "ping.wav")
    assert (arrival["source"], arrival["t"]) == ("badge", pytest.approx(0, abs=1e-5))
    assert len(arrival["features"]) == 9
    assert load_site(site, solving=True).tags
    assert "there already" in refusal("init", site)


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [
        ("a.wav", 44_100, "PCM_16"),
        ("a.flac", 96_000, "PCM_24"),
        ("a.WAV", 192_000, "FLOAT"),
        ("a.wav", 48_000, "PCM_32"),
    ],
)
def test_any_common_format_gives_the_same_arrival(chirpfix, site, tmp_path, name, rate, subtype):
    sound = add_ping(silence(0.6, rate), 10, 0.2, rate=rate)
    path = saved(tmp_path / name, np.column_stack([silence(0.6, rate), sound]), rate, subtype)
    assert chirpfix("detect", site, path) == []
    (arrival,) = chirpfix("detect", site, path, "--channel", 2)
    assert (arrival["source"], arrival["t"]) == ("badge", pytest.approx(0.2, abs=1e-5))


def test_a_recording_that_was_cut_off_is_read_as_far_as_it_goes(chirpfix, site, tmp_path):
    path = saved(tmp_path / "a.wav", add_ping(silence(2), 10, 0.2))
    path.write_bytes(path.read_bytes()[:100_001])
    assert [arrival["source"] for arrival in chirpfix("detect", site, path)] == ["badge"]


def test_a_bad_recording_gets_its_cause_and_the_next_step(refusal, site, tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    assert "no such file" in refusal("detect", site, tmp_path / "missing.wav")
    assert "Save it as WAV or FLAC" in refusal("detect", site, tmp_path / "text.wav")
    assert "Record for longer" in refusal("detect", site, saved(tmp_path / "short.wav", silence(0.05)))
    assert "Record at 48000" in refusal("detect", site, saved(tmp_path / "low.wav", silence(1), 16_000))
    assert "NaN" in refusal("detect", site, saved(tmp_path / "nan.wav", silence(1) * np.nan, subtype="FLOAT"))
    assert "north.wav" in refusal("locate", site, tmp_path)
    assert "one channel per anchor" in refusal("locate", site, saved(tmp_path / "mono.wav", silence(1)))
    assert "use one of" in refusal("ping", site, "nobody", "-o", tmp_path / "a.wav")


@pytest.mark.parametrize(("first_hz", "last_hz", "length_s"), [(16_000, 21_000, 0.05), (8000, 500, 0.3)])
def test_anyones_chirps_are_timed_by_their_first_path(chirpfix, tmp_path, first_hz, last_hz, length_s):
    chirp = signal.chirp(np.arange(round(length_s * 44_100)) / 44_100, first_hz, length_s, last_hz)
    starts, sound = [3000, 50_000, 87_000, 120_000], silence(3.2, 44_100, noise=1e-3)
    for start in starts:
        sound[start : start + len(chirp)] += 0.01 * chirp
        sound[start + 300 : start + 300 + len(chirp)] += 0.02 * chirp
    path = saved(tmp_path / "a.wav", sound, 44_100)
    by_numbers = chirpfix("detect", "--chirp", f"{first_hz}:{last_hz}:{length_s}", path, "--plot", tmp_path / "a.png")
    by_file = chirpfix("detect", "--template", saved(tmp_path / "chirp.wav", 0.5 * chirp, 44_100), path)
    for arrivals in (by_numbers, by_file):
        assert [arrival["t"] * 44_100 for arrival in arrivals] == pytest.approx(starts, abs=0.5)
        assert len(arrivals[0]["features"]) == 9
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_one_multichannel_file_needs_no_speaker(chirpfix, site, tmp_path):
    site.write_text(re.sub(r"\[speakers\.[^\n]*\n(\w.*\n)+", "", site.read_text()))
    truth, channels = np.array([2.5, 3.5, 1.3]), []
    for seed, anchor in enumerate(load_site(site).anchors.values()):
        channels.append(silence(1.5, seed=seed))
        for sent_s in (0.1, 0.6, 1.1):
            add_ping(channels[-1], 10, sent_s + np.linalg.norm(truth - anchor.position) / 343.8)
    fixes = chirpfix("locate", site, saved(tmp_path / "all.flac", np.column_stack(channels)))
    assert [fix["t"] for fix in fixes] == pytest.approx([0.175, 0.675, 1.175], abs=2e-4)
    assert [fixes[-1][axis] for axis in "xyz"] == pytest.approx(truth, abs=0.005)
    assert len(fixes[-1]["los"]) == 6


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_positions(chirpfix, refusal, site, tmp_path):
    anchors, truth = load_site(site).anchors, np.array([[2.5, 3.5, 1.3], [6, 2, 0.9]])
    times_s = np.linalg.norm(truth[:, None] - [anchor.position for anchor in anchors.values()], axis=2) / SOUND_MPS
    rows = [list(anchors), *([f"{t:.7f}" for t in row] for row in times_s)]
    rows.insert(2, ["0.01", "0.02", "", "", "", ""])
    (tmp_path / "clean.csv").write_text("\n".join(map(",".join, rows)))
    german = "Messung\r\n" + "\r\n".join(map(";".join, rows)).upper().replace(".", ",")
    (tmp_path / "german.csv").write_text(german, encoding="utf-8-sig")
    fixes = chirpfix("solve", site, tmp_path / "clean.csv", "--speed", SOUND_MPS)
    assert [fix["row"] for fix in fixes] == [0, 2]
    assert np.array([[fix[axis] for axis in "xyz"] for fix in fixes]) == pytest.approx(truth, abs=0.003)
    assert chirpfix("solve", site, tmp_path / "german.csv", "--speed", SOUND_MPS) == fixes
    (tmp_path / "ms.csv").write_text(",".join(anchors) + "\n" + ",".join(map(str, times_s[0] * 1000)))
    assert "in metres" in refusal("solve", site, tmp_path / "clean.csv", "--height", 120)
    assert "in seconds" in refusal("solve", site, tmp_path / "ms.csv")


@pytest.fixture(scope="module")
def unsurveyed(chirpfix, tmp_path_factory):
    """A folder of the speakers' pings, and the anchors' true positions."""
    from chirpfix_tools.simulator import scenes

    folder = tmp_path_factory.mktemp("survey") / "site"
    chirpfix("simulate", "survey", "--seed", 3, "-o", folder)
    return folder, {name: microphone.position for name, microphone in scenes.survey(seed=3).microphones.items()}


def positions(rows):
    return np.array([[row[axis] for axis in "xyz"] for row in rows])


def test_a_survey_with_no_hints_finds_the_shape_but_does_not_guess_the_axes(chirpfix, refusal, unsurveyed):
    folder, truth = unsurveyed
    before = (folder / "site.toml").read_text()
    rows = chirpfix("survey", folder / "site.toml", folder)
    assert pdist(positions(rows)) == pytest.approx(pdist(list(truth.values())), abs=0.04)
    assert "near = " in refusal("survey", folder / "site.toml", folder, "--write")
    assert (folder / "site.toml").read_text() == before


@pytest.mark.parametrize("mirror", [1, -1])
def test_known_points_fix_the_axes_and_the_mirror_image_and_comments_stay(chirpfix, unsurveyed, tmp_path, mirror):
    folder, truth = unsurveyed
    truth = {name: np.multiply(position, (mirror, 1, 1)) for name, position in truth.items()}
    document = tomlkit.parse("# my flat\n" + (folder / "site.toml").read_text())
    for name in ("a1", "a2", "a3", "a4"):
        document["anchors"][name]["near"] = truth[name].round(1).tolist()
    (tmp_path / "site.toml").write_text(tomlkit.dumps(document))
    chirpfix("survey", tmp_path / "site.toml", folder, "--write")
    written = [anchor.position for anchor in load_site(tmp_path / "site.toml").anchors.values()]
    assert np.array(written) == pytest.approx(np.array(list(truth.values())), abs=0.15)
    assert (tmp_path / "site.toml").read_text().startswith("# my flat\n")


def test_a_survey_of_level_anchors_asks_for_their_heights_and_then_succeeds(chirpfix, refusal, tmp_path):
    from chirpfix_tools.simulator import scenes

    folder = tmp_path / "level"
    chirpfix("simulate", "ceiling", "--set", "tags=0", "--set", "seconds=14", "-o", folder)
    truth = {name: microphone.position for name, microphone in scenes.ceiling(tags=0, seconds=14).microphones.items()}
    assert "`height`" in refusal("survey", folder / "site.toml", folder, "--write")
    document = tomlkit.parse((folder / "site.toml").read_text())
    for name, position in truth.items():
        document["anchors"][name]["height"] = position[2]
    (folder / "site.toml").write_text(tomlkit.dumps(document))
    rows = chirpfix("survey", folder / "site.toml", folder, "--write")
    assert positions(rows) == pytest.approx(np.array(list(truth.values())), abs=0.05)
