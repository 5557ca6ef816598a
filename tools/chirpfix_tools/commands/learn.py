"""`chirpfix learn`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from chirpfix.connection import HUB_FILE, Connection
from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.site_model import SiteModel
from chirpfix_tools.connecting import connected, connection_options, find_connection
from chirpfix_tools.history.options import Stretch, history_options
from chirpfix_tools.output import print_rows, progress, say
from chirpfix_tools.site_learning.sending import Fleet

COLUMNS = ("model", "paths", "errors_before", "errors_after", "fixes_before", "fixes_after", "better", "sent")


@click.command()
@connection_options
@history_options
@click.option("--no-send", is_flag=True, help="Only train, and check against the shipped model. Needs no broker.")
@click.option("-o", "--output", type=Path, metavar="MODEL.onnx", help="Also save the model, if it is better.")
@click.option("--rollback", is_flag=True, help="Give the anchors the model that they had before.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0)
def command(
    site_file: Path | None,
    connection_file: Path | None,
    broker: str | None,
    no_send: bool,
    output: Path | None,
    rollback: bool,
    seed: int,
    **when: Any,
) -> None:
    """Train a line-of-sight model on this site's history, and send it to the anchors if it is better.

    Turn the history on, and walk about with a tag for ten minutes first. Nobody needs to label anything.
    """
    if rollback and (no_send or output):
        raise ChirpfixError("--rollback trains nothing. Leave out --no-send and --output.")
    if output and (output.suffix.lower() != ".onnx" or not output.parent.is_dir()):
        raise ChirpfixError(f"{output}: give a name that ends in .onnx, in a folder that exists.")
    connection = None if no_send else find_connection(site_file, connection_file, broker, HUB_FILE)
    if connection and rollback:
        print_rows([_send(connection, None)])
        return
    arrivals, in_use = Stretch.of(site_file, **when).read("arrival"), SiteModel()
    if connection:
        with connected(connection) as link:
            in_use = Fleet(link).model

    from chirpfix_tools.site_learning.lessons import lessons_from
    from chirpfix_tools.site_learning.training import check, train

    with progress("labelling, training and checking", 3) as advance:
        lessons = lessons_from(arrivals)
        if connection and lessons.site_name != connection.site:
            raise ChirpfixError(f'this is the history of "{lessons.site_name}". Give that of "{connection.site}".')
        advance(1)
        model = train(lessons, seed)
        advance(1)
        checked = check(lessons, in_use, model)
    row = {"model": model.name, "against": in_use.name, "learnt_from": len(lessons.earlier), **asdict(checked)}
    row |= {"better": not checked.objection, "sent": False}
    if checked.objection:
        say(f"The new model is not used: on later data, {checked.objection}. The anchors keep theirs.")
    else:
        if output and model.onnx:
            write_atomically(output, model.onnx)
        if connection:
            row |= _send(connection, model) | {"sent": True}
            say('"chirpfix learn --rollback" undoes this.')
    print_rows([row], COLUMNS)


def _send(connection: Connection, model: SiteModel | None) -> dict[str, Any]:
    with connected(connection) as link:
        fleet = Fleet(link)
        name = fleet.change_to(model)
        anchors = fleet.anchors_by_outcome(name)
    say(f'{len(anchors["confirmed"])} anchor(s) now use the model "{name}".')
    if anchors["offline"]:
        say(f"These are offline, and take it when they return: {', '.join(anchors['offline'])}.")
    if anchors["unconfirmed"]:
        say(f'These have not taken it: {", ".join(anchors["unconfirmed"])}. Run "chirpfix update", or see their logs.')
    return {"model": name, **anchors}
