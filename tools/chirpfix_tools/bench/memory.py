"""An anchor's resident memory, as it hears hours of simulated sound."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from chirpfix.anchor.audio import BLOCK_S
from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.link import Link
from chirpfix.live_messages import SharedSite
from chirpfix_tools.bench.broker import child
from chirpfix_tools.simulator import Scene, render

ANCHOR = "a1"


def resident_mib(
    scene: Scene, broker: str, folder: Path, hours: float, block_s: float = BLOCK_S
) -> Iterator[tuple[float, float]]:
    """Now and at the peak, 24 times. The scene's sound is repeated to fill the hours."""
    connection = Connection(site=scene.site.name, name=ANCHOR, broker=broker)
    login, sound = folder / "anchor.toml", folder / "sound.f32"
    login.write_text(connection.to_toml())
    render(scene)[ANCHOR].astype(np.float32).tofile(sound)
    words = sys.executable, "-m", "chirpfix_tools.bench.looped_anchor", login, sound, hours, block_s
    with Link(connection) as link, child(*words, stdout=subprocess.PIPE) as anchor:
        link.publish(link.topics.layout, SharedSite.of(scene.site), retain=True)
        for line in anchor.stdout or ():
            now_mib, peak_mib = map(float, line.split())
            yield now_mib, peak_mib
        if anchor.wait():
            raise ChirpfixError("the anchor whose memory was being measured failed. Its message is above.")
