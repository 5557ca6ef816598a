"""Decides which candidate paths belong to which code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chirpfix.sound.search import Paths, Search

CHANCE_MATCH = 4.0  # a wrong signature's power over the noise is 1 on average, and seldom more than this
SURE_MATCH = 9.0  # enough for a further path of a ping whose code is known
NEW_PING_EVIDENCE = 9.5  # plus the log of the number of codes: about one wrong source in 10,000 searches
RAKED_EVIDENCE = 11.5  # likewise
NEW_PING_CHIRP_SNR = 22
RAKED_PATHS = 8


@dataclass(frozen=True)
class Path:
    start: float
    stretch: float
    match: float


@dataclass(frozen=True)
class Sighting:
    """The paths of one ping, the best matched first."""

    column: int  # of its code
    paths: list[Path]
    convincing: bool  # even if nothing else was known of this ping


def sightings(paths: Paths, spread: float) -> Iterator[Sighting]:
    """From each path's own match, the likeliest code first. Paths within `spread` samples are of one ping."""
    totals = (paths.match - CHANCE_MATCH).clip(min=0).sum(axis=0)
    needed = NEW_PING_EVIDENCE + math.log(len(totals))
    for column in sorted((totals > SURE_MATCH - CHANCE_MATCH).nonzero()[0].tolist(), key=lambda c: -totals[c]):
        found = _best_pairings(paths, column)
        while found:
            near = [row for row in found if abs(found[row].start - next(iter(found.values())).start) < spread]
            of_ping = [found.pop(row) for row in near]
            evidence = sum(path.match - CHANCE_MATCH for path in of_ping)
            yield Sighting(column, of_ping, evidence > needed and paths.chirp_snr[near].max() > NEW_PING_CHIRP_SNR)


def raked_sightings(search: Search, sound: np.ndarray, paths: Paths, spread: float) -> Iterator[Sighting]:
    """From the strongest unnamed paths, summed with their echoes. This costs more, and names a fainter ping."""
    unnamed = ((paths.chirp_snr > NEW_PING_CHIRP_SNR) & (paths.match.max(axis=1) < 2 * SURE_MATCH)).nonzero()[0]
    if not len(unnamed):
        return
    rows = unnamed[np.argsort(-paths.chirp_snr[unnamed], kind="stable")[:RAKED_PATHS]]
    match = search.rake(sound, paths, rows)
    for place, column in np.argwhere(match > RAKED_EVIDENCE + math.log(match.shape[1])).tolist():
        around = _best_pairings(paths, column).values()
        near = [path for path in around if abs(path.start - paths.start[rows[place]]) < spread]
        if near:
            yield Sighting(column, near, convincing=True)


def _best_pairings(paths: Paths, column: int) -> dict[int, Path]:
    """By row: for each up-chirp, the pairing whose signature matches that code best. The best come first."""
    match = paths.match[:, column]
    rows = (match > CHANCE_MATCH).nonzero()[0]
    best: dict[float, int] = {}
    for row in rows[np.argsort(-match[rows], kind="stable")].tolist():
        best.setdefault(paths.peaks[0, row], row)
    return {row: Path(float(paths.start[row]), float(paths.stretch[row]), float(match[row])) for row in best.values()}
