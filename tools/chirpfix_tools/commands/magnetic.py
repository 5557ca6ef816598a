"""chirpfix magnetic: the room, from a magnetometer walk."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.magnetic.classifier import RoomClassifier
from chirpfix_tools.magnetic import training
from chirpfix_tools.magnetic.exports import read_rooms, read_trace
from chirpfix_tools.output import print_rows, say

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def command() -> None:
    """Name the room from a magnetometer walk: a phyphox or Sensor Logger export, or a table of t, x, y and z."""


@command.command()
@click.argument("folder", type=FOLDER)
@click.option("-o", "--output", type=FILE, required=True, help="The model to write.")
def train(folder: Path, output: Path) -> None:
    """Learn from FOLDER, which has a subfolder of walks for each room."""
    if output.exists() and folder.resolve() in output.resolve().parents[1:]:
        raise ChirpfixError(f"{output}: that is one of the recordings. Give the model another name.")
    walks = read_rooms(folder)
    classifier = training.train(walks)
    classifier.save(output)
    say(f"Wrote {output}: {len(classifier.rooms)} rooms, {len(walks)} walks, matched by {classifier.matching}.")
    if answers := training.left_out_answers(classifier, np.ones(len(walks), bool)):
        right, unknown = sum(room == named for room, named in answers), sum(named is None for _, named in answers)
        say(f"Each left out in turn: {right} right, {unknown} unknown, {len(answers) - right - unknown} wrong.")
    else:
        say("With one walk in each room, nothing could be checked. Record three, in each direction that people walk.")


@command.command()
@click.argument("model", type=FILE)
@click.argument("files", nargs=-1, required=True, type=click.Path())
def locate(model: Path, files: tuple[str, ...]) -> None:
    """Name each file's room, or null if it is unknown."""
    classifier = RoomClassifier.load(model)
    faults = []

    def rows() -> Iterator[dict[str, Any]]:
        for file in files:
            try:
                answer = classifier.classify(read_trace(Path(file)))
                yield {"file": file, "room": answer.room, "p": round(answer.p, 3)}
            except ChirpfixError as error:  # the other files still get their answers
                faults.append(str(error))

    print_rows(rows())
    if faults:
        raise ChirpfixError("\n".join(faults))


@command.command()
@click.argument("folder", type=FOLDER)
@click.argument("test", type=FOLDER, required=False)
def evaluate(folder: Path, test: Path | None) -> None:
    """Compare the paper's method, a random forest and the default, by room and then over all rooms.

    They learn from FOLDER and are scored on TEST, such as another day's walks. With no TEST, each walk is left out
    in turn.
    """
    from chirpfix_tools.magnetic.evaluation import compare

    print_rows(compare(read_rooms(folder), read_rooms(test) if test else None))
