"""`chirpfix bench`."""

from dataclasses import asdict

import click

from chirpfix_tools.bench import accuracy, commands, fixes, live, sound
from chirpfix_tools.bench.timing import Figure
from chirpfix_tools.fixed_point.command import command as measure_integer
from chirpfix_tools.output import print_rows, progress

seed_option = click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
seeds_option = click.option("--seeds", type=click.IntRange(1, 100), default=5, show_default=True, help="How many.")


@click.group(invoke_without_command=True)
@seed_option
@click.pass_context
def command(context: click.Context, seed: int) -> None:
    """Print each speed figure beside its baseline, from one run. Run it on a Pi to see what a Pi does."""
    if context.invoked_subcommand:
        return
    parts = [sound.figures, fixes.figures, lambda _: [commands.help_figure()], live.figures]
    figures: list[Figure] = []
    with progress("Timing", len(parts)) as advance:
        for part in parts:
            figures += part(seed)
            advance(1)
    print_rows(map(asdict, figures))


@command.command("commands")
@seed_option
def time_commands(seed: int) -> None:
    """Time whole commands on a usual input, and on one ten times as long."""
    print_rows(commands.command_times(seed))


@command.command("accuracy")
@seed_option
@seeds_option
def measure_accuracy(seed: int, seeds: int) -> None:
    """Score simulated scenes."""
    _print_scenes(accuracy.CONDITIONS, range(seed, seed + seeds))


@command.command("capacity")
@seed_option
@seeds_option
def measure_capacity(seed: int, seeds: int) -> None:
    """Score one simulated room as more tags share its air."""
    _print_scenes(accuracy.LOADS, range(seed, seed + seeds))


@command.command("reach")
@seed_option
@seeds_option
def measure_reach(seed: int, seeds: int) -> None:
    """How often a simulated direct path is timed and tagged LOS, by range and by angle."""
    print_rows(accuracy.reach_rows(range(seed, seed + seeds)))


command.add_command(measure_integer, "integer")


def _print_scenes(cases: list[accuracy.Case], seeds: range) -> None:
    rows = []
    with progress("Simulating", len(cases)) as advance:
        for case in cases:
            rows.append(accuracy.scene_row(case, seeds))
            advance(1)
    print_rows(rows)
