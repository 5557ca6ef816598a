"""From a fitted classifier to an ONNX model that gives the same answers."""

import warnings
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from chirpfix.errors import ChirpfixError
from chirpfix.los.model import INPUT, METADATA_KEY, Model, Stamp
from chirpfix_tools.learning.fitted import SUREST, Fitted
from chirpfix_tools.learning.table import Table

OPSETS = {"": 17, "ai.onnx.ml": 3}
PARITY_ROWS = 2000
PARITY = 2e-3  # in p_los; float32 sums over thousands of support vectors differ by a tenth of this


def export(
    fitted: Fitted, table: Table, kind: str, features_version: int, method: str, **about: Any
) -> tuple[bytes, float]:
    """The model, whose one output is `p_los`, and its largest difference from scikit-learn on rows of `table`."""
    model = convert(fitted.pipeline, len(fitted.columns), raw_scores=not fitted.gives_probabilities)
    _append_calibration(model.graph, fitted)
    stamp = Stamp(kind=kind, features_version=features_version, inputs=list(fitted.columns), method=method, about=about)
    content = stamped(model, stamp)
    sample = table.sample(PARITY_ROWS, seed=0)
    p_los = Model(content, "the new model", kind, features_version, table.columns).run(sample.features)
    difference = float(np.abs(p_los - fitted.p_los(sample)).max())
    if not difference <= PARITY:
        raise ChirpfixError(
            f"the ONNX form of {method} differs from scikit-learn's by {difference:.2g}, so it was not saved. "
            "Install the versions in constraints.txt, or use another method."
        )
    return content, difference


def convert(estimator: Any, width: int, raw_scores: bool = False) -> onnx.ModelProto:
    """skl2onnx's graph. Its last output holds a classifier's probabilities, or else the raw scores."""
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    options = {"zipmap": False} | ({"raw_scores": True} if raw_scores else {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads attributes that scikit-learn is retiring
        return to_onnx(
            estimator,
            initial_types=[(INPUT, FloatTensorType([None, width]))],
            name="chirpfix",
            options={id(last): options} if is_classifier(last) else None,
            target_opset=OPSETS,
        )


def stamped(model: onnx.ModelProto, stamp: Stamp) -> bytes:
    """The file that `chirpfix.los.model.Model` reads."""
    helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(stamp).decode()})
    return model.SerializeToString()


def _append_calibration(graph: onnx.GraphProto, fitted: Fitted) -> None:
    """Does in the graph what `Fitted.p_los` does after the estimator."""

    def constant(name: str, value: np.generic) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(value), f"calibration_{name}"))
        return graph.initializer[-1].name

    def node(operator: str, *inputs: str, **attributes: int) -> str:
        output = f"calibration_{len(graph.node)}"
        graph.node.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    score = node("Gather", graph.output[-1].name, constant("last", np.int64(-1)), axis=1)
    if fitted.gives_probabilities:
        p = node("Clip", score, constant("low", np.float32(SUREST)), constant("high", np.float32(1 - SUREST)))
        score = node("Log", node("Div", p, node("Sub", constant("one", np.float32(1)), p)))
    scaled = node("Mul", score, constant("slope", np.float32(fitted.slope)))
    shifted = node("Add", scaled, constant("intercept", np.float32(fitted.intercept)))
    graph.node.append(helper.make_node("Sigmoid", [shifted], ["p_los"]))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("p_los", onnx.TensorProto.FLOAT, [None]))
