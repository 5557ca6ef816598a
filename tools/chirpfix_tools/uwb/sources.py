"""Impulse responses from a table in the eWINE layout, or from a serial port."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.uwb.features import AFTER, Responses
from chirpfix.uwb.lines import LineDecoder
from chirpfix_tools.output import say
from chirpfix_tools.tables import Table, column_key, read_table

QUIET_S = 5  # then the user is told what is being waited for
LINE_FORM = "FP_IDX,RXPACC and then the magnitudes, or a header line and rows that match it"


def read_responses(path: Path) -> tuple[Table, np.ndarray, Responses]:
    """The table, which of its rows are possible, and those rows. The others are counted on standard error."""
    table = read_table(path, ["FP_IDX", "RXPACC", "CIR0", "NLOS"])
    samples = sum(bool(re.fullmatch(r"cir\d+", column_key(name))) for name in table.header)
    values = table.numbers(["FP_IDX", "RXPACC", *(f"CIR{sample}" for sample in range(max(samples, AFTER)))])
    responses = Responses(values[:, 2:], values[:, 0], values[:, 1])
    good = responses.possible()
    rule = "A row needs every magnitude, a signal at FP_IDX, and an RXPACC of 1 or more."
    if not good.any():
        raise ChirpfixError(f"{path}: none of its {len(good)} rows is usable. {rule}")
    if not good.all():
        say(f"{path}: dropped {(~good).sum()} of {len(good)} rows, first on line {table.lines[~good][0]}. {rule}")
    return table, good, responses.rows(good)


def listen(port: Path, baud: int) -> Iterator[Responses]:
    import serial

    decoder, heard = LineDecoder(), False
    try:
        with serial.Serial(str(port), baud, timeout=QUIET_S) as link:
            say(f"Listening on {port} at {baud} baud. Stop with Ctrl-C.")
            while True:
                dropped, received = decoder.dropped, link.read(link.in_waiting or 1)
                for response in decoder.add(received):
                    heard = True
                    yield response
                if not heard and (not received or dropped < 3 <= decoder.dropped):  # the first line is often cut
                    say(f"{port}: no impulse response yet. Check --baud, and that the board prints {LINE_FORM}.")
    except (OSError, ValueError) as error:
        advice = 'Check the cable, and that you are in the "dialout" group.'
        raise ChirpfixError(f"{port}: cannot read the serial port ({error}). {advice}") from error
    finally:
        if decoder.dropped:
            say(f"{port}: dropped {decoder.dropped} lines that were cut, garbled or impossible.")
