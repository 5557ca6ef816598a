"""A scene on disk: site.toml, truth.csv and a WAV file per anchor."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import tomlkit

from chirpfix.files import write_atomically
from chirpfix.site import Site
from chirpfix_tools.simulator.scoring import TrueFix
from chirpfix_tools.tables import read_table

SITE_FILE = "site.toml"
TRUTH_FILE = "truth.csv"
TRUTH_VERSION = 1
TRUTH_COLUMNS = ("version", "tag", "t", "x", "y", "z", "los")


def write_site(folder: Path, site: Site) -> None:
    heading = "# A simulated site, as its owner would have typed it. The true positions differ a little.\n"
    write_atomically(folder / SITE_FILE, heading + tomlkit.dumps(msgspec.to_builtins(site)))


def write_truth(folder: Path, truth: Sequence[TrueFix]) -> None:
    """No cell needs quoting, since names hold no commas or spaces."""
    rows = (f"{TRUTH_VERSION},{p.tag},{p.t:.5f},{p.x:.4f},{p.y:.4f},{p.z:.4f},{'+'.join(p.los)}" for p in truth)
    write_atomically(folder / TRUTH_FILE, "\n".join([",".join(TRUTH_COLUMNS), *rows, ""]))


def read_truth(folder: Path) -> list[TrueFix]:
    table = read_table(folder / TRUTH_FILE, TRUTH_COLUMNS)
    versions, numbers = table.numbers(["version"])[:, 0], table.numbers(["t", "x", "y", "z"])
    again = 'Run "chirpfix simulate" again'
    for row in np.flatnonzero(versions != TRUTH_VERSION).tolist():
        raise table.fault(row, "version", f"is not {TRUTH_VERSION}", again)
    for row, column in np.argwhere(np.isnan(numbers)):
        raise table.fault(row, "txyz"[column], "is empty", again)
    return [
        TrueFix(tag, t, x, y, z, tuple(filter(None, los.split("+"))))
        for tag, (t, x, y, z), los in zip(table.texts("tag"), numbers.tolist(), table.texts("los"), strict=True)
    ]
