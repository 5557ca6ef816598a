"""A site's recordings on disk, heard as its anchors would hear them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Arrival
from chirpfix.offline import as_received, check_channels, listen
from chirpfix.site import Site
from chirpfix.sound.baseband import check_rate
from chirpfix.sound.detector import BLOCK_S
from chirpfix.sound.ping import PING_S, Sweep
from chirpfix_tools.output import progress, say
from chirpfix_tools.recordings import SUFFIXES, Recording


def open_for(path: Path, highest_hz: float, shortest_s: float = PING_S) -> Recording:
    """Opens a recording that must be able to hold a sound of that length and pitch."""
    recording = Recording.open(path)
    if recording.frames < round(shortest_s * recording.rate):
        length = f"{recording.duration_s:.3f} s long, and the sound to look for is {shortest_s:g} s"
        raise ChirpfixError(f"{path}: it is {length}. Record for longer.")
    try:
        check_rate(recording.rate, highest_hz)
    except ChirpfixError as error:
        raise ChirpfixError(f"{path}: {error}") from error
    return recording


def channel_blocks(recording: Recording, channels: slice, advance: Callable[[float], None]) -> Iterator[np.ndarray]:
    for block in recording.blocks(BLOCK_S):
        yield block[:, channels]
        advance(len(block) / recording.rate)


def receive(site: Site, path: Path, model: Path | None) -> Iterator[tuple[float, Arrival]]:
    """From a folder of `<anchor>.wav`, or from one file with a channel per anchor."""
    highest_hz = Sweep.in_band(site.signal.band_hz).high_hz
    if path.is_dir():
        tracks = {name: (open_for(file, highest_hz), slice(None)) for name, file in _files(site, path).items()}
    else:
        if not path.exists():
            raise ChirpfixError(f"{path}: there is no such folder or file. Give the folder of <anchor>.wav files.")
        check_channels(site, (recording := open_for(path, highest_hz)).channels)
        tracks = {name: (recording, slice(index, index + 1)) for index, name in enumerate(site.anchors)}
    classifier = LosClassifier.load(model)
    with progress("Listening", sum(recording.duration_s for recording, _ in tracks.values())) as advance:
        yield from as_received(
            listen(site, name, channel_blocks(recording, channels, advance), recording.rate, classifier)
            for name, (recording, channels) in tracks.items()
        )


def _files(site: Site, folder: Path) -> dict[str, Path]:
    sounds = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    files = {}
    for name in site.anchors:
        named = [path for path in sounds if path.stem == name]
        named = named or [p for p in sounds if p.stem.casefold() == name.casefold() and p.stem not in site.anchors]
        if len(named) > 1:
            raise ChirpfixError(f'{folder}: both {named[0].name} and {named[1].name} fit anchor "{name}". Keep one.')
        if named:
            files[name] = named[0]
    missing = ", ".join(f"{name}.wav" for name in site.anchors if name not in files)
    for area in site.area_names():
        anchors = site.anchors_in(area)
        if len(anchors.keys() & files.keys()) >= min(3, len(anchors)):
            if missing:
                say(f"{folder}: going on without {missing}.")
            return files
    raise ChirpfixError(f"{folder}: too few recordings; missing {missing or 'all'}. Name each after its anchor.")
