"""Models that are kept as JSON, each with its kind and format version."""

from pathlib import Path
from typing import TypeVar

import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically

LARGEST_BYTES = 64 << 20  # far above any model trained here, and still safe on a 512 MB Pi

Content = TypeVar("Content")


class _Envelope(msgspec.Struct):
    kind: str
    version: int
    content: msgspec.Raw


def save(path: Path, kind: str, version: int, content: object) -> None:
    encoded = msgspec.json.encode(_Envelope(kind, version, msgspec.Raw(msgspec.json.encode(content))))
    if len(encoded) > LARGEST_BYTES:
        raise ChirpfixError(f"{path}: a model may be {LARGEST_BYTES >> 20} MiB at most. Train it on less.")
    write_atomically(path, encoded)


def load(path: Path, kind: str, version: int, shape: type[Content]) -> Content:
    advice = f'Make one with "chirpfix {kind} train".'
    try:
        with path.open("rb") as file:
            envelope = msgspec.json.decode(file.read(LARGEST_BYTES), type=_Envelope)
        if (envelope.kind, envelope.version) != (kind, version):
            found = f"{envelope.kind} model in format {envelope.version}"
            raise ChirpfixError(f"{path}: this is a {found}, not a {kind} model in format {version}. {advice}")
        return msgspec.json.decode(envelope.content, type=shape)
    except OSError as error:
        raise ChirpfixError(f"{path}: cannot read it ({error.strerror}). {advice}") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ChirpfixError(f"{path}: this is not a {kind} model, or it is damaged. {advice}") from error
