"""Labelled examples from the simulator, heard through the anchor's own detector."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.signal import oaconvolve

from chirpfix.los.features import COLUMNS, feature_row
from chirpfix.sound.detector import Detection, Detector
from chirpfix_tools.learning.table import Table
from chirpfix_tools.learning.varied_rooms import ANCHOR, housing_response, varied_scene
from chirpfix_tools.output import progress
from chirpfix_tools.simulator import render

SAME_PING_S = 0.1  # an echo is never later than this
ON_TIME_CELLS = 1.0  # a later first path is an echo, even if the straight line was clear

Example = tuple[np.ndarray, bool, str]  # the values of COLUMNS, whether it was LOS, and the room


def simulated_examples(rooms: int, seed: int, jobs: int) -> Table:
    """The same for any number of `jobs`."""
    examples: list[Example] = []
    with progress("simulating rooms", rooms) as advance:
        for heard in _each_room(rooms, seed, jobs):
            examples += heard
            advance(1)
    return table_of(examples)


def table_of(examples: Iterable[Example]) -> Table:
    rows, los, rooms = list(zip(*examples, strict=True)) or ((), (), ())
    return Table(COLUMNS, np.reshape(rows, (-1, len(COLUMNS))), np.array(los, bool), np.array(rooms, str))


def came_straight(detection: Detection, true_t_s: float, clear: bool) -> bool:
    return clear and abs(detection.t_s - true_t_s) * detection.channel.width_hz < ON_TIME_CELLS


def _each_room(rooms: int, seed: int, jobs: int) -> Iterator[list[Example]]:
    if jobs == 1:
        yield from map(partial(_hear_room, seed), range(rooms))
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        yield from pool.map(partial(_hear_room, seed), range(rooms))
    finally:
        pool.shutdown(cancel_futures=True)


def _hear_room(seed: int, number: int) -> list[Example]:
    scene = varied_scene(seed, number)
    samples = oaconvolve(render(scene)[ANCHOR], housing_response(seed, number).astype(np.float32))
    truths = {scene.site.source(ping.source).code: scene.true_arrival(ping, ANCHOR) for ping in scene.emissions}
    detector = Detector(scene.site.signal.band_hz, truths)
    examples = []
    for detection in detector.hear(samples) + detector.finish():
        truth = truths[detection.code]
        if truth and abs(detection.t_s - truth.t) < SAME_PING_S:
            row = feature_row(detection.channel, detection.radial_mps)
            examples.append((row, came_straight(detection, truth.t, truth.los), f"room-{seed}-{number}"))
    return examples
