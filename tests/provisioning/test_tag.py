"""The tag's firmware under real MicroPython, with a file in place of the amplifier."""

import json
import os
import pty
import subprocess
import sys
import tty

import numpy as np
import pytest

from chirpfix.site import Signal
from chirpfix.sound.detector import Detector
from chirpfix.sound.ping import PEAK
from chirpfix_tools.provisioning import tag

RATE = 48_000
SOURCES = """\
[anchors.door]
[speakers.door-speaker]
code = 1
anchor = "door"
distance = 0.05
[speakers.corner]
code = 2
[tags.badge]
code = 3
[tags.loud]
code = 4
level_db = 0
"""
MACHINE = """\
class Pin:
    def __init__(self, number):
        self.number = number

class I2S:
    TX, MONO = "tx", "mono"

    def __init__(self, bus, *, sck, ws, sd, mode, bits, format, rate, ibuf):
        assert (mode, bits, format, rate) == ("tx", 16, "mono", 48000)
        print(sck.number, ws.number, sd.number, clock_hz)
        self.file = open("played.raw", "wb")

    def write(self, buffer):
        if self.file.tell() > 2 * 48000 * 8:
            raise SystemExit
        return self.file.write(buffer)

    def deinit(self):
        self.file.close()

clock_hz = None

def freq(hz):
    global clock_hz
    clock_hz = hz

def reset():
    pass
"""
SYS = "platform = {!r}\n"
START = """\
import random, sys, stand_in_machine, stand_in_sys
random.seed(1)
sys.modules["machine"], sys.modules["sys"] = stand_in_machine, stand_in_sys
"""


@pytest.fixture
def site_file(tmp_path):
    (tmp_path / "site.toml").write_text(SOURCES)
    return tmp_path / "site.toml"


@pytest.fixture
def board(tmp_path):
    (folder := tmp_path / "board").mkdir()
    (folder / "stand_in_machine.py").write_text(MACHINE)
    (folder / "stand_in_sys.py").write_text(SYS.format("rp2"))
    return folder


@pytest.fixture
def power_on(program, board):
    def run(script="exec(open('main.py').read())"):
        words = [program("micropython"), "-X", "heapsize=150K", "-c", START + script]  # less than a Pico has free
        return subprocess.run(words, cwd=board, capture_output=True, text=True, timeout=60)

    return run


def played(board):
    return np.fromfile(board / "played.raw", "<i2").astype(np.float32) / 32768


def heard(samples):
    detector = Detector(Signal().band_hz, [1, 2, 3, 4])
    noisy = samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)
    return detector.hear(np.pad(noisy, (0, RATE // 2))) + detector.finish()


@pytest.mark.parametrize(("name", "code"), [("badge", 3), ("corner", 2)])
def test_what_it_plays_is_detected_as_that_source_at_jittered_times(chirpfix, site_file, board, power_on, name, code):
    chirpfix("tag", "flash", site_file, name, "--interval", 0.5, "-o", board)
    assert power_on().stdout.split() == ["16", "17", "18", "120000000"]
    detections = heard(played(board))
    gaps_s = np.diff([detection.t_s for detection in detections])
    assert {detection.code for detection in detections} == {code}
    assert len(detections) >= 13 and gaps_s.min() > 0.399 and gaps_s.max() < 0.601 and gaps_s.std() > 0.03
    assert np.abs(played(board)).max() == pytest.approx(PEAK / 10, rel=0.05)  # the default level is -20 dB


def test_the_firmware_limits_the_level_and_the_rate_whatever_its_settings_say(chirpfix, site_file, board, power_on):
    chirpfix("tag", "flash", site_file, "loud", "-o", board)
    settings = json.loads((board / "tag.json").read_text())
    (board / "tag.json").write_text(json.dumps({**settings, "level_db": 20, "interval_s": 0}))
    power_on()
    assert np.abs(played(board)).max() == pytest.approx(PEAK * 10 ** (tag.LOUDEST_DB / 20), rel=0.05)
    assert np.diff([d.t_s for d in heard(played(board))]).mean() == pytest.approx(tag.SHORTEST_INTERVAL_S, rel=0.1)


def test_an_esp32_keeps_its_clock_and_takes_other_pins(chirpfix, site_file, board, power_on):
    (board / "stand_in_sys.py").write_text(SYS.format("esp32"))
    chirpfix("tag", "flash", site_file, "badge", "--pins", 26, 25, 22, "-o", board)
    assert power_on().stdout.split() == ["26", "25", "22", "None"]


def test_a_damaged_ping_is_never_played(chirpfix, site_file, board, power_on):
    chirpfix("tag", "flash", site_file, "badge", "-o", board)
    os.truncate(board / "ping.raw", 4096)
    done = power_on()
    assert "chirpfix tag flash" in done.stdout + done.stderr
    assert not (board / "played.raw").exists()


@pytest.fixture
def port(program, board):
    """MicroPython's own raw REPL on a pty. It ends at a soft reset, so a loop restarts it as a board would."""
    (board / "start.py").write_text(START)
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    with subprocess.Popen(
        [sys.executable, "-c", USB, program("micropython")], stdin=ours, stdout=ours, cwd=board
    ) as usb:
        yield os.ttyname(theirs)
        usb.terminate()
    os.close(ours)
    os.close(theirs)


USB = """
import os, pty, select, sys, tty
restarted = False
while True:
    pid, repl = pty.fork()
    if pid == 0:
        tty.setraw(0)
        os.execv(sys.argv[1], [sys.argv[1], "-i", "start.py"])
    greeting = b""
    while not greeting.endswith(b">>> "):
        greeting += os.read(repl, 1024)
    if restarted:
        os.write(1, b"MPY: soft reboot\\r\\n")
        os.write(repl, b"\\x01")
    try:
        while True:
            for ready in select.select([0, repl], [], [])[0]:
                os.write(1 if ready else repl, os.read(ready, 1024))
    except OSError:
        restarted = True
"""


def test_mpremote_copies_a_working_tag_and_keeps_the_owners_program(chirpfix, site_file, board, port, power_on):
    (board / "main.py").write_text("print('mine')\n")
    chirpfix("tag", "flash", site_file, "loud", "--port", port)
    chirpfix("tag", "flash", site_file, "badge", "--port", port)
    power_on()
    assert {detection.code for detection in heard(played(board))} == {3}
    assert [file.read_text() for file in board.glob("main.py.old*")] == ["print('mine')\n"]


def test_pins_that_a_pico_cannot_use_are_refused_before_copying(refusal, site_file, board, port):
    assert "the pin after BCLK" in refusal("tag", "flash", site_file, "badge", "--port", port, "--pins", 2, 9, 4)
    assert not (board / "tag.json").exists()


def test_a_missing_board_and_an_anchors_speaker_are_explained(refusal, site_file, tmp_path):
    assert "data cable" in refusal("tag", "flash", site_file, "badge", "--port", tmp_path / "no-port")
    assert 'played by the anchor "door"' in refusal("tag", "flash", site_file, "door-speaker", "-o", tmp_path / "x")
