"""Labelled UWB tables, the model that is made from one, and the comparison on unseen links."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.uwb.classifier import KIND
from chirpfix.uwb.features import FEATURES, FEATURES_VERSION, waveform_features
from chirpfix_tools.learning.methods import FEWEST_ROWS
from chirpfix_tools.learning.table import Table, folds_by_group
from chirpfix_tools.learning.validation import cross_validate, score
from chirpfix_tools.output import progress, say
from chirpfix_tools.uwb.methods import METHODS, ONE_CLASS
from chirpfix_tools.uwb.sources import read_responses

STRETCH_ROWS = 250  # consecutive rows stand in for a link in a table that names none
FEWEST_STRETCHES = 8
FOLDS, REPEATS = 4, 5
MOST_FOLDS = 25  # for the pooled figure; up to this many links, each is left out alone
FEWEST_LOS_LINKS = 4
REPORTED = ("auc", "balanced_accuracy", "los_recall", "nlos_recall")


def read_examples(path: Path, los_only: bool = False) -> Table:
    """With `los_only`, a table that has no NLOS column is all LOS."""
    table, good, responses = read_responses(path)
    nlos = np.zeros(len(table)) if los_only and not table.has("NLOS") else table.numbers(["NLOS"])[:, 0]
    for row in np.flatnonzero(good & ~np.isin(nlos, (0, 1)))[:1]:
        raise table.fault(row, "NLOS", "is not a label", "Write 0 for a clear path, and 1 for a blocked one")
    if table.has("LINK"):
        links = np.unique(table.texts("LINK"), return_inverse=True)[1]
    else:
        say(f"{path}: there is no LINK column, so stretches of rows stand in for links. Shuffled rows will flatter.")
        links = np.arange(len(table)) * max(FEWEST_STRETCHES, len(table) // STRETCH_ROWS) // len(table)
    examples = Table(FEATURES, waveform_features(responses), nlos[good] == 0, links[good])
    for label, count in (("LOS", examples.los.sum()), ("NLOS", FEWEST_ROWS if los_only else (~examples.los).sum())):
        if count < FEWEST_ROWS:
            other = ", or train with --los-only" if label == "NLOS" else ""
            raise ChirpfixError(f"{path}: it has {count} {label} rows, and needs {FEWEST_ROWS}. Add more{other}.")
    return examples


def train(path: Path, method: str, output: Path) -> None:
    from chirpfix_tools.learning.export import export

    examples = read_examples(path, los_only=method in ONE_CLASS)
    if method in ONE_CLASS:
        examples = examples.rows(examples.los)
    fitted = METHODS[method](examples)
    write_atomically(output, export(fitted, examples, KIND, FEATURES_VERSION, method)[0])
    say(f"Wrote {output}: {len(examples)} rows on {examples.group_count} links; it reads {', '.join(fitted.columns)}.")
    if examples.rows(examples.los).group_count < FEWEST_LOS_LINKS:
        say(f"With under {FEWEST_LOS_LINKS} LOS links, its threshold may not suit others. Record more.")


def compare(examples: Table, test: Table | None, roc: Path | None) -> Iterator[dict[str, Any]]:
    """The mean figures of single models on unseen links, and the AUC of all leave-a-link-out answers pooled."""
    pairs = [(examples, test)] if test else _repeated_folds(examples)
    los, pooled = (test or examples).los, {}
    with progress("Comparing", len(METHODS)) as advance:
        for name, fit in METHODS.items():
            answers = [(held.los, fit(learn).p_los(held)) for learn, held in pairs]
            pooled[name] = (
                answers[0][1] if test else cross_validate(fit, examples, folds_by_group(examples, MOST_FOLDS, 0))
            )
            scores = [score(*answer) for answer in answers]
            means = {key: float(np.mean([getattr(one, key) for one in scores])) for key in REPORTED}
            learns_from = "LOS" if name in ONE_CLASS else "both"
            yield {"method": name, "learns_from": learns_from} | means | {"pooled_auc": score(los, pooled[name]).auc}
            advance(1)
    if roc:
        from chirpfix_tools.learning.plots import png, roc_plot

        write_atomically(roc, png(roc_plot(los, pooled)))


def _repeated_folds(examples: Table) -> list[tuple[Table, Table]]:
    folds = min(FOLDS, *(examples.rows(examples.los == label).group_count for label in (False, True)))
    splits = [split for seed in range(REPEATS) for split in folds_by_group(examples, folds, seed)]
    pairs = [(examples.rows(learn), examples.rows(test)) for learn, test in splits]
    if mixed := [pair for pair in pairs if all(0 < part.los.sum() < len(part) for part in pair)]:
        return mixed
    raise ChirpfixError("leaving links out needs two LOS links and two NLOS links. Add links, or give a TEST table.")
