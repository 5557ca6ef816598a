"""A real broker, and real ALSA devices that end in pipes."""

import fcntl
import os

import pytest

from live import mosquitto  # noqa: F401

PERIOD_BYTES = 960 * 8


class Pipes:
    """Each device is libasound's file plugin on a FIFO. Only processes started with `environment` see them."""

    def __init__(self, folder):
        self._folder, self._configuration, self.open_ends = folder, folder / "asound.conf", []
        self._configuration.touch()
        self.environment = {**os.environ, "ALSA_CONFIG_PATH": f"/usr/share/alsa/alsa.conf:{self._configuration}"}

    def microphone(self, name):
        """Write whole periods to the descriptor."""
        return self._device(name, 'file "/dev/null"; infile "{}"', 1 << 20)

    def speaker(self, name):
        return self._device(name, 'file "{}"', PERIOD_BYTES)

    def _device(self, name, files, pipe_bytes):
        fifo = self._folder / f"{name}.fifo"
        os.mkfifo(fifo)
        self.open_ends.append(descriptor := os.open(fifo, os.O_RDWR | os.O_NONBLOCK))
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, pipe_bytes)
        with self._configuration.open("a") as file:
            file.write(f"pcm.{name} {{ type file; slave.pcm {{ type null }}; {files.format(fifo)}; format raw }}\n")
        return descriptor


@pytest.fixture
def pipes(tmp_path):
    made = Pipes(tmp_path)
    yield made
    for descriptor in made.open_ends:
        os.close(descriptor)
