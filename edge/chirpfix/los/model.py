"""Runs an ONNX model, after checking that it was made for the features it will be given."""

from collections.abc import Sequence
from importlib.resources.abc import Traversable

import msgspec
import numpy as np
import onnxruntime

from chirpfix.errors import ChirpfixError

METADATA_KEY = "chirpfix"
INPUT = "features"
LARGEST_BYTES = 32 << 20  # far above any model trained here, and still safe on a 512 MB Pi


class Stamp(msgspec.Struct, frozen=True, kw_only=True):
    """What a model says about itself, as JSON in its metadata."""

    kind: str  # what it listens to: "sound", "uwb"
    features_version: int
    inputs: list[str]  # the features that it reads, in its own order
    method: str = ""
    about: dict[str, object] = {}  # anything else that its maker needs back


class Model:
    """`columns` names the features that `run` will be given; the model may read any of them."""

    def __init__(self, content: bytes, name: str, kind: str, features_version: int, columns: Sequence[str]) -> None:
        self._session = _session(content, name)
        self.stamp = _stamp(self._session, name)
        if self.stamp.kind != kind:
            raise ChirpfixError(f"{name}: this model is for {self.stamp.kind}, not {kind}. Give a {kind} model.")
        if self.stamp.features_version != features_version:
            raise ChirpfixError(
                f"{name}: this model was made for version {self.stamp.features_version} of the features, "
                f"and this chirpfix computes version {features_version}. Train it again with this chirpfix."
            )
        if unknown := [feature for feature in self.stamp.inputs if feature not in columns]:
            raise ChirpfixError(f'{name}: this model needs "{unknown[0]}", which is no feature here. Train it again.')
        self._picked = np.array([columns.index(feature) for feature in self.stamp.inputs], np.intp)
        try:
            self.run(np.zeros((1, len(columns))))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ChirpfixError(f"{name}: this model does not run on its own features. Train it again.") from error

    @classmethod
    def load(cls, path: Traversable, kind: str, features_version: int, columns: Sequence[str]) -> "Model":
        try:
            with path.open("rb") as file:
                content = file.read(LARGEST_BYTES + 1)
        except OSError as error:
            raise ChirpfixError(f"{path}: cannot read it ({error.strerror}). Give the path of a model.") from error
        if len(content) > LARGEST_BYTES:
            raise ChirpfixError(f"{path}: a model may be {LARGEST_BYTES >> 20} MiB at most. Train a smaller one.")
        return cls(content, str(path), kind, features_version, columns)

    def run(self, rows: np.ndarray) -> np.ndarray:
        """The first output for (rows, columns) features. A line-of-sight model gives `p_los`, (rows,)."""
        return self._session.run(None, {INPUT: rows.take(self._picked, axis=1).astype(np.float32, copy=False)})[0]


def _session(content: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more only spin, at one row a call
    options.log_severity_level = 4  # its failures are raised, so they need not be printed too
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ChirpfixError(f"{name}: this is not an ONNX model, or it is damaged. Copy or train it again.") from error


def _stamp(session: onnxruntime.InferenceSession, name: str) -> Stamp:
    try:
        return msgspec.json.decode(session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, ""), type=Stamp)
    except msgspec.DecodeError as error:
        raise ChirpfixError(f"{name}: this model does not say what it reads. Use one that chirpfix trained.") from error
