"""`chirpfix evaluate`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import NINE
from chirpfix_tools.learning import comparison, plots
from chirpfix_tools.learning.blockers import blocker_rows
from chirpfix_tools.learning.comparison import Candidate, Row
from chirpfix_tools.learning.options import METHOD, Origin, example_options
from chirpfix_tools.learning.report import html_report, standard_plots
from chirpfix_tools.learning.table import Table
from chirpfix_tools.output import print_rows, say

SHIPPED = "shipped"
SHOWN = ["method", "features", "accuracy_pct", "balanced_pct", "mixed_rooms_pct"]
LEGEND = (
    "Every figure is on rooms that the method had not learnt from, except mixed_rooms_pct: the accuracy when arrivals "
    "are split at random, as in the papers. A saved model is scored as it is, on every example."
)


@click.command()
@click.option("--method", "methods", type=METHOD, multiple=True, help="May be repeated.  [default: all]")
@click.option("--model", "models", multiple=True, metavar="FILE", help=f'Score a saved model, or "{SHIPPED}".')
@click.option("--subsets", type=METHOD, multiple=True, metavar="METHOD", help="Try all 511 subsets of the nine.")
@click.option("--gamma-sweep", is_flag=True, help="Try the RBF SVM over a range of gamma.")
@click.option(
    "--blockers",
    type=click.IntRange(1, 5000),
    metavar="ROOMS",
    help="Instead, test a saved model on simulated people, with one microphone and with two.",
)
@click.option("--repeats", type=click.IntRange(0, 100), default=1, show_default=True, help="Of the papers' split.")
@click.option("--report", type=Path, metavar="FILE.html", help="Write the tables, with plots.")
@example_options
def command(
    methods: tuple[str, ...],
    models: tuple[str, ...],
    subsets: tuple[str, ...],
    gamma_sweep: bool,
    blockers: int | None,
    repeats: int,
    report: Path | None,
    features: str | None,
    folds: int,
    seed: int,
    **sources: Any,
) -> None:
    """Compare line-of-sight methods on unseen rooms, and split the papers' way.

    EXAMPLES are as for `chirpfix train`. With none, it simulates rooms. The first paper's own split is
    --folds 10 --repeats 10.
    """
    origin = Origin(**sources)
    origin.check_outputs(report, inputs=tuple(map(Path, models)))
    if blockers:
        if methods or subsets or gamma_sweep or origin.paths or origin.rooms or len(models) > 1:
            raise ChirpfixError("--blockers makes its own rooms and tests one model. Run the other comparisons apart.")
        print_rows(trials := blocker_rows(_saved(models[0] if models else SHIPPED), blockers, seed))
        if report:
            write_atomically(report, html_report("Dual receiving", {"Balanced accuracy": trials}))
        return
    candidates = [Candidate.of(method, features) for method in methods]
    if not (methods or models or subsets or gamma_sweep):
        candidates = comparison.every_candidate(features)
    saved = {name: _saved(name) for name in models}
    table = origin.load(seed)
    if table.group_count < 2 and (candidates or subsets or gamma_sweep):
        raise ChirpfixError("all the examples are from one room, so none is unseen. Add a second room, or --rooms.")

    rows: list[Row] = []
    answers: dict[str, np.ndarray] = {}
    for candidate in candidates:
        row, answers[str(candidate)] = comparison.compare(table, candidate, folds, repeats, seed)
        rows.append(row)
    for name, classifier in saved.items():
        answers[name] = classifier.model.run(table.features)
        rows.append({"method": name, "features": None} | comparison.figures(table.los, answers[name]))
    sections: dict[str, Any] = {"Examples": origin.describe(table, seed)}
    if rows:
        print_rows(rows, SHOWN)
        sections |= {"Methods": rows, "Splits": LEGEND}
        sections |= standard_plots(table.select(NINE), answers) if report else {}
    for method in subsets:
        ranked = comparison.search_subsets(table, method, seed)
        print_rows(summary := comparison.best_and_worst(ranked))
        sections |= {f"Best and worst subsets: {method}": summary, f"Every subset: {method}": ranked}
    if gamma_sweep:
        sections |= _gamma_sweep(table, folds, seed)
    if report:
        write_atomically(report, html_report("Line-of-sight methods", sections))
    say(f"Wrote {report}." if report else "Add --report FILE.html for the plots.")


def _saved(name: str) -> LosClassifier:
    return LosClassifier.load(None if name == SHIPPED else Path(name))


def _gamma_sweep(table: Table, folds: int, seed: int) -> dict[str, Any]:
    print_rows(rows := comparison.sweep_gamma(table, folds, seed))
    curve = np.log10([row["gamma"] for row in rows]), [row["accuracy_pct"] for row in rows]
    return {"Gamma": rows, "Gamma sweep": plots.line_plot({"svm-rbf": curve}, "log10 gamma", "accuracy, %", "o")}
