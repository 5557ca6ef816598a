"""The files that make a MicroPython board a tag, and copying them over USB."""

import json
import sys
import zlib
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.site import Site, Speaker
from chirpfix.sound.ping import ping_waveform
from chirpfix_tools.provisioning.programs import run

Pins = tuple[int, int, int]

# The firmware enforces these two itself, and a test keeps the copies equal.
LOUDEST_DB = -6
SHORTEST_INTERVAL_S = 0.25

BEFORE_COPYING = """
import machine, os, sys
assert hasattr(machine, "I2S"), "this MicroPython has no I2S"
assert pins or sys.platform in ("rp2", "esp32"), "this board has no default pins, so give --pins"
assert not pins or sys.platform != "rp2" or pins[1] == pins[0] + 1, "on a Pico, LRC must be the pin after BCLK"
if "main.py" in os.listdir() and "tag.json" not in os.listdir():
    kept = "main.py.old"
    while kept in os.listdir():
        kept += ".old"
    os.rename("main.py", kept)
"""
AFTER_COPYING = "import main; main.load()"


def tag_files(site: Site, name: str, interval_s: float, pins: Pins | None) -> dict[str, bytes]:
    source = site.source(name)
    if isinstance(source, Speaker) and source.anchor:
        raise ChirpfixError(
            f'"{name}" is played by the anchor "{source.anchor}". Give a tag, or a speaker that stands on its own.'
        )
    ping = np.round(ping_waveform(source.code, site.signal.band_hz) * 32767).astype("<i2").tobytes()
    settings = {"version": 1, "name": name, "level_db": source.level_db, "interval_s": interval_s, "pins": pins}
    return {
        "tag.json": json.dumps({**settings, "ping_crc32": zlib.crc32(ping)}).encode(),
        "ping.raw": ping,
        "main.py": files("chirpfix").joinpath("firmware/tag/main.py").read_bytes(),
    }


def copy_to_board(contents: dict[str, bytes], port: str, pins: Pins | None) -> None:
    """The board checks what it was given, and then restarts. A main.py of its owner's is kept as main.py.old."""
    import mpremote

    with TemporaryDirectory() as scratch:
        steps = ["exec", f"pins = {pins}{BEFORE_COPYING}", "+"]
        for name, content in contents.items():
            Path(scratch, name).write_bytes(content)
            steps += ["cp", name, f":{name}", "+"]
        steps += ["exec", AFTER_COPYING, "+", "reset"]
        try:
            run(sys.executable, "-m", mpremote.__name__, "connect", port, *steps, cwd=Path(scratch), last_lines=1)
        except ChirpfixError as error:
            cause = str(error).partition(": ")[2].removeprefix("AssertionError: ").rstrip(".")
            advice = "The board needs MicroPython, a data cable, and no other program on its port; see --port."
            raise ChirpfixError(f"the board was not flashed: {cause}. {advice}") from error
