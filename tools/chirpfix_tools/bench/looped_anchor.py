"""`python -m chirpfix_tools.bench.looped_anchor CONNECTION_FILE SOUND HOURS`: an anchor that reports its memory.

It is the real service with the real one's imports, hearing a file of raw float32 over and over at full speed.
It prints its resident MiB, now and at their peak, after each twenty-fourth of the time.
"""

import re
import ssl
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np

from chirpfix.anchor.audio import BLOCK_S, Block
from chirpfix.anchor.service import AnchorService
from chirpfix.connection import load_connection
from chirpfix.link import Link
from chirpfix.los.classifier import LosClassifier
from chirpfix.sound.ping import SAMPLE_RATE

READINGS = 24


class LoopedSound:
    problem: str | None = None

    def __init__(self, file: BinaryIO, block_s: float) -> None:
        self.heard_s = 0.0
        self._file, self._block_bytes = file, 4 * round(block_s * SAMPLE_RATE)

    def read(self) -> Block | None:
        if not (raw := self._file.read(self._block_bytes)):
            self._file.seek(0)
            return None
        self.heard_s += len(raw) / 4 / SAMPLE_RATE
        return Block(np.frombuffer(raw, np.float32)[:, None], SAMPLE_RATE)


def main(connection_file: str, sound_file: str, hours: str, block_s: str = str(BLOCK_S)) -> None:
    with suppress(ImportError):  # a desk may lack ALSA
        import_module("chirpfix.anchor.__main__")
    _tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # as on a provisioned anchor
    connection = load_connection(Path(connection_file))
    with Link(connection) as link, Path(sound_file).open("rb") as file:
        sound = LoopedSound(file, float(block_s))
        anchor = AnchorService(connection.name, link, sound, LosClassifier.load())
        link.require_connection()
        while anchor.site is None:
            link.deliver(1)
        for reading in range(1, READINGS + 1):
            while sound.heard_s < float(hours) * 3600 * reading / READINGS:
                anchor.step()
            status = Path("/proc/self/status").read_text()
            print(*(int(re.findall(rf"{key}:\s*(\d+)", status)[0]) / 1024 for key in ("VmRSS", "VmHWM")), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
