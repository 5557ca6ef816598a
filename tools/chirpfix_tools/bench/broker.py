"""A broker of the benchmarks' own, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chirpfix.errors import ChirpfixError

START_PATIENCE_S = 30


def mosquitto_program() -> str | None:
    return shutil.which("mosquitto", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")


@contextmanager
def child(*words: object, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """A process that ends with the block."""
    with subprocess.Popen([str(word) for word in words], **options) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def loopback_broker(folder: Path) -> Iterator[str]:
    """Yields the URL of a Mosquitto, or of the demo's broker where that is not installed."""
    if (program := mosquitto_program()) is None:
        from chirpfix_tools.demo.broker import embedded_broker

        with embedded_broker() as url:
            yield url
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", "allow_anonymous true"]
    settings += ["set_tcp_nodelay true", "max_queued_messages 10000", ""]  # as "chirpfix provision" sets them
    (folder / "mosquitto.conf").write_text("\n".join(settings))
    with child(program, "-c", folder / "mosquitto.conf", stderr=subprocess.DEVNULL):
        _wait_for(port)
        yield f"mqtt://127.0.0.1:{port}"


def _wait_for(port: int) -> None:
    deadline_s = time.monotonic() + START_PATIENCE_S
    while time.monotonic() < deadline_s:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise ChirpfixError('Mosquitto did not start. Run "mosquitto -v" to see why.')
