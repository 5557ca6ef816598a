"""One anchor's sound in, its arrivals out. The live service and the offline commands both use it."""

from collections import deque
from itertools import chain

import numpy as np

from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Arrival, Reference
from chirpfix.site import Site
from chirpfix.sound.channel import Channel, Detection
from chirpfix.sound.detector import Detector
from chirpfix.sound.ping import SAMPLE_RATE

REMEMBERED_REFERENCES = 4  # a hidden ping can be reported after a later speaker's


class Listener:
    """Lasts one epoch: make a new one whenever samples may have been lost."""

    def __init__(self, site: Site, anchor: str, classifier: LosClassifier, epoch: str, rate: int = SAMPLE_RATE):
        """`anchor` need not be in the site; it is then one microphone that hears every source."""
        self.latest_channel: Channel | None = None
        self._site, self._anchor, self._classifier, self._epoch = site, anchor, classifier, epoch
        settings = site.anchors.get(anchor)
        self._sources = site.sources_by_code(settings.area if settings else None)
        microphones = 2 if settings and settings.second_microphone else 1
        self._detectors = [Detector(site.signal.band_hz, self._sources, rate) for _ in range(microphones)]
        self._references: list[deque[Reference]] = [deque(maxlen=REMEMBERED_REFERENCES) for _ in self._detectors]

    def hear(self, block: np.ndarray) -> list[Arrival]:
        """`block` is (frames, channels), of any length, with full scale at 1. Spare channels are ignored."""
        return self._arrivals([ear.hear(channel) for ear, channel in zip(self._detectors, block.T, strict=False)])

    def finish(self) -> list[Arrival]:
        return self._arrivals([detector.finish() for detector in self._detectors])

    def _arrivals(self, by_microphone: list[list[Detection]]) -> list[Arrival]:
        arrivals = (
            [self._arrival(detection, microphone) for detection in detections]
            for microphone, detections in enumerate(by_microphone)
        )
        return sorted(chain.from_iterable(arrivals), key=lambda arrival: arrival.sent_t)

    def _arrival(self, detection: Detection, microphone: int) -> Arrival:
        self.latest_channel = detection.channel
        verdict = self._classifier.judge(detection.channel, detection.radial_mps)
        source, t = self._sources[detection.code], round(detection.t_s, 7)
        references = self._references[microphone]
        reference = max((known for known in references if known.t < t), key=lambda known: known.t, default=None)
        if source in self._site.speakers:
            references.append(Reference(source, t))
        return Arrival(
            anchor=self._anchor,
            source=source,
            epoch=self._epoch,
            t=t,
            sent_t=round(detection.decided_s, 3),
            sigma_s=round(detection.sigma_s, 7),
            los=verdict.p_los >= 0.5,
            p_los=round(verdict.p_los, 4),
            snr_db=round(detection.snr_db, 1),
            radial_mps=round(detection.radial_mps, 4),
            microphone=1 if microphone else 0,
            tdoa_s=round(t - reference.t, 7) if reference else None,
            reference=reference,
            features=verdict.features,
            shape=verdict.shape,
        )
