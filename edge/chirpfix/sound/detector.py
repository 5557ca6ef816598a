"""Samples in, timed pings out. Each ping is cancelled once it is read, which uncovers weaker ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.baseband import HOP_S, MARGIN_S, Baseband
from chirpfix.sound.channel import AFTER_S, Detection
from chirpfix.sound.codebook import codebook
from chirpfix.sound.first_path import FirstPath
from chirpfix.sound.layer import Layer
from chirpfix.sound.naming import SURE_MATCH, Namer, Path, Sighting
from chirpfix.sound.ping import PING_S, SAMPLE_RATE, Sweep, baseband_chirps
from chirpfix.sound.residual import Residual
from chirpfix.sound.search import RAKE_SPAN_S, Search
from chirpfix.sound.templates import Templates
from chirpfix.sound.tones import ToneCanceller
from chirpfix.sound.trigger import Trigger

__all__ = ["Detection", "Detector"]

SAME_LAYER = 0.08 / NOMINAL_SOUND_MPS  # paths this close in stretch stay in phase over a ping
MOST_LAYERS = 5
MOST_SEARCHES = 8  # per hop, which bounds the work that any sound can cause
NEAR_FIRST_S = 0.0025  # an echo this close, if it is left unfitted, can mask the first path
CLEAN_SNR_DB = 27  # a first path this clear does not wait for an overlapping ping to be cancelled
CLEAN_MATCH = 35  # under this a path is seldom that clear, so it waits without being measured first
BLOCK_S = 2.4  # longer input is cut up, to keep memory constant; this length fills the FFT's SIMD lanes evenly
FLUSH_S = 2 * PING_S + 4 * HOP_S


@dataclass(eq=False)
class _Ping:
    code: int
    start: float  # of its earliest known path, as an index of the residual
    layers: list[Layer] = field(default_factory=list)
    tried: list[Path] = field(default_factory=list)
    disturbed: int = 0  # this many of its layers were fitted before an overlapping ping was cancelled
    waiting: bool = False  # for a ping that overlaps it to end


class Detector:
    """Takes blocks of any size, and gives the same detections however the sound is cut."""

    def __init__(self, band_hz: tuple[float, float], codes: Iterable[int], rate: int = SAMPLE_RATE):
        sweep = Sweep.in_band(band_hz)
        self._input_rate, self._codes = rate, sorted(set(codes))
        self._baseband = Baseband(sweep, rate)
        self._rate = self._baseband.rate
        self._tones = ToneCanceller()
        self._trigger = Trigger(baseband_chirps(sweep, self._rate))
        self._search = Search(sweep, self._rate)
        self._namer = Namer(self._search, codebook(tuple(self._codes), sweep, self._rate // 2), self._rate)
        self._templates = Templates(sweep, self._rate)
        self._residual = Residual(self._rate)
        self._first_path = FirstPath(self._templates, self._residual)
        self._length = PING_S * self._rate
        self._half_hop = HOP_S * self._rate / 2
        self._pings: list[_Ping] = []
        self._unreported: list[_Ping] = []
        self._expected: list[float] = []  # starts of pings that were still sounding at the last search
        self._searched_at = -self._search.size
        self._samples_heard = 0

    @property
    def heard_s(self) -> float:
        return self._samples_heard / self._input_rate

    def hear(self, samples: np.ndarray) -> list[Detection]:
        """`samples` is mono, with full scale at 1. A ping under a stronger one is reported out of order."""
        self._samples_heard += len(samples)
        found: list[Detection] = []
        block = round(BLOCK_S * self._input_rate)
        for start in range(0, len(samples) if self._codes else 0, block):
            hops = self._baseband.convert(samples[start : start + block])
            if not len(hops):
                continue
            self._tones.clean(hops)
            for hop, due in zip(hops, self._trigger.due(hops).tolist(), strict=True):
                self._residual.append(hop)
                # A search reaches one hop further than the trigger, so the next hop's trigger brings no news.
                due = due and self._searched_at != self._residual.end - len(hop)
                if due or (self._expected and self._is_complete(self._expected[0])):
                    self._read_pings()
                if self._unreported:
                    found += self._report()
        return found

    def finish(self) -> list[Detection]:
        """The pings that were still waiting for their echoes. Call it once, at the end of the sound."""
        end_s, heard = self.heard_s, self._samples_heard
        found = self.hear(np.zeros(round(FLUSH_S * self._input_rate), np.float32))
        self._samples_heard = heard
        return [detection for detection in found if detection.t_s + PING_S <= end_s + MARGIN_S]

    def _is_complete(self, start: float) -> bool:
        return start + self._length + AFTER_S * self._rate <= self._residual.end

    def _read_pings(self) -> None:
        # What the last search heard whole, echoes and all, holds no news until a ping on top of it is cancelled.
        earliest = self._searched_at - self._length - RAKE_SPAN_S[1] * self._rate
        self._searched_at = self._residual.end
        first = self._searched_at - self._search.size
        self._pings = [ping for ping in self._pings if ping.start > first - self._length]
        sound = self._residual.window(first, self._search.size)
        for _ in range(MOST_SEARCHES):
            paths, unfinished = self._search.scan(sound, earliest - first)
            self._expected = (first + unfinished).tolist()
            if paths is None:
                return
            seen = self._namer.sightings(sound, paths, [(ping.code, ping.start - first) for ping in self._pings])
            explained = next((sighting for sighting in seen if self._explain(sighting, first)), None)
            if explained is None:
                return
            earliest = min(earliest, first + explained.paths[0].start - self._length)

    def _explain(self, sighting: Sighting, first: int) -> bool:
        """Fits one layer per Doppler shift among the paths that are news. False if there is none."""
        code = sighting.code
        paths = [Path(first + path.start, *path[1:]) for path in sighting.paths]
        start = min(path.start for path in paths)
        ping = next(
            (ping for ping in self._pings if ping.code == code and abs(ping.start - start) < self._length), None
        )
        if ping is None:
            if not sighting.convincing:
                return False
            self._pings.append(ping := _Ping(code, start))
            self._unreported.append(ping)
            self._namer.remember(code)
        others = [other for other in self._pings if other is not ping and abs(other.start - start) < self._length]
        if ping.layers:
            # Later echoes matter only as noise to another ping.
            paths = [
                path
                for path in paths
                if path.match > SURE_MATCH and (others or path.start < ping.start + NEAR_FIRST_S * self._rate)
            ]
        made: list[Layer] = []
        for path in paths:
            tried = any(
                abs(path.start - old.start) < 2 and abs(path.stretch - old.stretch) < SAME_LAYER for old in ping.tried
            )
            covered = any(abs(path.stretch - layer.motion.stretch) < SAME_LAYER for layer in made)
            needless = made and path.match < SURE_MATCH and path.start > start
            if not (tried or covered or needless or len(ping.tried) >= MOST_LAYERS):
                made.append(Layer(self._templates, self._residual, code, path.start, path.stretch))
                made[-1].fit()
                ping.tried.append(path)
                ping.start = min(ping.start, path.start)
        ping.layers += made
        if made:
            for other in others:
                other.disturbed = len(other.layers)
        return bool(made)

    def _report(self) -> list[Detection]:
        found = []
        for ping in list(self._unreported):
            overlapped = bool(self._expected) and self._expected[0] < ping.start + self._length
            if not self._is_complete(ping.start - self._half_hop):
                continue
            if overlapped and (ping.waiting or max(path.match for path in ping.tried) < CLEAN_MATCH):
                continue
            for layer in ping.layers[: ping.disturbed]:
                layer.fit()
            ping.disturbed = 0
            detection = self._first_path.measure(ping.layers, -MARGIN_S)
            ping.waiting = overlapped and (detection is None or detection.snr_db < CLEAN_SNR_DB)
            if not ping.waiting:
                self._unreported.remove(ping)
                found += [detection] if detection else []
        return sorted(found, key=lambda detection: detection.t_s)
