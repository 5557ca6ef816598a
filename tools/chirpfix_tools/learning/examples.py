"""Examples from files: a table that labels recordings, a table of features, or a folder from `chirpfix simulate`."""

import csv
import gzip
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.signal import oaconvolve

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.los.features import COLUMNS, FEATURES_VERSION, feature_row
from chirpfix.site import Signal, Site, load_site
from chirpfix.sound.detector import Detection, Detector
from chirpfix.sound.ping import ping_waveform
from chirpfix_tools import tables
from chirpfix_tools.learning.simulated import SAME_PING_S, Example, table_of
from chirpfix_tools.learning.table import Table
from chirpfix_tools.output import progress, say
from chirpfix_tools.recordings import Recording
from chirpfix_tools.simulator.folder import SITE_FILE, TRUTH_FILE, read_truth

LABELS = {"los": True, "clear": True, "nlos": False, "blocked": False}
VERSION_COLUMN = "features_version"
BLOCK_S = 2.0
CLOCKS_APART_S = 0.5  # the most that a recording and the truth differ by
FLIGHTS_APART_S = 0.02
LONGEST_RESPONSE_S = 30
PLAYED_NOISE = 0.03  # against the RMS of a ping played through an impulse response: a quiet room


def read_examples(paths: Sequence[Path], site_file: Path | None, responses: bool) -> Table:
    return table_of(example for path in paths for example in _read(path, site_file, responses))


def write_examples(path: Path, table: Table) -> None:
    """Rooms are numbered, so that no user's text reaches a spreadsheet."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([VERSION_COLUMN, "room", "label", *table.columns])
    rooms = np.unique(table.groups, return_inverse=True)[1]
    for room, los, row in zip(rooms.tolist(), table.los, table.features.tolist(), strict=True):
        writer.writerow([FEATURES_VERSION, f"{room:06}", "los" if los else "nlos", *row])
    content = text.getvalue().encode()
    write_atomically(path, gzip.compress(content, 3, mtime=0) if path.suffix.lower() == ".gz" else content)


def _read(path: Path, site_file: Path | None, responses: bool) -> Iterable[Example]:
    if path.is_dir():
        return _from_simulation(path)
    table = tables.read_table(path, ["file", "room", "label", "source", VERSION_COLUMN, *COLUMNS])
    if table.has(VERSION_COLUMN):
        return _from_features(table)
    return _from_recordings(table, path.parent, site_file, responses)


def _from_features(table: tables.Table) -> Iterable[Example]:
    for row in np.flatnonzero(table.numbers([VERSION_COLUMN]) != FEATURES_VERSION)[:1]:
        problem = f"is not this chirpfix's version, {FEATURES_VERSION}"
        raise table.fault(row, VERSION_COLUMN, problem, "Make the examples again from the recordings")
    features = table.numbers(COLUMNS)
    for row, column in np.argwhere(np.isnan(features))[:1]:
        raise table.fault(row, COLUMNS[column], "is not a number", "Fill it in, or delete the row")
    return zip(features, _labels(table), [f"{table.source}:{room}" for room in _rooms(table)], strict=True)


def _from_recordings(table: tables.Table, folder: Path, site_file: Path | None, responses: bool) -> Iterator[Example]:
    recordings = [Recording.open(folder / name.replace("\\", "/")) for name in table.texts("file")]
    labels, rooms = _labels(table), _rooms(table)
    sources = table.texts("source") if table.has("source") else [""] * len(table)
    if not (site_file or responses or (folder / SITE_FILE).is_file()):
        raise ChirpfixError(f"{table.source}: the pings' band and codes are unknown. Give the site file with --site.")
    site = Site() if responses and not site_file else load_site(site_file or folder / SITE_FILE)
    with progress("hearing recordings", sum(recording.duration_s for recording in recordings)) as advance:
        for recording, los, room, source in zip(recordings, labels, rooms, sources, strict=True):
            heard = _play_through(recording, site.signal) if responses else _pings_of(source, recording, site)
            if not heard:
                say(f"{recording.path}: no ping was heard in it, so it gives no example.")
            yield from ((feature_row(ping.channel, ping.radial_mps), los, room) for ping in heard)
            advance(recording.duration_s)


def _from_simulation(folder: Path) -> Iterator[Example]:
    """The folder counts as one room."""
    if not (folder / TRUTH_FILE).is_file():
        raise ChirpfixError(
            f"{folder}: it has no {TRUTH_FILE} from `chirpfix simulate`. "
            "For your own recordings, give a table with the columns file, room and label."
        )
    site, truth, room = load_site(folder / SITE_FILE), read_truth(folder), str(folder.resolve())
    with progress(f"hearing {folder}", len(site.anchors)) as advance:
        for name, anchor in site.anchors.items():
            heard = _hear(Recording.open(folder / f"{name}.wav"), site, anchor.area)
            for tag in site.tags:
                sent = [ping for ping in truth if ping.tag == tag]
                own = [ping for ping in heard if ping.code == site.tags[tag].code]
                for at, of in pair_times(np.array([ping.t_s for ping in own]), np.array([ping.t for ping in sent])):
                    yield feature_row(own[at].channel, own[at].radial_mps), name in sent[of].los, room
            advance(1)


def pair_times(heard_s: np.ndarray, sent_s: np.ndarray) -> list[tuple[int, int]]:
    """Indices of the same ping in each. `sent_s` is in order, on a clock whose offset is the commonest gap."""

    def near(centres_s: np.ndarray, reach_s: float) -> list[tuple[int, int]]:
        firsts, lasts = sent_s.searchsorted([centres_s - reach_s, centres_s + reach_s]).tolist()
        return [
            (at, of) for at, (first, last) in enumerate(zip(firsts, lasts, strict=True)) for of in range(first, last)
        ]

    gaps_s = np.sort([heard_s[at] - sent_s[of] for at, of in near(heard_s, CLOCKS_APART_S)])
    if not len(gaps_s):
        return []
    crowds = gaps_s.searchsorted(gaps_s + FLIGHTS_APART_S) - gaps_s.searchsorted(gaps_s - FLIGHTS_APART_S)
    return near(heard_s - gaps_s[crowds.argmax()], SAME_PING_S)


def _labels(table: tables.Table) -> list[bool]:
    words = [text.casefold() for text in table.texts("label")]
    if unknown := [row for row, word in enumerate(words) if word not in LABELS]:
        raise table.fault(unknown[0], "label", "is not a label", 'Write "los" or "nlos"')
    return [LABELS[word] for word in words]


def _rooms(table: tables.Table) -> list[str]:
    rooms = [text.casefold() for text in table.texts("room")]
    if "" in rooms:
        raise table.fault(rooms.index(""), "room", "is empty", "Name the room, so that rooms can be tested apart")
    return rooms


def _pings_of(source: str, recording: Recording, site: Site) -> list[Detection]:
    """With no `source`, the label is for every tag. Speakers are heard too, so that their pings are cancelled."""
    codes = {site.source(source).code} if source else {tag.code for tag in site.tags.values()}
    return [ping for ping in _hear(recording, site) if ping.code in codes]


def _hear(recording: Recording, site: Site, area: str | None = None) -> list[Detection]:
    detector = Detector(site.signal.band_hz, site.sources_by_code(area), recording.rate)
    heard = [ping for block in recording.blocks(BLOCK_S) for ping in detector.hear(block[:, 0])]
    return heard + detector.finish()


def _play_through(response: Recording, signal: Signal) -> list[Detection]:
    if not 0 < response.duration_s <= LONGEST_RESPONSE_S:
        raise ChirpfixError(f"{response.path}: an impulse response lasts up to {LONGEST_RESPONSE_S} s. Check the file.")
    detector = Detector(signal.band_hz, [1], response.rate)
    ping = np.pad(ping_waveform(1, signal.band_hz, response.rate), response.rate // 4)
    sound = oaconvolve(ping, next(response.blocks(LONGEST_RESPONSE_S))[:, 0])
    loudness = np.sqrt(np.sum(sound**2) / np.count_nonzero(ping))
    sound += PLAYED_NOISE * loudness * np.random.default_rng(0).standard_normal(len(sound))
    return (detector.hear(sound) + detector.finish())[:1]
