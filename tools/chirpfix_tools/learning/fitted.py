"""A scikit-learn estimator, with the curve that turns its score into a probability."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from chirpfix_tools.learning.table import Table, hold_out

CALIBRATION_FOLDS = 4  # a quarter of the groups
SUREST = 1e-4  # a probability nearer to 0 or 1 is lost in float32


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    columns: tuple[str, ...]
    slope: float = 1.0
    intercept: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)  # what was chosen, for the model card

    @property
    def gives_probabilities(self) -> bool:
        return not hasattr(self.pipeline, "decision_function") and hasattr(self.pipeline, "predict_proba")

    def scores(self, table: Table) -> np.ndarray:
        """Higher is more like LOS."""
        features = table.select(self.columns).features.astype(np.float32)
        if self.gives_probabilities:
            return logit(self.pipeline.predict_proba(features)[:, 1].astype(float).clip(SUREST, 1 - SUREST))
        return getattr(self.pipeline, "decision_function", self.pipeline.predict)(features)

    def p_los(self, table: Table) -> np.ndarray:
        return expit(self.slope * self.scores(table) + self.intercept)


def fit_plain(pipeline: Pipeline, table: Table) -> Fitted:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # each limit on iterations here is meant
        return Fitted(clone(pipeline).fit(table.features.astype(np.float32), table.los.astype(int)), table.columns)


def fit_calibrated(pipeline: Pipeline, table: Table, seed: int, **settings: Any) -> Fitted:
    """Fits Platt's sigmoid on held-out groups, and then the estimator on them all."""
    learn, held = hold_out(table, CALIBRATION_FOLDS, seed)
    scores = fit_plain(pipeline, learn).scores(held)
    spread = scores.std() or 1.0
    # Platt's softened labels keep the slope finite where the classes do not overlap.
    los_count, nlos_count = held.los.sum(), (~held.los).sum()
    target = np.where(held.los, (los_count + 1) / (los_count + 2), 1 / (nlos_count + 2))
    curve = LogisticRegression(C=1e4).fit(
        np.tile(scores / spread, 2)[:, None], np.repeat([1, 0], len(held)), np.concatenate([target, 1 - target])
    )
    slope, intercept = float(curve.coef_[0, 0] / spread), float(curve.intercept_[0])
    return replace(fit_plain(pipeline, table), slope=slope, intercept=intercept, settings=settings)
