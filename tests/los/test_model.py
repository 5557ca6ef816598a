import numpy as np
import onnx
import pytest

from chirpfix.errors import ChirpfixError
from chirpfix.los import model as runner
from chirpfix.los.model import Model
from chirpfix_tools.learning.export import export
from chirpfix_tools.learning.methods import fit
from chirpfix_tools.learning.table import Table


@pytest.fixture
def path(tmp_path):
    """A model that says LOS where feature "b" is positive."""
    b = np.linspace(-1, 1, 60)
    table = Table(("b",), b[:, None], b > 0, np.arange(60) % 4)
    (tmp_path / "toy.onnx").write_bytes(export(fit("logistic", table), table, "toy", 2, "logistic", rooms=4)[0])
    return tmp_path / "toy.onnx"


def test_a_model_finds_its_features_by_name(path):
    model = Model.load(path, "toy", 2, ["a", "b"])
    assert model.run(np.array([[-9, 1.0], [9, -1.0]])).round().tolist() == [1, 0]
    assert (model.stamp.method, model.stamp.about) == ("logistic", {"rooms": 4})


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (("toy", 3, ["b"]), "made for version 2 of the features.*computes version 3. Train it again"),
        (("uwb", 2, ["b"]), "for toy, not uwb"),
        (("toy", 2, ["a"]), 'needs "b"'),
    ],
)
def test_a_model_made_for_something_else_is_refused_with_the_reason(path, wanted, message):
    with pytest.raises(ChirpfixError, match=message):
        Model.load(path, *wanted)


def test_foreign_damaged_huge_and_missing_files_are_refused(path, monkeypatch):
    def refused(message):
        with pytest.raises(ChirpfixError, match=message):
            Model.load(path, "toy", 2, ["b"])

    foreign = onnx.load(path)
    del foreign.metadata_props[:]
    onnx.save(foreign, path)
    refused("does not say what it reads")
    path.write_bytes(path.read_bytes()[:200])
    refused("damaged")
    monkeypatch.setattr(runner, "LARGEST_BYTES", 100)
    refused("at most")
    path.unlink()
    refused("cannot read it")
