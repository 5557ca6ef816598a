"""No float lies between the Q15 samples and a reading."""

import ast
import importlib
import subprocess
import sys
from importlib.machinery import SourceFileLoader
from unittest import mock

import numpy as np
import pytest

from air import BAND_HZ, add_ping, silence
from chirpfix.sound.integer import to_q15
from chirpfix.sound.ping import Sweep, ping_waveform

SAMPLES = to_q15(add_ping(add_ping(add_ping(silence(1.2), 2, 0.1), 2, 0.105, 0.002), 3, 0.7, 3, radial_mps=1.2))


def receiver(kind, integer):
    """From whichever modules are imported now."""
    sums = importlib.import_module("chirpfix.sound.integer").IntegerArithmetic() if integer else None
    if kind == "paired":
        return importlib.import_module("chirpfix.sound.paired").PairedDetector(BAND_HZ, [2, 3], arithmetic=sums)
    plain = importlib.import_module("chirpfix.sound.plain")
    return plain.PlainDetector(ping_waveform(2, BAND_HZ), 48_000, Sweep(*BAND_HZ), 48_000, sums)


class EveryValue(ast.NodeTransformer):
    """Passes the value of each expression through `watch`."""

    def visit(self, node):
        if isinstance(node, ast.JoinedStr):
            return node
        self.generic_visit(node)
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice | ast.Tuple)
        if is_value and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return ast.copy_location(ast.Call(ast.Name("watch", ast.Load()), [node], []), node)
        return node


@pytest.fixture
def faults():
    """Imports chirpfix afresh, and lists each place where it then makes a float or outgrows 64 bits."""
    found, get_code = [], SourceFileLoader.get_code

    def watch(value):
        inexact = isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "iub"
        if inexact or isinstance(value, float | complex) or (isinstance(value, int) and value.bit_length() > 63):
            found.append(f"{sys._getframe(1).f_code.co_filename}:{sys._getframe(1).f_lineno}")
        return value

    def watched_code(loader, name):
        if not name.startswith("chirpfix."):
            return get_code(loader, name)
        tree = EveryValue().visit(ast.parse(loader.get_source(name)))
        return compile(ast.fix_missing_locations(tree), loader.path, "exec")

    with (
        mock.patch.dict(sys.modules),
        mock.patch.object(SourceFileLoader, "get_code", watched_code),
        mock.patch("builtins.watch", watch, create=True),
    ):
        for name in [name for name in sys.modules if name.partition(".")[0] == "chirpfix"]:
            del sys.modules[name]
        yield found


@pytest.mark.parametrize("kind", ["template", "paired"])
def test_no_expression_on_the_integer_path_gives_a_float(kind, faults):
    integer, floating = receiver(kind, True), receiver(kind, False)
    faults.clear()
    readings = integer.read(SAMPLES) + integer.flush()
    assert [len(reading.edge.nine) for reading in readings] == [9, 9]
    assert not set(faults)
    floating.read(SAMPLES / np.float32(2**15))
    assert any("receiver.py" in place for place in faults), "the watch must notice the float path"


def test_neither_the_anchor_nor_plain_detect_imports_the_integer_path():
    script = "import sys, chirpfix.anchor.service, chirpfix_tools.commands.detect; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "chirpfix.sound.detector" in modules
    assert "chirpfix.sound.integer" not in modules
