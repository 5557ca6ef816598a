"""The integer path beside the float path, the full detector and the truth, on simulated rooms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import NINE, feature_row
from chirpfix.sound.channel import Detection
from chirpfix.sound.detector import Detector
from chirpfix.sound.integer import IntegerArithmetic, to_q15
from chirpfix.sound.paired import PairedDetector
from chirpfix.sound.ping import PING_S, SAMPLE_RATE, Sweep, ping_waveform
from chirpfix.sound.plain import PlainDetector
from chirpfix.sound.receiver import ReadDetection, Receiver
from chirpfix_tools.learning.simulated import SAME_PING_S
from chirpfix_tools.learning.varied_rooms import ANCHOR, varied_scene
from chirpfix_tools.simulator import Scene, Standing, render

# Decibels added to every source, and then to the microphone's gain.
LEVELS = {"quiet": (-15, 0), "usual": (0, 0), "loud": (0, 30), "clipped": (0, 70)}
CLOSE_SAMPLES = 0.1
ON_TIME_S = 0.05 / 343  # 5 cm of path

Found = TypeVar("Found", bound=Detection)


@dataclass(frozen=True)
class Heard:
    """One line-of-sight ping, as each way of listening found it."""

    detector: str
    level: str
    true_s: float
    moving: bool
    overlapped: bool
    integer: ReadDetection | None
    same_samples: Detection | None  # the float path, on the Q15 samples
    unrounded: Detection | None  # the float path, on the sound before it was rounded to them
    full: Detection | None


def hear_room(seed: int, number: int) -> Iterator[Heard]:
    scene = varied_scene(seed, number)
    sounds = {source_db: _sound(scene, source_db) for source_db in {source_db for source_db, _ in LEVELS.values()}}
    for level, (source_db, gain_db) in LEVELS.items():
        yield from _hear(scene, level, (sounds[source_db] * 10 ** (gain_db / 20)).clip(-1, 1))


def _sound(scene: Scene, source_db: float) -> np.ndarray:
    sources = {name: replace(s, level_db_spl=s.level_db_spl + source_db) for name, s in scene.sources.items()}
    microphone = replace(scene.microphones[ANCHOR], gain_db=0)
    return render(replace(scene, sources=sources, microphones={ANCHOR: microphone}))[ANCHOR]


def _hear(scene: Scene, level: str, sound: np.ndarray) -> Iterator[Heard]:
    band_hz, codes = scene.site.signal.band_hz, scene.site.sources_by_code(None)
    paired = _three_ways(lambda arithmetic: PairedDetector(band_hz, codes, SAMPLE_RATE, arithmetic), sound)
    detector = Detector(band_hz, codes)
    full = detector.hear(sound) + detector.finish()
    for ping in scene.emissions:
        if not ((truth := scene.true_arrival(ping, ANCHOR)) and truth.los):
            continue
        code = scene.site.source(ping.source).code
        moving = not isinstance(scene.sources[ping.source].motion, Standing)
        overlapped = any(0 < abs(other.t_s - ping.t_s) < PING_S for other in scene.emissions)
        ways = {"paired": [nearest(detections, code, truth.t) for detections in paired]}
        if not moving:
            ways["template"] = _by_template(band_hz, code, sound, truth.t)
        by_full = nearest(full, code, truth.t)
        for name, (integer, same_samples, unrounded) in ways.items():
            yield Heard(name, level, truth.t, moving, overlapped, integer, same_samples, unrounded, by_full)


def _by_template(band_hz: tuple[float, float], code: int, sound: np.ndarray, t_s: float) -> list[ReadDetection | None]:
    """Only the sound around this ping is searched, since each has its own template."""
    template, sweep = ping_waveform(code, band_hz), Sweep.in_band(band_hz)
    first = max(round((t_s - SAME_PING_S) * SAMPLE_RATE), 0)
    part = sound[first : first + round((PING_S + 2 * SAME_PING_S) * SAMPLE_RATE)]
    ways = _three_ways(lambda sums: PlainDetector(template, SAMPLE_RATE, sweep, SAMPLE_RATE, sums), part)
    return [nearest([replace(d, t_s=d.t_s + first / SAMPLE_RATE) for d in found], 0, t_s) for found in ways]


def _three_ways(make: Callable[[IntegerArithmetic | None], Receiver], sound: np.ndarray) -> list[list[ReadDetection]]:
    rounded = to_q15(sound) / np.float32(2**15)
    ways = (make(IntegerArithmetic()), sound), (make(None), rounded), (make(None), sound)
    return [receiver.hear(samples) + receiver.finish() for receiver, samples in ways]


def nearest(detections: Sequence[Found], code: int, t_s: float) -> Found | None:
    near = [d for d in detections if d.code == code and abs(d.t_s - t_s) < SAME_PING_S]
    return min(near, key=lambda d: abs(d.t_s - t_s), default=None)


def gaps_in_samples(heard: Sequence[Heard], other: str) -> np.ndarray:
    """From the integer path to `other`. A ping that only one of them found is infinitely far."""
    pairs = [(ping.integer, getattr(ping, other)) for ping in heard]
    return np.array([abs(a.t_s - b.t_s) * SAMPLE_RATE if a and b else np.inf for a, b in pairs if a or b])


def agreement(heard: Sequence[Heard]) -> Iterator[dict[str, Any]]:
    for detector in ("template", "paired"):
        for level in (*LEVELS, "all"):
            chosen = [ping for ping in heard if ping.detector == detector and level in (ping.level, "all")]
            same, unrounded = gaps_in_samples(chosen, "same_samples"), gaps_in_samples(chosen, "unrounded")
            yield {
                "detector": detector,
                "level": level,
                "arrivals": len(same),
                "close_pct": percent(same <= CLOSE_SAMPLES),
                "median_samples": _quantile(same, 0.5),
                "p99_samples": _quantile(same, 0.99),
                "close_to_unrounded_pct": percent(unrounded <= CLOSE_SAMPLES),
            }


def against_truth(heard: Sequence[Heard]) -> Iterator[dict[str, Any]]:
    paired = [ping for ping in heard if ping.detector == "paired"]
    usual = [ping for ping in paired if ping.level == "usual"]
    groups = {
        "still": [ping for ping in usual if not ping.moving and not ping.overlapped],
        "moving": [ping for ping in usual if ping.moving and not ping.overlapped],
        "overlapped": [ping for ping in usual if ping.overlapped],
    } | {level: [p for p in paired if p.level == level and not p.overlapped] for level in ("quiet", "clipped")}
    for group, pings in groups.items():
        row: dict[str, Any] = {"pings": group, "count": len(pings)}
        for way in ("integer", "full"):
            errors_s = np.array([abs(found.t_s - p.true_s) for p in pings if (found := getattr(p, way))])
            row[f"{way}_found_pct"] = percent(np.arange(len(pings)) < len(errors_s))
            row[f"{way}_within_5cm_pct"] = percent(errors_s < ON_TIME_S)
            row[f"{way}_median_samples"] = _quantile(errors_s * SAMPLE_RATE, 0.5)
        apart = gaps_in_samples([ping for ping in pings if ping.integer and ping.full], "full")
        yield row | {"apart_median_samples": _quantile(apart, 0.5), "close_pct": percent(apart <= CLOSE_SAMPLES)}


def feature_errors(heard: Sequence[Heard]) -> Iterator[dict[str, Any]]:
    """Beside the float path's features as the classifier gets them, which is rounded."""
    classifier = LosClassifier.load()
    ours, theirs = [], []
    for ping in heard:
        if (integer := ping.integer) and (other := ping.same_samples):
            ours.append([*integer.nine, classifier.judge(integer.channel, integer.radial_mps).p_los])
            row = feature_row(other.channel, other.radial_mps)[: len(NINE)]
            theirs.append([*row, classifier.judge(other.channel, other.radial_mps).p_los])
    if not ours:
        return
    for name, errors, values in zip(
        (*NINE, "p_los"), np.abs(np.subtract(ours, theirs)).T, np.transpose(theirs), strict=True
    ):
        spread = round(float(values.std()), 4)
        yield {"feature": name, "spread": spread, "median": _quantile(errors, 0.5), "p99": _quantile(errors, 0.99)}


def percent(hits: np.ndarray | list[bool]) -> float | None:
    return round(100 * float(np.mean(hits)), 2) if len(hits) else None


def _quantile(values: np.ndarray, share: float) -> float | None:
    return round(float(np.quantile(values, share, method="higher")), 4) if len(values) else None
