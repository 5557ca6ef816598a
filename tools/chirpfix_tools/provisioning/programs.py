"""Running the programs that provisioning relies on."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from chirpfix.errors import ChirpfixError

PACKAGES = {
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "dpkg-scanpackages": "dpkg-dev",
    "lsblk": "util-linux",
    "mcopy": "mtools",
    "mdeltree": "mtools",
    "mdir": "mtools",
    "mmd": "mtools",
    "ssh": "openssh-client",
}


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise ChirpfixError(f'this needs the program "{name}". Install the package {PACKAGES.get(name, name)}.')


def run(*words: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, last_lines: int = 4) -> str:
    """Returns its output. A failure's last lines become the error."""
    command = [find_program(str(words[0])), *map(str, words[1:])]
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True,
        encoding="utf-8", errors="replace",
    )  # fmt: skip
    if done.returncode:
        cause = (done.stderr.strip() or done.stdout.strip()).splitlines()[-last_lines:]
        raise ChirpfixError(f"{Path(words[0]).name} failed: {' '.join(cause)}")
    return done.stdout
