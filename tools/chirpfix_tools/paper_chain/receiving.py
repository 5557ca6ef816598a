"""One anchor's part: cut out each ping, choose between its two microphones, and time it by GCC-PHAT."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from chirpfix.anchor.listener import Listener
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.dual import SAME_PING_S, retained
from chirpfix.messages import Arrival
from chirpfix.site import Site
from chirpfix.sound.ping import CHIRP_S, SAMPLE_RATE, Sweep, ping_waveform

SEARCH_S = 0.004  # either side of the cut: enough for the Doppler shift at 4 m/s; wider lets in more echoes
FIRST_PATH = 0.5  # of the strongest peak; lower catches the ghosts that whitening puts ahead of each path
UPSAMPLING = 4
RETAINED_DB = 6  # a microphone this far under the other has failed the paper's retention threshold


@dataclass(frozen=True)
class Reception:
    anchor: str
    source: str
    microphone: int
    gcc_s: float  # when the ping's first sample arrived, by GCC-PHAT on its up-chirp
    detector_s: float  # and by our detector
    los: bool


def receive(site: Site, anchor: str, samples: np.ndarray, classifier: LosClassifier) -> list[Reception]:
    """`samples` is (frames,) or (frames, channels), at 48 kHz.

    The paper's sources take turns, so it knows whose chirp lies where. Here our detector says that.
    """
    samples = samples.reshape(len(samples), -1)
    listener = Listener(site, anchor, classifier, "paper")
    pings: list[list[Arrival]] = []
    for arrival in sorted(listener.hear(samples) + listener.finish(), key=lambda one: (one.source, one.t)):
        if pings and pings[-1][0].source == arrival.source and arrival.t - pings[-1][0].t < SAME_PING_S:
            pings[-1].append(arrival)
        else:
            pings.append([arrival])

    up_chirp = ping_waveform(1, site.signal.band_hz)[: round(CHIRP_S * SAMPLE_RATE)]  # the same for every code
    sweep = Sweep.in_band(site.signal.band_hz)
    receptions = []
    for ping in pings:
        chosen = choose_microphone(ping)
        gcc_s = gcc_phat_s(samples[:, chosen.microphone], up_chirp, chosen.t, sweep)
        los = any(arrival.los for arrival in ping)
        receptions.append(Reception(anchor, chosen.source, chosen.microphone, gcc_s, chosen.t, los))
    return receptions


def choose_microphone(ping: list[Arrival]) -> Arrival:
    """The paper's first reception is here the first microphone's."""
    threshold_db = max(arrival.snr_db for arrival in ping) - RETAINED_DB
    return retained(ping, threshold_db, order=lambda arrival: arrival.microphone)[0]


def gcc_phat_s(sound: np.ndarray, chirp: np.ndarray, near_s: float, sweep: Sweep) -> float:
    """When `chirp` begins in `sound`, within SEARCH_S of `near_s` (Knapp and Carter 1976)."""
    first, lags = max(round((near_s - SEARCH_S) * SAMPLE_RATE), 0), round(2 * SEARCH_S * SAMPLE_RATE)
    size = fft.next_fast_len(2 * len(chirp) + lags)
    cross = fft.rfft(sound[first : first + len(chirp) + lags], size) * fft.rfft(chirp, size).conj()
    hz = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    phases = np.sign(cross) * ((hz >= sweep.low_hz) & (hz <= sweep.high_hz))
    envelope = np.abs(fft.ifft(phases, size * UPSAMPLING)[: lags * UPSAMPLING])
    falling = np.diff(envelope, append=0) <= 0
    peak = int(np.argmax(falling & (envelope >= FIRST_PATH * envelope.max())))
    return (first + peak / UPSAMPLING) / SAMPLE_RATE
