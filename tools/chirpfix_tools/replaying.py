"""A sound file in place of an anchor's microphone."""

import time

from chirpfix.anchor.audio import BLOCK_S, Block
from chirpfix_tools.recordings import Recording


class FileSource:
    """Gives the file at its own pace, since the hub ties each anchor's samples to the time that messages come."""

    problem: str | None = None

    def __init__(self, recording: Recording) -> None:
        self.finished = False
        self._rate, self._blocks = recording.rate, recording.blocks(BLOCK_S)
        self._due_s: float | None = None

    def read(self) -> Block | None:
        samples = next(self._blocks, None)
        if samples is None:
            self.finished = True
            return None
        self._due_s = (self._due_s or time.monotonic()) + len(samples) / self._rate
        time.sleep(max(0, self._due_s - time.monotonic()))
        return Block(samples, self._rate)
