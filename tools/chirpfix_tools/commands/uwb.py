"""chirpfix uwb: line-of-sight or not, from DW1000 impulse responses."""

from itertools import islice
from pathlib import Path
from typing import Any

import click

from chirpfix.errors import ChirpfixError
from chirpfix.uwb.classifier import UwbClassifier
from chirpfix_tools.output import print_json, print_rows
from chirpfix_tools.uwb.sources import listen, read_responses

FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def command() -> None:
    """Classify UWB impulse responses. Tables have FP_IDX, RXPACC and CIR0, CIR1, ..., and to train, NLOS and LINK."""


@command.command()
@click.argument("table", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="The ONNX model to write.")
@click.option("--los-only", is_flag=True, help="Learn from the clear paths alone.")
@click.option("--svdd", is_flag=True, help="Use the paper's SVDD, which also learns from the clear paths alone.")
def train(table: Path, output: Path, los_only: bool, svdd: bool) -> None:
    """Make a model from labelled responses."""
    from chirpfix_tools.uwb import training

    if output.resolve() == table.resolve():
        raise ChirpfixError(f"{output}: that is the table itself. Give the model another name.")
    training.train(table, "svdd" if svdd else "los-only" if los_only else "default", output)


@command.command()
@click.argument("model", type=FILE)
@click.argument("table", type=FILE)
@click.option("--baud", type=click.IntRange(min=1), default=115200, show_default=True, help="Of a serial port.")
@click.option("--count", type=click.IntRange(min=1), help="Stop after this many responses.")
def classify(model: Path, table: Path, baud: int, count: int | None) -> None:
    """Give each row's los and p_los. TABLE may be a serial port, such as /dev/ttyACM0."""
    classifier = UwbClassifier(model)
    if table.is_char_device():
        for row, response in enumerate(islice(listen(table, baud), count)):
            print_json(_verdict(row, classifier.p_los(response).item()))
    else:
        read, good, responses = read_responses(table)
        print_rows(islice(map(_verdict, read.rows[good].tolist(), classifier.p_los(responses).tolist()), count))


@command.command()
@click.argument("table", type=FILE)
@click.argument("test", type=FILE, required=False)
@click.option("--roc", type=FILE, help="Draw the ROC curves in this PNG file.")
def evaluate(table: Path, test: Path | None, roc: Path | None) -> None:
    """Compare the paper's SVDD and LS-SVM, an RBF SVM and the defaults.

    They learn from TABLE and are scored on TEST. With no TEST, each link is left out in turn.
    """
    from chirpfix_tools.uwb.training import compare, read_examples

    print_rows(compare(read_examples(table), read_examples(test) if test else None, roc))


def _verdict(row: int, p_los: float) -> dict[str, Any]:
    return {"row": row, "los": p_los >= 0.5, "p_los": round(p_los, 7)}
