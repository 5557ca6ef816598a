"""What the integer path loses by cancelling nothing, on whole simulated sites."""

from collections.abc import Iterator
from typing import Any

from chirpfix.los.classifier import LosClassifier
from chirpfix.sound.detector import Detector
from chirpfix.sound.integer import IntegerArithmetic
from chirpfix.sound.paired import PairedDetector
from chirpfix.sound.ping import PING_S
from chirpfix_tools.fixed_point.accuracy import ON_TIME_S, nearest, percent
from chirpfix_tools.learning.simulated import came_straight
from chirpfix_tools.simulator import render, scenes


def busy_sites(seed: int, seconds: float) -> Iterator[dict[str, Any]]:
    classifier = LosClassifier.load()
    for make_scene in (scenes.walk, scenes.crowd, scenes.tone):
        scene = make_scene(seed=seed, seconds=seconds)
        band_hz, codes, sounds = scene.site.signal.band_hz, scene.site.sources_by_code(None), render(scene)
        for way in ("integer", "full"):
            on_time, right, invented = [], [], 0
            for anchor, sound in sounds.items():
                detector: Detector | PairedDetector = Detector(band_hz, codes)
                if way == "integer":
                    detector = PairedDetector(band_hz, codes, arithmetic=IntegerArithmetic())
                detections = [*detector.hear(sound), *detector.finish()]
                invented += len(detections)
                for ping in scene.emissions:
                    if not (truth := scene.true_arrival(ping, anchor)):
                        continue
                    if found := nearest(detections, scene.site.source(ping.source).code, truth.t):
                        invented -= 1
                        called_los = classifier.judge(found.channel, found.radial_mps).p_los >= 0.5
                        right.append(called_los == came_straight(found, truth.t, truth.los))
                    if truth.los and 0 < truth.t < seconds - 2 * PING_S:
                        on_time.append(found is not None and abs(found.t_s - truth.t) < ON_TIME_S)
            yield {
                "scene": make_scene.__name__,
                "detector": way,
                "clear_pings": len(on_time),
                "within_5cm_pct": percent(on_time),
                "los_right_pct": percent(right),
                "invented": invented,
            }
