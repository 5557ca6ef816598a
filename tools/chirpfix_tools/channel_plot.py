"""Draws arrivals' channel responses."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing
from chirpfix.sound.channel import Channel

SUFFIXES = (".png", ".svg", ".pdf")
DEPTH_DB = 50


def plot_channels(arrivals: Sequence[tuple[Mapping[str, Any], Channel]], path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ChirpfixError(f"{path}: the picture's name must end in {', '.join(SUFFIXES)}.")
    columns = 1 if len(arrivals) < 4 else 2
    rows = -(-len(arrivals) // columns)
    figure = Figure(figsize=(6.5 * columns, 0.8 + 1.9 * rows), layout="constrained")
    for index, (arrival, channel) in enumerate(arrivals):
        axes, strongest = figure.add_subplot(rows, columns, index + 1), channel.envelope.max()
        after_ms = (np.arange(len(channel.envelope)) - channel.first) * channel.step_s * 1000
        axes.plot(after_ms, 20 * np.log10(channel.envelope / strongest + 1e-9), linewidth=0.9, label="envelope")
        axes.axhline(20 * np.log10(channel.noise / strongest), color="grey", linestyle=":", label="noise")
        axes.axvline(0, color="tab:red", linestyle="--", linewidth=0.9, label="first path")
        verdict = "line of sight" if arrival["los"] else "blocked"
        title = f"{arrival['source']} at {arrival['t']:.5f} s: {verdict} (p_los {arrival['p_los']:.2f})"
        axes.set_title(title, fontsize=10, parse_math=False)
        axes.set_ylim(-DEPTH_DB, 3)
    figure.axes[0].legend(loc="upper right", fontsize=8)
    figure.supxlabel("milliseconds after the first path")
    figure.supylabel("dB below the strongest path")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
