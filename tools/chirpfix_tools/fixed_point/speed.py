"""Processor time of each arithmetic, on one anchor's recording of a simulated walk."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from chirpfix.sound.detector import Detector
from chirpfix.sound.integer import IntegerArithmetic
from chirpfix.sound.paired import PairedDetector
from chirpfix.sound.ping import SAMPLE_RATE, Sweep, ping_waveform
from chirpfix.sound.plain import PlainDetector
from chirpfix.sound.receiver import Receiver
from chirpfix_tools.simulator import scenes
from chirpfix_tools.simulator.recording import recording

REPEATS = 3  # the fastest counts


def speeds(seed: int, seconds: float) -> Iterator[dict[str, Any]]:
    scene = scenes.walk(seed=seed, seconds=seconds)
    sound = recording(scene, next(iter(scene.microphones)))
    band_hz, codes = scene.site.signal.band_hz, scene.site.sources_by_code(None)
    template = partial(PlainDetector, ping_waveform(max(codes), band_hz), SAMPLE_RATE, Sweep.in_band(band_hz))
    ways: dict[tuple[str, str], Callable[[], Detector | Receiver]] = {
        ("template", "float"): lambda: template(SAMPLE_RATE),
        ("template", "integer"): lambda: template(SAMPLE_RATE, IntegerArithmetic()),
        ("paired", "float"): lambda: PairedDetector(band_hz, codes),
        ("paired", "integer"): lambda: PairedDetector(band_hz, codes, arithmetic=IntegerArithmetic()),
        ("full", "float"): lambda: Detector(band_hz, codes),
    }
    for (name, arithmetic), make in ways.items():
        spent_s = []
        for _ in range(REPEATS):
            detector, began_s = make(), time.process_time()
            for start in range(0, len(sound), SAMPLE_RATE):
                detector.hear(sound[start : start + SAMPLE_RATE])
            spent_s.append(time.process_time() - began_s)
        yield {"detector": name, "arithmetic": arithmetic, "ms_per_s": round(1000 * min(spent_s) / seconds, 1)}
