"""Sound files, read in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing

SUFFIXES = (".wav", ".flac")


@dataclass(frozen=True)
class Recording:
    path: Path
    rate: int
    channels: int
    frames: int

    @classmethod
    def open(cls, path: Path) -> "Recording":
        if not path.is_file():
            raise ChirpfixError(f"{path}: there is no such file. Give the path of a WAV or FLAC recording.")
        try:
            info = soundfile.info(path)
        except (soundfile.LibsndfileError, TypeError) as error:
            raise ChirpfixError(f"{path}: this is not sound that can be read. Save it as WAV or FLAC.") from error
        return cls(path, info.samplerate, info.channels, info.frames)

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate

    def blocks(self, block_s: float) -> Iterator[np.ndarray]:
        """float32, (frames, channels), with full scale at 1."""
        try:
            with soundfile.SoundFile(self.path) as file:
                while len(block := file.read(round(block_s * self.rate), "float32", always_2d=True)):
                    yield block
        except soundfile.LibsndfileError as error:
            raise ChirpfixError(
                f"{self.path}: it is damaged ({error.error_string}). Copy or record it again."
            ) from error


def write_sound(path: Path, samples: np.ndarray, rate: int) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ChirpfixError(f"{path}: the name must end in .wav or .flac.")
    with replacing(path) as scratch:
        try:
            soundfile.write(scratch, samples, rate, "PCM_24")
        except soundfile.LibsndfileError as error:
            raise ChirpfixError(f"{path}: cannot write it ({error.error_string}). Check the disk.") from error
