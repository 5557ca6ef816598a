"""One anchor's sound in, its arrivals out. The live service and the offline commands both use it."""

from collections import deque
from collections.abc import Container, Mapping

import numpy as np

from chirpfix.los.classifier import LosClassifier
from chirpfix.los.dual import Beliefs
from chirpfix.messages import ECHO_SPAN_S, MOST_ECHOES, Arrival, Reference
from chirpfix.site import Site
from chirpfix.sound.channel import Channel, Detection, strongest_echoes
from chirpfix.sound.detector import Detector
from chirpfix.sound.ping import SAMPLE_RATE

REMEMBERED_REFERENCES = 4  # a hidden ping can be reported after a later speaker's


class Ear:
    """Names, classifies and references one microphone's detections."""

    def __init__(
        self,
        anchor: str,
        microphone: int,
        epoch: str,
        sources: Mapping[int, str],
        speakers: Container[str],
        classifier: LosClassifier,
    ):
        self._anchor, self._microphone, self._epoch = anchor, microphone, epoch
        self._sources, self._speakers, self._classifier = sources, speakers, classifier
        self._references: deque[Reference] = deque(maxlen=REMEMBERED_REFERENCES)

    def arrival(self, detection: Detection) -> Arrival:
        verdict = self._classifier.judge(detection.channel, detection.radial_mps)
        source, t = self._sources[detection.code], round(detection.t_s, 7)
        reference = max((known for known in self._references if known.t < t), key=lambda known: known.t, default=None)
        if source in self._speakers:
            self._references.append(Reference(source, t))
        echoes_s, echoes_db = strongest_echoes(detection.channel, MOST_ECHOES, ECHO_SPAN_S)
        return Arrival(
            anchor=self._anchor,
            source=source,
            epoch=self._epoch,
            t=t,
            sent_t=round(detection.decided_s, 3),
            sigma_s=round(detection.sigma_s, 7),
            los=verdict.p_los >= 0.5,
            p_los=verdict.p_los,
            snr_db=round(detection.snr_db, 1),
            radial_mps=round(detection.radial_mps, 4),
            echoes_s=echoes_s,
            echoes_db=echoes_db,
            microphone=1 if self._microphone else 0,
            tdoa_s=round(t - reference.t, 7) if reference else None,
            reference=reference,
            features=verdict.features,
            shape=verdict.shape,
        )


class Listener:
    """Lasts one epoch: make a new one whenever samples may have been lost."""

    def __init__(self, site: Site, anchor: str, classifier: LosClassifier, epoch: str, rate: int = SAMPLE_RATE):
        """`anchor` need not be in the site; it is then one microphone that hears every source."""
        self.latest_channel: Channel | None = None
        settings = site.anchors.get(anchor)
        sources = site.sources_by_code(settings.area if settings else None)
        microphones = range(2 if settings and settings.second_microphone else 1)
        self._detectors = [Detector(site.signal.band_hz, sources, rate) for _ in microphones]
        self._ears = [Ear(anchor, microphone, epoch, sources, site.speakers, classifier) for microphone in microphones]
        self._beliefs = Beliefs()

    def hear(self, block: np.ndarray) -> list[Arrival]:
        """`block` is (frames, channels), of any length, with full scale at 1. Spare channels are ignored."""
        return self._arrivals([d.hear(channel) for d, channel in zip(self._detectors, block.T, strict=False)])

    def finish(self) -> list[Arrival]:
        return self._arrivals([detector.finish() for detector in self._detectors])

    def _arrivals(self, by_microphone: list[list[Detection]]) -> list[Arrival]:
        arrivals = []
        for ear, detections in zip(self._ears, by_microphone, strict=False):
            for detection in detections:
                self.latest_channel = detection.channel
                arrivals.append(ear.arrival(detection))
        return self._beliefs.attach(sorted(arrivals, key=lambda arrival: arrival.sent_t))
