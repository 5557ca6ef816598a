"""Samples in, timed pings out. Each ping is cancelled once it is read, which uncovers weaker ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from chirpfix.sound.baseband import HOP_S, MARGIN_S, Baseband
from chirpfix.sound.channel import AFTER_S, Detection
from chirpfix.sound.first_path import FirstPath
from chirpfix.sound.layer import Layer
from chirpfix.sound.ping import PING_S, SAMPLE_RATE, Sweep, baseband_chirps
from chirpfix.sound.residual import Residual
from chirpfix.sound.search import Paths, Search
from chirpfix.sound.templates import Templates
from chirpfix.sound.trigger import Trigger

__all__ = ["Detection", "Detector"]

CHANCE_MATCH = 4.0  # a wrong signature's power over the noise is 1 on average, and seldom more than this
NEW_PING_EVIDENCE = 9.5  # plus the log of the number of codes: about one wrong source in 10,000 searches
NEW_PING_CHIRP_SNR = 22
KNOWN_PING_MATCH = 9.0  # a further path of a ping whose code is known
SAME_LAYER_MPS = 0.08
MOST_LAYERS = 5
MOST_SEARCHES = 8  # per hop, which bounds the work that any sound can cause
ECHO_SPREAD_S = 0.05
CLEAN_SNR_DB = 27  # a first path this clear does not wait for an overlapping ping to be cancelled
BLOCK_S = 2.0  # longer input is worked through in pieces, which keeps memory constant
FLUSH_S = 2 * PING_S + 4 * HOP_S


@dataclass
class _Ping:
    code: int
    start: float  # of its earliest known path, as an index of the residual
    layers: list[Layer] = field(default_factory=list)
    fitted_at: int = 0  # how many layers of any ping there had been when it was last fitted
    reported: bool = False


class Detector:
    """Takes blocks of any size, and gives the same detections however the sound is cut."""

    def __init__(self, band_hz: tuple[float, float], codes: Iterable[int], rate: int = SAMPLE_RATE):
        sweep = Sweep.in_band(band_hz)
        self._input_rate, self._codes = rate, sorted(set(codes))
        self._baseband = Baseband(sweep, rate)
        self._rate = self._baseband.rate
        self._trigger = Trigger(baseband_chirps(sweep, self._rate))
        self._search = Search(sweep, self._rate, self._codes)
        self._templates = Templates(sweep, self._rate)
        self._residual = Residual(self._rate)
        self._first_path = FirstPath(self._templates, self._residual)
        self._length = PING_S * self._rate
        self._pings: list[_Ping] = []
        self._expected: list[float] = []  # starts of pings that were still sounding at the last search
        self._layers_made = 0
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
            for hop, due in zip(hops, self._trigger.due(hops).tolist() if len(hops) else (), strict=True):
                self._residual.append(hop)
                if due or (self._expected and self._is_complete(self._expected[0])):
                    self._read_pings()
                if self._pings:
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
        first = self._residual.end - self._search.size
        for _ in range(MOST_SEARCHES):
            paths, unfinished = self._search.scan(self._residual.window(first, self._search.size))
            if not self._read_strongest(paths, first):
                break
        later = first + np.concatenate([paths.start[paths.chirp_snr > 2 * NEW_PING_CHIRP_SNR], unfinished])
        self._expected = [start for start in sorted(later.tolist()) if not self._is_complete(start)]

    def _read_strongest(self, paths: Paths, first: int) -> bool:
        """Fits the layers of the ping that is best supported. False if there is nothing new."""
        starts = paths.start + first
        evidence = (paths.match - CHANCE_MATCH).clip(min=0)
        totals = np.maximum(evidence.sum(axis=0), paths.raked.max(axis=0, initial=0) - CHANCE_MATCH)
        for column in sorted((totals > KNOWN_PING_MATCH - CHANCE_MATCH).nonzero()[0], key=lambda c: -totals[c]):
            code, rows = self._codes[column], _best_pairings(paths, column)
            while rows:
                near = [row for row in rows if abs(starts[row] - starts[rows[0]]) < ECHO_SPREAD_S * self._rate]
                rows = [row for row in rows if row not in near]
                start = float(starts[near].min())
                ping = next((p for p in self._pings if p.code == code and abs(p.start - start) < self._length), None)
                if ping is None:
                    around = np.abs(starts - starts[near[0]]) < ECHO_SPREAD_S * self._rate
                    raked = paths.raked[around, column].max() - CHANCE_MATCH + 2
                    convincing = max(evidence[near, column].sum(), raked) > NEW_PING_EVIDENCE + math.log(
                        len(self._codes)
                    )
                    if not (convincing and paths.chirp_snr[near].max() > NEW_PING_CHIRP_SNR):
                        continue
                    if not self._is_complete(start - HOP_S * self._rate / 2):
                        continue
                    self._pings.append(ping := _Ping(code, start))
                else:
                    near = [row for row in near if paths.match[row, column] > KNOWN_PING_MATCH]
                if self._add_layers(ping, starts[near].tolist(), paths.stretch[near].tolist()):
                    return True
        return False

    def _add_layers(self, ping: _Ping, starts: list[float], stretches: list[float]) -> bool:
        """One layer per Doppler shift among these paths, the strongest first."""
        same = SAME_LAYER_MPS / 343
        made: list[Layer] = []
        for start, stretch in zip(starts, stretches, strict=True):
            tried = any(abs(start - old.seed[0]) < 2 and abs(stretch - old.seed[1]) < same for old in ping.layers)
            covered = any(abs(stretch - new.motion.stretch) < same for new in made)
            if tried or covered or len(ping.layers) >= MOST_LAYERS:
                continue
            layer = Layer(self._templates, self._residual, ping.code, start, stretch)
            layer.fit()
            made.append(layer)
            ping.layers.append(layer)
            ping.start = min(ping.start, start)
            self._layers_made += 1
            if len(ping.layers) == 1:
                ping.fitted_at = self._layers_made
        return bool(made)

    def _report(self) -> list[Detection]:
        found = []
        for ping in self._pings:
            if ping.reported or not self._is_complete(ping.start - HOP_S * self._rate / 2):
                continue
            overlapped = bool(self._expected) and self._expected[0] < ping.start + self._length
            if overlapped and ping.fitted_at < 0:
                continue
            if ping.fitted_at != self._layers_made:
                for layer in ping.layers:
                    layer.fit()
            detection = self._first_path.measure(ping.layers, -MARGIN_S)
            if overlapped and (detection is None or detection.snr_db < CLEAN_SNR_DB):
                ping.fitted_at = -1
                continue
            ping.reported = True
            found += [detection] if detection else []
        horizon = self._residual.end - self._search.size - self._length
        self._pings = [ping for ping in self._pings if ping.start > horizon]
        return sorted(found, key=lambda detection: detection.t_s)


def _best_pairings(paths: Paths, column: int) -> list[int]:
    """For each up-chirp, the row whose signature matches that code best; the strongest path first."""
    match = paths.match[:, column]
    rows = {int(paths.up_chirp[row]): int(row) for row in match.argsort(kind="stable") if match[row] > CHANCE_MATCH}
    return sorted(rows.values(), key=lambda row: -match[row])
