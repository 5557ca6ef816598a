"""One unbroken capture. It outlasts edits of the site, so that the hub keeps this anchor's clock."""

import secrets

import numpy as np
from msgspec.structs import replace

from chirpfix.anchor.listener import Listener
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.sound.channel import Channel


class Epoch:
    def __init__(self, site: Site, anchor: str, classifier: LosClassifier, rate: int) -> None:
        self.rate = rate
        self._anchor, self._classifier, self._name = anchor, classifier, secrets.token_hex(4)
        self._frames = 0
        self._wanted: object = None
        self.adopt(site)

    @property
    def latest_channel(self) -> Channel | None:
        return self._listener.latest_channel

    def adopt(self, site: Site) -> None:
        """If there is something else to listen for, a ping that is sounding now goes unheard."""
        anchor = site.anchors[self._anchor]
        sources = {code: (name, name in site.tags) for code, name in site.sources_by_code(anchor.area).items()}
        if (wanted := (sources, site.signal, bool(anchor.second_microphone))) != self._wanted:
            self._listener = Listener(site, self._anchor, self._classifier, self._name, self.rate)
            self._wanted, self._listening_since_s = wanted, self._frames / self.rate

    def hear(self, samples: np.ndarray) -> list[Arrival]:
        self._frames += len(samples)
        return [_later(arrival, self._listening_since_s) for arrival in self._listener.hear(samples)]


def _later(arrival: Arrival, by_s: float) -> Arrival:
    reference = arrival.reference and replace(arrival.reference, t=round(arrival.reference.t + by_s, 7))
    return replace(arrival, t=round(arrival.t + by_s, 7), sent_t=round(arrival.sent_t + by_s, 3), reference=reference)
