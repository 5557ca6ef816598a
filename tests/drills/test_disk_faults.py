"""A process that writes the site file, the models and the history is killed, or finds the disk full."""

import random
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest

from chirpfix.history import HistoryWriter, history_path, read_history
from chirpfix.hub.site_file import SiteFile
from chirpfix.site import load_site
from chirpfix.site.outputs import History
from chirpfix.site_model import SiteModel
from live import process

WRITER = Path(__file__).with_name("writer.py")
ENTRIES_PER_WRITE = 50


@pytest.fixture
def path(tmp_path):
    (tmp_path / "site.toml").write_text('name = "lab"\n[anchors.door]\n')
    return tmp_path / "site.toml"


def writer(path, *words):
    return process(sys.executable, WRITER, path, *words, stdout=subprocess.PIPE, text=True)


def assert_whole(path, rounds):
    """All that the writer reported in so many rounds is there."""
    assert "door" in load_site(path).anchors and path.read_text().endswith("# end\n")
    assert SiteFile(path, "lab").problem is None
    models = msgspec.json.decode(path.with_name("site.models.json").read_bytes())["models"]
    assert len(msgspec.convert(models[-1], SiteModel).onnx) == 200_000
    entries = len(list(read_history(history_path(path), "event")))
    assert entries >= rounds * ENTRIES_PER_WRITE and entries % ENTRIES_PER_WRITE == 0


@pytest.mark.parametrize("kills", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_a_kill_in_the_middle_of_a_write_loses_nothing(path, kills):
    rng, rounds = random.Random(kills), 0
    for _ in range(kills):
        with writer(path) as writing:
            assert writing.stdout.readline() == "written\n"
            time.sleep(rng.uniform(0, 0.1))
            writing.kill()
            rounds += 1 + writing.stdout.read().count("written")
        assert_whole(path, rounds)


@pytest.mark.parametrize("room_bytes", [0, 5000, 40_000])
def test_a_full_disk_is_reported_and_loses_nothing_and_writing_resumes(path, room_bytes):
    with writer(path, room_bytes) as writing:
        said = writing.stdout.read().splitlines()
    assert said[0] == said[-1] == "written" and len(said) == 5
    assert all("disk" in line for line in said[1:4])
    assert_whole(path, 2)
    assert sorted(file.name for file in path.parent.glob(".*")) == [".site.toml.good"]


def test_a_history_whose_making_was_cut_short_is_begun_again(path):
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA auto_vacuum = FULL')"
    subprocess.run([sys.executable, "-c", code, history_path(path)], check=True)
    assert history_path(path).stat().st_size
    HistoryWriter(history_path(path)).write([], History(), 0)
    assert list(read_history(history_path(path), "fix")) == []


def test_a_site_file_that_an_editor_left_empty_on_a_full_disk_is_not_lost(path):
    SiteFile(path, "lab")
    path.write_text("")
    assert "door" in SiteFile(path, "lab").site.anchors
