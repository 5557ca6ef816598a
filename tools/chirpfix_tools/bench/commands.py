"""Whole commands, start-up included, on a usual input and on one ten times as long."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.site import load_site
from chirpfix_tools.bench.timing import Figure

CHIRPFIX = [sys.executable, "-c", "from chirpfix_tools.cli import main; main()"]
USUAL_S, USUAL_ROWS = 20, 300


def wall_s(*words: object, rounds: int = 1) -> float:
    times_s = []
    for _ in range(rounds):
        started_s = time.perf_counter()
        subprocess.run([str(word) for word in words], check=True, capture_output=True)
        times_s.append(time.perf_counter() - started_s)
    return min(times_s)


def help_figure() -> Figure:
    ours_s, bare_s = wall_s(*CHIRPFIX, "--help", rounds=9), wall_s(sys.executable, "-c", "", rounds=9)
    more_s = ours_s - bare_s
    return Figure(
        "chirpfix --help; beside bare Python", ours_s, bare_s, "s", f"{more_s:.2f} s more", "0.2 s", more_s <= 0.2
    )


def command_times(seed: int) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        usual, longer = (_run_all(Path(scratch) / str(scale), scale, seed) for scale in (1, 10))
        for (command, given, usual_s), (_, _, longer_s) in zip(usual, longer, strict=True):
            yield {"command": command, "usual_input": given, "usual_s": usual_s, "ten_times_s": longer_s}


def _run_all(folder: Path, scale: int, seed: int) -> Iterator[tuple[str, str, float]]:
    site, one, six = folder / "site.toml", f"{USUAL_S} s, one anchor", f"{USUAL_S} s, six anchors"
    length = f"seconds={USUAL_S * scale}"
    yield "simulate", six, wall_s(*CHIRPFIX, "simulate", "walk", "--seed", seed, "--set", length, "-o", folder)
    yield "init", "none", wall_s(*CHIRPFIX, "init", folder / "new.toml")
    yield "ping", "none", wall_s(*CHIRPFIX, "ping", site, "tag-1", "-o", folder / "ping.flac")
    yield "detect", one, wall_s(*CHIRPFIX, "detect", site, folder / "a1.wav")
    yield "detect --chirp", one, wall_s(*CHIRPFIX, "detect", "--chirp", "16500:20500:0.05", folder / "a1.wav")
    yield "detect --template", one, wall_s(*CHIRPFIX, "detect", "--template", folder / "ping.flac", folder / "a1.wav")
    yield "locate", six, wall_s(*CHIRPFIX, "locate", site, folder)
    yield "survey", six, wall_s(*CHIRPFIX, "survey", site, folder)
    _write_table(folder / "table.csv", site, USUAL_ROWS * scale, seed)
    yield "solve", f"{USUAL_ROWS} rows, six anchors", wall_s(*CHIRPFIX, "solve", site, folder / "table.csv")


def _write_table(path: Path, site_file: Path, rows: int, seed: int) -> None:
    anchors, rng = load_site(site_file).anchors, np.random.default_rng(seed)
    places = rng.uniform((1, 1, 0.8), (7, 5, 1.8), (rows, 1, 3))
    range_m = np.linalg.norm(places - np.array([anchor.position for anchor in anchors.values()]), axis=2)
    range_m += rng.normal(0, 0.005, range_m.shape) + (rng.random(range_m.shape) < 0.08) * rng.uniform(0.1, 2)
    np.savetxt(path, range_m / NOMINAL_SOUND_MPS, delimiter=",", header=",".join(anchors), comments="")
