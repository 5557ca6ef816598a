"""`chirpfix train`."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.los.classifier import KIND
from chirpfix.los.features import FEATURES_VERSION, NINE
from chirpfix_tools.learning.card import Card
from chirpfix_tools.learning.comparison import DEFAULT_METHOD, Candidate, figures
from chirpfix_tools.learning.export import export
from chirpfix_tools.learning.fitted import Fitted
from chirpfix_tools.learning.methods import fit
from chirpfix_tools.learning.options import METHOD, Origin, example_options
from chirpfix_tools.learning.report import html_report, standard_plots
from chirpfix_tools.learning.table import Table, folds_by_group, folds_by_row
from chirpfix_tools.learning.validation import cross_validate
from chirpfix_tools.output import print_rows, progress, say

BY_ROOM = "Cross-validation by room: each arrival was scored by a model that had not seen its room."
BY_ROW = "There is one room, so arrivals were split at random. Expect less in any other room."
NOT_OF_THE_MODEL = ("jobs", "save_examples", "report")


@click.command()
@click.option("-o", "--output", type=Path, required=True, metavar="MODEL.onnx")
@click.option("--method", type=METHOD, default=DEFAULT_METHOD, show_default=True)
@click.option("--gamma", type=click.FloatRange(1e-6, 1e3), help="Of an SVM's or SVDD's kernel.")
@click.option("--report", type=Path, metavar="FILE.html", help="[default: MODEL.report.html]")
@example_options
def command(
    output: Path,
    method: str,
    gamma: float | None,
    report: Path | None,
    features: str | None,
    folds: int,
    seed: int,
    **sources: Any,
) -> None:
    """Train a line-of-sight model, and write it with its card and a report.

    EXAMPLES are tables with the columns file, room and label (los or nlos), folders from `chirpfix simulate`, or
    tables from --save-examples. With none, it simulates rooms.
    """
    origin, candidate = Origin(**sources), Candidate.of(method, features)
    if gamma and not method.startswith("sv"):
        raise ChirpfixError(f"{method} has no gamma. Leave --gamma out, or use an SVM or SVDD.")
    card_file = output.parent / f"{output.stem}.card.md"
    report = report or output.parent / f"{output.stem}.report.html"
    origin.check_outputs(output, card_file, report)
    examples = origin.load(seed)

    table = examples.select(candidate.columns)
    settings: dict[str, Any] = {"gamma": gamma} if gamma else {}
    learn: Callable[[Table], Fitted] = partial(fit, method, seed=seed, **settings)
    split, validation = (folds_by_group, BY_ROOM) if table.group_count > 1 else (folds_by_row, BY_ROW)
    splits = list(split(table, folds, seed))
    with progress(f"training {method}", len(splits) + 1) as advance:
        fitted = learn(table)
        advance(1)
        p_los = cross_validate(learn, table, splits, advance)
    content, parity = export(fitted, table, KIND, FEATURES_VERSION, method)

    scores, described = figures(table.los, p_los), origin.describe(table, seed)
    card = Card(
        name=output.name,
        candidate=candidate,
        fitted=fitted,
        content=content,
        parity=parity,
        examples=described,
        validation=validation,
        figures=scores,
        command=_command_line(),
    )
    plots = standard_plots(examples.select(NINE), {str(candidate): p_los})
    sections: dict[str, Any] = {"Examples": described, "Validation": validation, "Figures": [scores]}
    write_atomically(output, content)
    write_atomically(card_file, card.markdown())
    write_atomically(report, html_report(output.name, {**sections, **plots}))
    print_rows([{"method": method} | scores], ["method", "accuracy_pct", "los_kept_pct", "nlos_caught_pct"])
    say(f"{validation}\nWrote {output}, {card_file} and {report}.")


def _command_line() -> str:
    """The command that makes the same model again."""
    context = click.get_current_context()
    words = ["chirpfix", "train", *context.params["paths"]]
    for option in context.command.params:
        value = context.params[option.name or ""]
        if isinstance(option, click.Option) and value and option.name not in NOT_OF_THE_MODEL:
            words += [option.opts[-1]] if option.is_flag else [option.opts[-1], value]
    return shlex.join(map(str, words))
