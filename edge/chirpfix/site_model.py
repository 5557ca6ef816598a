"""The messages that carry a line-of-sight model from `chirpfix learn`, through the hub, to the anchors."""

import hashlib
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from chirpfix.messages import Message, Name

if TYPE_CHECKING:
    from chirpfix.los.model import Model

LARGEST_MODEL_BYTES = 2 << 20  # a learnt one is a tenth of this
LARGEST_MODEL_MESSAGE_BYTES = 3 << 20
SHIPPED = "shipped"


class SiteModel(Message, frozen=True, kw_only=True):
    """The model that the anchors are to use: the shipped one, unless `onnx` is given."""

    onnx: Annotated[bytes, Meta(max_length=LARGEST_MODEL_BYTES)] | None = None
    band_hz: tuple[float, float] | None = None  # that it was learnt in; in any other, the hub withdraws it

    @property
    def name(self) -> str:
        return hashlib.sha256(self.onnx).hexdigest()[:8] if self.onnx else SHIPPED

    def load(self) -> "Model | None":
        """None for the shipped one. Raises ChirpfixError if this chirpfix cannot run it."""
        from chirpfix.los.classifier import KIND  # here, since the hub only passes models on
        from chirpfix.los.features import COLUMNS, FEATURES_VERSION
        from chirpfix.los.model import Model

        return Model(self.onnx, f"site model {self.name}", KIND, FEATURES_VERSION, COLUMNS) if self.onnx else None


class ModelRequest(Message, frozen=True, kw_only=True):
    """Asks the hub to give the anchors `model`, or without one, to go back to the model before."""

    request: Name  # comes back in the answer
    model: SiteModel | None = None


class ModelAnswer(Message, frozen=True, kw_only=True):
    request: Name
    model: Name  # the name of the one now in use
    problem: str | None = None  # why nothing changed
