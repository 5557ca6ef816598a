"""Runs a model from `chirpfix uwb train`."""

from pathlib import Path

import numpy as np

from chirpfix.los.model import Model
from chirpfix.uwb.features import FEATURES, FEATURES_VERSION, Responses, waveform_features

KIND = "uwb"


class UwbClassifier:
    def __init__(self, path: Path) -> None:
        self._model = Model.load(path, KIND, FEATURES_VERSION, FEATURES)

    def p_los(self, responses: Responses) -> np.ndarray:
        """Of rows that are all possible."""
        return self._model.run(waveform_features(responses))
