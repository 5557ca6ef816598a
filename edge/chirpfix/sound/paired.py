"""Finds a site's pings, moving or still, in either arithmetic. Unlike `Detector`, it cancels no ping and no tone.

The two chirps' peaks give each path's time and Doppler stretch. With that stretch undone, the signature names the
source, and the whole ping gives the channel.
"""

import math
from collections.abc import Iterable

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arithmetic import POSITION_BITS, RATIO_BITS, Arithmetic
from chirpfix.sound.band import possible_paths
from chirpfix.sound.baseband import MARGIN_S, baseband_rate
from chirpfix.sound.doppler import Doppler
from chirpfix.sound.naming import CHANCE_MATCH, NEW_PING_EVIDENCE, SURE_MATCH
from chirpfix.sound.ping import CHIRP_S, PING_S, SAMPLE_RATE, Sweep, baseband_chirps, baseband_ping
from chirpfix.sound.receiver import LEAD_S, SIDE_S, STRETCH_BITS, Reading, Receiver
from chirpfix.sound.search import CHIRP_OVER_NOISE, CHIRP_TAPER, FASTEST_MPS, MOST_PEAKS, PARTNERS

TRIGGER_OVER_NOISE = 12  # on the up-chirp alone; noise passes a few times a minute, and then lacks a signature
SPARE_S = 0.02  # covers the most that Doppler moves a chirp's peak
PEAK_ERROR_CELLS, USUAL_MPS = 0.2, 1.0  # in a low band the peaks hardly move, so the stretch leans towards none


def tapered_chirps(sweep: Sweep, rate: int) -> np.ndarray:
    return baseband_chirps(sweep, rate) * np.kaiser(round(CHIRP_S * rate), CHIRP_TAPER)


class PairedDetector(Receiver):
    def __init__(
        self,
        band_hz: tuple[float, float],
        codes: Iterable[int],
        rate: int = SAMPLE_RATE,
        arithmetic: Arithmetic | None = None,
    ):
        sweep, margin_s = Sweep.in_band(band_hz), SIDE_S + LEAD_S + SPARE_S
        super().__init__(sweep, rate, PING_S, margin_s, arithmetic)
        sums, rate, self._codes = self._sums, baseband_rate(sweep), sorted(set(codes))
        self._chirp, self._length, self._margin = (round(s * rate) for s in (CHIRP_S, PING_S, margin_s))
        self._chirps = [sums.correlator(chirp) for chirp in tapered_chirps(sweep, rate)]
        pings = np.array([baseband_ping(code, sweep, rate) for code in self._codes]).reshape(-1, self._length)
        self._pings = [sums.correlator(ping) for ping in pings]
        self._doppler = Doppler(sums, sweep, rate, pings)

        # Every other sample still holds the whole signature. The table is scaled down to keep the sums in range.
        signatures, half = pings[:, self._chirp : -self._chirp : 2], self._length // 2
        self._signature_steps = np.arange(self._chirp, self._length - self._chirp, 2) - half
        self._signatures = sums.table(signatures.conj().T * np.sqrt(2 * sweep.width_hz / rate) / signatures.shape[1])
        self._chance, self._sure, self._convincing = (
            round(match * (1 << RATIO_BITS))
            for match in (CHANCE_MATCH, SURE_MATCH, NEW_PING_EVIDENCE + math.log(max(len(self._codes), 1)))
        )

        apart, cell = (sweep.pivots_s[0] - sweep.pivots_s[1]) * rate, rate / sweep.width_hz
        self._chirp_over_noise = round(CHIRP_OVER_NOISE)
        self._reach = round(FASTEST_MPS / NOMINAL_SOUND_MPS * apart + cell)
        doubt = PEAK_ERROR_CELLS * cell * NOMINAL_SOUND_MPS / USUAL_MPS
        self._stretch_per_sample = round(apart / (apart**2 + doubt**2) * (1 << STRETCH_BITS))

        self._sound = sums.silence(self._margin)
        self._strengths = [sums.power(self._sound)] * 2
        self._first = -self._margin - round(MARGIN_S * rate)  # the sample that `_sound` starts at
        self._quiet_until: dict[int, int] = {}  # by code; until then, its ping's echoes are still to come

    def _search(self, baseband: np.ndarray) -> list[Reading]:
        self._sound = np.concatenate([self._sound, baseband])
        self._strengths = [
            np.concatenate([strength, self._sums.power(chirp.stream(baseband))])
            for strength, chirp in zip(self._strengths, self._chirps, strict=True)
        ]
        settled = len(self._sound) - self._length - self._margin
        if settled <= self._margin:
            return []
        # Both are now indexed by the start of a still source's ping.
        up, down = self._strengths[0][self._chirp - 1 :], self._strengths[1][self._length - 1 :]
        peaks = self._strongest_peaks(up, self._margin, settled) if self._codes else []
        found = [self._read(peak, up, down) for peak in peaks]
        done = settled - self._margin
        self._sound, self._first = self._sound[done:], self._first + done
        self._strengths = [strength[done:] for strength in self._strengths]
        return [reading for reading in found if reading]

    def _read(self, peak: int, up: np.ndarray, down: np.ndarray) -> Reading | None:
        noise = self._sums.noise(up[peak - self._near : peak + self._lead])
        if up[peak] < TRIGGER_OVER_NOISE * noise:
            return None
        middles, stretches = self._pair(peak, up, down, noise)
        if not middles.size or not (named := self._name(middles, stretches)):
            return None
        column, middle, stretch = named
        code, at = self._codes[column], self._first + (middle >> POSITION_BITS)
        if at < self._quiet_until.get(code, at):
            return None
        stretch, bend = self._doppler.refine(self._sound, column, middle, stretch)
        half = self._length // 2
        steps = np.arange(-half - self._side, half + self._side - 1)
        still = self._doppler.undo(self._sound, steps, middle, stretch, bend)
        if not (path := self._first_path(self._pings[column].lags(still))):
            return None
        self._quiet_until[code] = at + self._length
        back = path.start - (half << POSITION_BITS)
        start = (self._first << POSITION_BITS) + middle + back + (back * stretch >> STRETCH_BITS)
        return path._replace(code=code, start=start, stretch=stretch)

    def _pair(self, peak: int, up: np.ndarray, down: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """(paths, partners): the position of the ping's middle, and its stretch, for each likely pair of peaks."""

        def peaks(strength: np.ndarray, reach: int) -> np.ndarray:
            begin = peak - reach
            return begin + possible_paths(strength[begin : peak + reach], self._chirp_over_noise * noise, up[peak])

        ups, downs = peaks(up, self._lead), peaks(down, self._lead + self._reach)
        possible = np.abs(ups[:, None] - downs) <= self._reach
        rows = possible.any(axis=1).nonzero()[0]
        rows = rows[np.argsort(-up[ups[rows]], kind="stable")[:MOST_PEAKS]]
        ups, possible = ups[rows], possible[rows]
        alike = self._sums.ratio(np.minimum(up[ups, None], down[downs]), np.maximum(up[ups, None], down[downs]))
        partners = np.argsort(-(alike + 1) * possible, axis=1, kind="stable")[:, :PARTNERS]
        partners = np.where(np.take_along_axis(possible, partners, axis=1), partners, partners[:, :1])
        up_at, down_at = self._sums.between(up, ups)[:, None], self._sums.between(down, downs)[partners]
        middles = (up_at + down_at + (self._length << POSITION_BITS)) >> 1
        return middles, (up_at - down_at) * self._stretch_per_sample >> POSITION_BITS

    def _name(self, middles: np.ndarray, stretches: np.ndarray) -> tuple[int, int, int] | None:
        """The likeliest code's column, and the middle and stretch of its earliest sure path."""
        sums, count = self._sums, len(self._signature_steps)
        heard = self._doppler.undo(self._sound, self._signature_steps, middles[..., None], stretches[..., None], 0)
        level = sums.power(heard).sum(axis=-1, keepdims=True)
        matches = sums.ratio(sums.power(sums.dot(heard, self._signatures)) * count, level) * count
        evidence = np.maximum(matches.max(axis=1) - self._chance, 0).sum(axis=0)
        column = int(evidence.argmax())
        if evidence[column] <= self._convincing:
            return None
        rows, partners = np.arange(len(matches)), matches[..., column].argmax(axis=1)
        match, middles, stretches = matches[rows, partners, column], middles[rows, partners], stretches[rows, partners]
        sure = rows[match >= min(self._sure, match.max())]
        first = sure[middles[sure].argmin()]
        return column, int(middles[first]), int(stretches[first])
