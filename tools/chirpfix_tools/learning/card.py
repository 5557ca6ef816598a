"""The model card: what a model is for, what it learnt from, how well it did, and how to make it again."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version

from chirpfix.los.features import FEATURES_VERSION
from chirpfix_tools.learning.comparison import Candidate, Row
from chirpfix_tools.learning.fitted import Fitted
from chirpfix_tools.learning.methods import ONE_CLASS
from chirpfix_tools.learning.report import markdown_table

LIBRARIES = ("chirpfix", "scikit-learn", "skl2onnx", "onnxruntime")
CALIBRATED = "`p_los` is calibrated on held-out examples, and assumes their share of LOS."
UNCALIBRATED = (
    "It learnt from LOS alone. Its threshold, where `p_los` is 0.5, is calibrated on held-out LOS; "
    "other values of `p_los` only rank arrivals."
)


@dataclass(frozen=True, kw_only=True)
class Card:
    name: str
    candidate: Candidate
    fitted: Fitted
    content: bytes
    parity: float
    examples: str
    validation: str
    figures: Row
    command: str

    def markdown(self) -> str:
        settings = ", ".join(f"{name} {value:.3g}" for name, value in self.fitted.settings.items())
        facts = {
            "Method": f"`{self.candidate.method}`" + (f": {settings}" if settings else ""),
            "Features": f"{len(self.fitted.columns)}, of version {FEATURES_VERSION}: `{self.candidate.features}`",
            "Size": f"{len(self.content) / 1000:.0f} kB",
            "SHA-256": f"`{hashlib.sha256(self.content).hexdigest()}`",
            "Largest difference from scikit-learn": f"{self.parity:.1e} in `p_los`",
            "Made with": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
        }
        paragraphs = [
            f"# {self.name}",
            "Gives `p_los`, the probability that an arrival's first path came straight from its source.",
            markdown_table([{"Property": name, "Value": value} for name, value in facts.items()]),
            "## Examples",
            self.examples,
            "## Validation",
            self.validation,
            markdown_table([{"Figure": f"`{name}`", "Value": value} for name, value in self.figures.items()]),
            "## Limits",
            UNCALIBRATED if self.candidate.method in ONE_CLASS else CALIBRATED,
            "The figures hold for rooms, devices and bands like those of the examples, and simulated rooms are simpler "
            "than real ones. A clean echo from behind a wall can pass for a direct path.",
            "## Rebuilding it",
            f"    {self.command}",
        ]
        return "\n\n".join(paragraphs) + "\n"
