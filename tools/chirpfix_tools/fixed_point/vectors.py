"""Test vectors and tables for a port of the integer path. docs/fixed-point.md describes the files."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import soundfile

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing, write_atomically
from chirpfix.los.features import FEATURES_VERSION, NINE
from chirpfix.sound.baseband import HOP_S, baseband_rate
from chirpfix.sound.integer import IntegerArithmetic, to_q15
from chirpfix.sound.integer.fourier import CIRCLE
from chirpfix.sound.integer.spectra import WEIGHTS
from chirpfix.sound.integer.words import Table
from chirpfix.sound.paired import PairedDetector, tapered_chirps
from chirpfix.sound.ping import SAMPLE_RATE, Sweep
from chirpfix_tools.simulator import Block, Microphone, Room, Source, Standing, Walk, render_link

VERSION = 2  # of the files' layout
BAND_HZ, CODES, CODE = (16_500, 20_500), (1, 2, 3), 2
SECONDS = 0.28
EXCERPT = slice(1200, 1208)  # inside the ping


def write_vectors(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ChirpfixError(f"{folder}: cannot make this folder ({error.strerror}). Give another.") from error
    cases = {}
    for name, samples in _sounds():
        with replacing(folder / f"{name}.wav") as scratch:
            soundfile.write(scratch, samples, SAMPLE_RATE, "PCM_16")
        cases[f"{name}.wav"] = expected(samples)
    head = {"version": VERSION, "features_version": FEATURES_VERSION, "band_hz": BAND_HZ, "codes": CODES}
    write_atomically(
        folder / "expected.json", msgspec.json.format(msgspec.json.encode(head | {"cases": cases})) + b"\n"
    )


def expected(samples: np.ndarray) -> dict[str, Any]:
    """What each stage makes of these int16 samples."""
    sums, sweep = IntegerArithmetic(), Sweep.in_band(BAND_HZ)
    baseband = sums.converter(sweep, SAMPLE_RATE).convert(samples)
    up, down = (sums.correlator(chirp).stream(baseband) for chirp in tapered_chirps(sweep, baseband_rate(sweep)))
    hops = len(baseband) // round(HOP_S * baseband_rate(sweep))
    stages = {
        name: {"crc32_by_hop": list(map(_crc, np.split(signal, hops))), "excerpt": signal[EXCERPT].ravel().tolist()}
        for name, signal in {"baseband": baseband, "up_chirp": up, "down_chirp": down}.items()
    }
    detector = PairedDetector(BAND_HZ, CODES, arithmetic=sums)
    readings = [
        {key: getattr(reading, key) for key in ("code", "start", "stretch", "peak", "noise")}
        | {"sigma": reading.edge.sigma, "envelope_crc32": _crc(reading.edge.envelope)}
        | dict(zip(NINE, reading.edge.nine, strict=True))
        for reading in detector.read(samples) + detector.flush()
    ]
    return stages | {"readings": readings}


def write_tables(path: Path, band_hz: tuple[float, float] = BAND_HZ, codes: Iterable[int] = CODES) -> None:
    """A C header of every table and constant that the constructors prepare, named after the attribute that holds it."""
    prepared = vars(PairedDetector(band_hz, codes, arithmetic=IntegerArithmetic()))
    lines = _declarations("chirpfix", prepared | {"circle": CIRCLE, "weights": WEIGHTS}, set())
    head = f"/* Tables of chirpfix's integer path, in layout {VERSION}. */\n#include <stdint.h>\n"
    write_atomically(path, head + "\n".join(lines) + "\n")


def _declarations(name: str, value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, int):
        yield f"#define {name.upper()} ({value})"
    elif isinstance(value, np.ndarray):
        if value.any():  # the rest are empty buffers
            width = next(width for width in (16, 32, 64) if (value == value.astype(f"int{width}")).all())
            words = str(value.tolist()).replace("[", "{").replace("]", "}").replace("}, ", "},\n")
            yield f"static const int{width}_t {name}{''.join(f'[{size}]' for size in value.shape)} = {words};"
    elif id(value) not in seen:
        seen.add(id(value))
        for key, part in _parts(value):
            yield from _declarations(f"{name}_{str(key).lstrip('_')}", part, seen)


def _parts(value: object) -> Iterable[tuple[object, object]]:
    if isinstance(value, Table):
        return value._asdict().items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    return (value if isinstance(value, dict) else getattr(value, "__dict__", {})).items()


def _crc(words: np.ndarray) -> int:
    return zlib.crc32(words.astype("<i4").tobytes())


def _sounds() -> Iterator[tuple[str, np.ndarray]]:
    room, microphone, tag = Room((6, 5, 3)), (0.5, 0.6, 2.4), (3.6, 2.9, 1.2)
    links = {
        "quiet": (Source(Standing(tag), level_db_spl=55), Microphone(microphone), None),
        "moving": (
            Source(Walk((tag, (5.5, 4.5, 1.2), (1, 4, 1.2)), 1.5, head_start_s=0.7)),
            Microphone(microphone),
            None,
        ),
        "blocked": (Source(Standing(tag)), Microphone(microphone), Block(25, 0.2)),
        "clipped": (Source(Standing(tag)), Microphone(microphone, gain_db=66), None),
    }
    for name, link in links.items():
        sound, _ = render_link(room, *link, code=CODE, band_hz=BAND_HZ)
        yield name, to_q15(sound[: round(SECONDS * SAMPLE_RATE)])
