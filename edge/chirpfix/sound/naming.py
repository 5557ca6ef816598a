"""Decides which candidate paths belong to which code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chirpfix.sound.codebook import Codebook
from chirpfix.sound.ping import PING_S
from chirpfix.sound.search import Paths, Search
from chirpfix.sound.templates import CACHED_CODES

CHANCE_MATCH = 4.0  # a wrong signature's power over the noise is 1 on average, and seldom more than this
SURE_MATCH = 9.0  # enough for a further path of a ping whose code is known
NEW_PING_EVIDENCE = 9.5  # plus the log of the number of codes: about one wrong source in 10,000 searches
RAKED_EVIDENCE = 11.5  # likewise
NEW_PING_CHIRP_SNR = 22
ECHO_SPREAD_S = 0.05  # paths this close together are of one ping
RAKED_PATHS = 8
HINTED_CODE, HINTED_PATH = 4.5, 2.0  # raking seldom names a code whose best path, or a path whose own match, is lower


class Path(NamedTuple):
    start: float
    stretch: float
    match: float
    chirp_snr: float


@dataclass(frozen=True)
class Sighting:
    """The paths of one ping, the best matched first."""

    code: int
    paths: list[Path]
    convincing: bool  # even if nothing else was known of this ping


class Namer:
    def __init__(self, search: Search, codebook: Codebook, rate: int):
        self._search, self._all, self._recent = search, codebook, codebook.only(codebook.codes[:CACHED_CODES])
        self._spread, self._length = ECHO_SPREAD_S * rate, PING_S * rate
        self._for_any_code = math.log(len(codebook.codes) or 1)

    def remember(self, code: int) -> None:
        """Codes that were heard lately are tried first, which mostly spares trying the rest."""
        if code not in self._recent.codes:
            self._recent = self._all.only([*self._recent.codes[1:], code])

    def sightings(self, sound: np.ndarray, paths: Paths, named: list[tuple[int, float]]) -> Iterator[Sighting]:
        """The cheapest and likeliest first. `named` has the code and the start of each ping that is known already."""
        if len(self._all.codes) > CACHED_CODES:
            yield from self._plain(paths, self._recent.match(paths.signature), self._recent.codes)
        match = self._all.match(paths.signature)
        yield from self._plain(paths, match, self._all.codes)
        yield from self._raked(sound, paths, match, named)

    def _plain(self, paths: Paths, match: np.ndarray, codes: list[int]) -> Iterator[Sighting]:
        """From each path's own match."""
        totals = np.maximum(match - CHANCE_MATCH, 0).sum(axis=0)
        for column in sorted((totals > SURE_MATCH - CHANCE_MATCH).nonzero()[0].tolist(), key=lambda c: -totals[c]):
            found = _best_pairings(paths, match[:, column])
            while found:
                best = found[0]
                of_ping = [path for path in found if abs(path.start - best.start) < self._spread]
                found = [path for path in found if abs(path.start - best.start) >= self._spread]
                evidence = sum(path.match - CHANCE_MATCH for path in of_ping) - self._for_any_code
                loud = any(path.chirp_snr > NEW_PING_CHIRP_SNR for path in of_ping)
                yield Sighting(codes[column], of_ping, evidence > NEW_PING_EVIDENCE and loud)

    def _raked(
        self, sound: np.ndarray, paths: Paths, match: np.ndarray, named: list[tuple[int, float]]
    ) -> Iterator[Sighting]:
        """From the strongest unnamed paths, summed with their echoes. This costs more, and names a fainter ping."""
        codes, hints = self._all.codes, match.copy()
        for code, start in named:
            hints[np.abs(paths.start - start) < self._length, codes.index(code)] = 0
        hinted = hints[:, hints.max(axis=0) > HINTED_CODE].max(axis=1, initial=0) > HINTED_PATH
        unnamed = (hinted & (paths.chirp_snr > NEW_PING_CHIRP_SNR) & (match.max(axis=1) < 2 * SURE_MATCH)).nonzero()[0]
        if not len(unnamed):
            return
        rows = unnamed[(-paths.chirp_snr[unnamed]).argsort(kind="stable")[:RAKED_PATHS]]
        raked = self._all.match(self._search.rake(sound, paths, rows))
        places, columns = (raked > RAKED_EVIDENCE + self._for_any_code).nonzero()
        for place, column in zip(places.tolist(), columns.tolist(), strict=True):
            around = _best_pairings(paths, match[:, column])
            if near := [path for path in around if abs(path.start - paths.start[rows[place]]) < self._spread]:
                yield Sighting(codes[column], near, convincing=True)


def _best_pairings(paths: Paths, match: np.ndarray) -> list[Path]:
    """For each up-chirp, the pairing whose signature matches one code best. The best come first."""
    table = np.array([match, paths.peaks[0], paths.start, paths.stretch, paths.chirp_snr]).T[match > CHANCE_MATCH]
    best: dict[float, Path] = {}
    for row_match, up, start, stretch, chirp_snr in sorted(table.tolist(), reverse=True):
        if up not in best:
            best[up] = Path(start, stretch, row_match, chirp_snr)
    return list(best.values())
