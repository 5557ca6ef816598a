"""Simulated sites outside the range of the shipped model's training rooms, heard through the anchors' own code."""

from dataclasses import replace

import numpy as np
from scipy.signal import oaconvolve

from chirpfix.offline import listen
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.simulator import MicrophoneStream, scenes

BARE = np.ones(1)


def workshop(seed, seconds):
    """Harder walls, more clutter and a more uneven tag than any training room."""
    scene = scenes.walk(seed=seed, seconds=seconds, absorption=0.05)
    tag = scene.sources["tag-1"]
    uneven = replace(tag, transducer=replace(tag.transducer, diameter_m=0.014, ripple_db=4.5))
    rooms = (replace(scene.rooms[0], furniture=90),)
    return replace(scene, rooms=rooms, sources={**scene.sources, "tag-1": uneven}), BARE


def shelves(seed, seconds):
    """Each anchor stands on a steel shelf, which repeats every sound 1.1 and 2.6 ms later."""
    response = np.zeros(SAMPLE_RATE // 300)
    response[[0, 53, 125]] = 1, 0.9, 0.7
    return scenes.walk(seed=seed, seconds=seconds), response


def studio(seed, seconds):
    """Deader and emptier than any training room."""
    scene = scenes.walk(seed=seed, seconds=seconds, absorption=0.9)
    return replace(scene, rooms=(replace(scene.rooms[0], furniture=0),)), BARE


def office(seed, seconds):
    """Like the training rooms, for comparison."""
    return scenes.walk(seed=seed, seconds=seconds), BARE


def later_walk(scene, seconds):
    """The same room and devices, with another route, other bodies in the way, and other noise."""
    other = scenes.walk(seed=scene.seed + 1000, seconds=seconds)
    tag = replace(scene.sources["tag-1"], motion=other.sources["tag-1"].motion)
    sources = {**scene.sources, "tag-1": tag}
    return replace(scene, sources=sources, emissions=other.emissions, seconds=seconds, seed=other.seed)


def heard(scene, response, classifier):
    """(time of receipt, arrival) for every anchor."""

    def blocks(anchor):
        ringing = np.zeros(len(response) - 1)
        for block in MicrophoneStream(scene, anchor).blocks():
            sound = oaconvolve(block[:, 0], response)
            sound[: len(ringing)] += ringing
            ringing = sound[len(block) :]
            yield sound[: len(block)].astype(np.float32)

    received = [
        (arrival.sent_t + microphone.clock.start_s, arrival)
        for anchor, microphone in scene.microphones.items()
        for arrival in listen(scene.site, anchor, blocks(anchor), SAMPLE_RATE, classifier)
    ]
    return sorted(received, key=lambda pair: pair[0])


def with_truth(scene, received):
    """Each tag arrival, and whether it came straight: by a clear path, and not timed on an echo."""
    pings = [ping for ping in scene.emissions if ping.source in scene.site.tags]
    low_hz, high_hz = scene.site.signal.band_hz
    sent_s = np.array([ping.t_s for ping in pings])
    for _, arrival in received:
        if arrival.source in scene.site.tags:
            ping = pings[np.abs(sent_s - arrival.t - scene.microphones[arrival.anchor].clock.start_s).argmin()]
            truth = scene.true_arrival(ping, arrival.anchor, arrival.microphone)
            yield arrival, truth.los and abs(arrival.t - truth.t) * (high_hz - low_hz) < 1
