"""Decides which candidate paths belong to which code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chirpfix.sound.search import Paths, Search

CHANCE_MATCH = 4.0  # a wrong signature's power over the noise is 1 on average, and seldom more than this
SURE_MATCH = 9.0  # enough for a further path of a ping whose code is known
NEW_PING_EVIDENCE = 9.5  # plus the log of the number of codes: about one wrong source in 10,000 searches
RAKED_EVIDENCE = 11.5  # likewise
NEW_PING_CHIRP_SNR = 22
RAKED_PATHS = 12


class Path(NamedTuple):
    start: float
    stretch: float
    match: float
    chirp_snr: float


@dataclass(frozen=True)
class Sighting:
    """The paths of one ping, the best matched first."""

    column: int  # of its code
    paths: list[Path]
    convincing: bool  # even if nothing else was known of this ping


def sightings(paths: Paths, spread: float) -> Iterator[Sighting]:
    """From each path's own match, the likeliest code first. Paths within `spread` samples are of one ping."""
    totals = np.maximum(paths.match - CHANCE_MATCH, 0).sum(axis=0)
    needed = NEW_PING_EVIDENCE + math.log(len(totals))
    for column in sorted((totals > SURE_MATCH - CHANCE_MATCH).nonzero()[0].tolist(), key=lambda c: -totals[c]):
        found = _best_pairings(paths, column)
        while found:
            best = found[0]
            of_ping = [path for path in found if abs(path.start - best.start) < spread]
            found = [path for path in found if abs(path.start - best.start) >= spread]
            evidence = sum(path.match - CHANCE_MATCH for path in of_ping)
            loud = any(path.chirp_snr > NEW_PING_CHIRP_SNR for path in of_ping)
            yield Sighting(column, of_ping, evidence > needed and loud)


def raked_sightings(search: Search, sound: np.ndarray, paths: Paths, spread: float) -> Iterator[Sighting]:
    """From the strongest unnamed paths, summed with their echoes. This costs more, and names a fainter ping."""
    unnamed = ((paths.chirp_snr > NEW_PING_CHIRP_SNR) & (paths.match.max(axis=1) < 2 * SURE_MATCH)).nonzero()[0]
    if not len(unnamed):
        return
    rows = unnamed[(-paths.chirp_snr[unnamed]).argsort(kind="stable")[:RAKED_PATHS]]
    match = search.rake(sound, paths, rows)
    places, columns = (match > RAKED_EVIDENCE + math.log(match.shape[1])).nonzero()
    for place, column in zip(places.tolist(), columns.tolist(), strict=True):
        around = _best_pairings(paths, column)
        near = [path for path in around if abs(path.start - paths.start[rows[place]]) < spread]
        if near:
            yield Sighting(column, near, convincing=True)


def _best_pairings(paths: Paths, column: int) -> list[Path]:
    """For each up-chirp, the pairing whose signature matches that code best. The best come first."""
    match = paths.match[:, column]
    table = np.array([match, paths.peaks[0], paths.start, paths.stretch, paths.chirp_snr]).T[match > CHANCE_MATCH]
    best: dict[float, Path] = {}
    for row_match, up, start, stretch, chirp_snr in sorted(table.tolist(), reverse=True):
        if up not in best:
            best[up] = Path(start, stretch, row_match, chirp_snr)
    return list(best.values())
