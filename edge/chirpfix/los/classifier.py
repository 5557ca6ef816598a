"""Says how likely it is that a channel's first path was line-of-sight."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from chirpfix.los.features import COLUMNS, FEATURES_VERSION, NINE, feature_row
from chirpfix.los.model import Model
from chirpfix.sound.channel import Channel

KIND = "sound"
SHIPPED_MODEL = "los.onnx"


@dataclass(frozen=True)
class Verdict:
    p_los: float
    features: dict[str, float]  # the nine
    shape: list[float]  # the values of `features.SHAPE`


class LosClassifier:
    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def load(cls, path: Path | None = None) -> "LosClassifier":
        """Any model from `chirpfix train`, or else the shipped one."""
        file = path or resources.files("chirpfix") / "models" / SHIPPED_MODEL
        return cls(Model.load(file, KIND, FEATURES_VERSION, COLUMNS))

    def judge(self, channel: Channel, radial_mps: float) -> Verdict:
        row = feature_row(channel, radial_mps)
        values = row.tolist()
        p_los = round(float(self.model.run(row[None])[0]), 4)
        return Verdict(p_los, dict(zip(NINE, values, strict=False)), values[len(NINE) :])
