"""The arguments that `train` and `evaluate` share: where the examples come from, and how they are split."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix_tools.learning.examples import read_examples, write_examples
from chirpfix_tools.learning.methods import METHODS
from chirpfix_tools.learning.simulated import simulated_examples
from chirpfix_tools.learning.table import Table
from chirpfix_tools.output import say

DEFAULT_ROOMS = 300
METHOD = click.Choice(list(METHODS), case_sensitive=False)
OPTIONS = [
    click.argument("paths", metavar="[EXAMPLES]...", nargs=-1, type=Path),
    click.option("--features", metavar="NAMES", help="nine, echoes, all, or names with commas.  [default: by method]"),
    click.option("--site", type=Path, help="The recordings' site file.  [default: site.toml beside them]"),
    click.option("--impulse-responses", "responses", is_flag=True, help="Play a ping through each labelled file."),
    click.option(
        "--rooms",
        type=click.IntRange(1, 20_000),
        help=f"Simulate this many varied rooms.  [default: {DEFAULT_ROOMS}, or none beside EXAMPLES]",
    ),
    click.option("--save-examples", type=Path, metavar="FILE.csv", help="Keep the features, to use as EXAMPLES."),
    click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True, help="Of cross-validation."),
    click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True),
    click.option("--jobs", type=click.IntRange(1, 256), help="Processes that simulate.  [default: one a core]"),
]


def example_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Origin:
    """The options that say where examples come from."""

    paths: tuple[Path, ...]
    site: Path | None
    responses: bool
    rooms: int | None
    save_examples: Path | None
    jobs: int | None

    @property
    def simulated_rooms(self) -> int:
        return self.rooms or (0 if self.paths else DEFAULT_ROOMS)

    def check_outputs(self, *outputs: Path | None, inputs: tuple[Path, ...] = ()) -> None:
        """Before minutes of work, and so that no input is overwritten."""
        taken = {path.resolve() for path in (*self.paths, self.site, *inputs) if path}
        for path in filter(None, (self.save_examples, *outputs)):
            if path.resolve() in taken:
                raise ChirpfixError(
                    f"{path}: this file is named twice, and would be lost. Give the output another name."
                )
            if path.is_dir() or not path.parent.is_dir():
                raise ChirpfixError(f"{path}: no file can be written there. Name a file in a folder that exists.")
            taken.add(path.resolve())

    def load(self, seed: int) -> Table:
        table = read_examples(self.paths, self.site, self.responses)
        if rooms := self.simulated_rooms:
            jobs = min(self.jobs or os.cpu_count() or 1, 1 + rooms // 20)  # a process costs a few rooms to start
            table = table.joined(simulated_examples(rooms, seed, jobs))
        if not len(table):
            raise ChirpfixError("no ping was heard. Check the site's band and codes with `chirpfix detect`.")
        if self.save_examples:
            write_examples(self.save_examples, table)
        say(self.describe(table, seed))
        return table

    def describe(self, table: Table, seed: int) -> str:
        parts = [path.resolve().name for path in self.paths]
        parts += [f"{self.simulated_rooms} simulated rooms (seed {seed})"] if self.simulated_rooms else []
        counts = f"{len(table)} arrivals in {table.group_count} rooms, {100 * table.los.mean():.0f} % of them LOS"
        return f"{counts}, from {' and '.join(parts)}."
