"""The UWB classifiers: the paper's two, a plain SVM, and the defaults with and without NLOS examples."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import logit
from scipy.stats import norm
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from chirpfix.uwb.features import FEATURES, PAPER_FEATURES
from chirpfix_tools.learning.fitted import Fitted, fit_plain
from chirpfix_tools.learning.methods import (
    KERNEL_ROWS,
    SVDD_REJECTS,
    SVDD_TYPICAL_P,
    fit_boosting,
    fit_svdd,
    svm_pipeline,
)
from chirpfix_tools.learning.table import Table, folds_by_group, folds_by_row
from chirpfix_tools.learning.validation import cross_validate

STRENGTH = ("energy", "peak", "first_path")  # whatever blocks a path weakens it, in any room
SHRINKAGE_C = 0.01  # a link's rows are nearly copies, so there is far less to learn from than there are rows
CLEAR_GAIN = 0.02  # in AUC; a richer model must win by more than a few links could give it by luck
FEWEST_LINKS = 10  # of each class; with fewer, the choice between models is luck
CHOICE_FOLDS = 4
LOS_ONLY_FOLDS = 10
LS_SVM_RIDGE = 1.0


def fit_default(table: Table) -> Fitted:
    """A linear rule on strength, unless a richer model is clearly better on held-out links."""
    candidates: list[Callable[[Table], Fitted]] = [
        partial(_fit_linear, columns=STRENGTH),
        partial(_fit_linear, columns=FEATURES),
        partial(fit_boosting, seed=0),
    ]
    if min(table.rows(table.los == label).group_count for label in (False, True)) < FEWEST_LINKS:
        return candidates[0](table)
    aucs: list[float] = []
    for fit in candidates:
        aucs.append(roc_auc_score(table.los, cross_validate(fit, table, folds_by_group(table, CHOICE_FOLDS, 0))))
        if aucs[0] > 1 - CLEAR_GAIN:
            break
    aucs[0] += CLEAR_GAIN
    return candidates[np.argmax(aucs)](table)


def fit_los_only(table: Table) -> Fitted:
    """NLOS is what is weaker than LOS usually is. SVDD's sphere would also reject links that are unusually good."""
    clear = table.rows(table.los).select(STRENGTH)
    folds = folds_by_group if clear.group_count > 1 else folds_by_row
    splits = folds(clear, LOS_ONLY_FOLDS, 0)
    unseen = np.concatenate([_strength(clear.rows(learn)).scores(clear.rows(test)) for learn, test in splits])
    margin = norm.isf(SVDD_REJECTS) * max(float(np.sqrt(np.mean(unseen**2))), 1.0)
    return replace(
        _strength(clear), slope=float(logit(SVDD_TYPICAL_P) / margin), intercept=float(logit(SVDD_TYPICAL_P))
    )


def _strength(clear: Table) -> Fitted:
    """Scores the mean of the standardised features."""
    mean = LinearRegression()
    mean.coef_, mean.intercept_ = np.full(len(STRENGTH), 1 / len(STRENGTH)), 0.0
    mean.n_features_in_ = len(STRENGTH)
    return Fitted(make_pipeline(StandardScaler().fit(clear.features), mean), STRENGTH)


def _fit_linear(table: Table, columns: tuple[str, ...]) -> Fitted:
    """Both classes count equally. Shrinkage steadies the direction, and a second fit restores the scale."""
    regression = LogisticRegression(C=SHRINKAGE_C, class_weight="balanced")
    fitted = fit_plain(make_pipeline(StandardScaler(), regression), table.select(columns))
    scores = fitted.scores(table)
    spread = float(scores.std()) or 1.0
    curve = LogisticRegression(C=0.1, class_weight="balanced").fit(scores[:, None] / spread, table.los)
    return replace(fitted, slope=float(curve.coef_[0, 0] / spread), intercept=float(curve.intercept_[0]))


class LeastSquaresSvm(BaseEstimator):
    """Suykens' classifier: one linear system in place of the SVM's quadratic programme."""

    def fit(self, features: np.ndarray, los: np.ndarray) -> Self:
        system = np.pad(rbf_kernel(features) + LS_SVM_RIDGE * np.eye(len(los)), (1, 0), constant_values=1)
        system[0, 0] = 0
        solution = np.linalg.solve(system, np.append(0, 2.0 * los - 1))
        self.features_, self.bias_, self.weights_ = features, solution[0], solution[1:]
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return rbf_kernel(features, self.features_) @ self.weights_ + self.bias_


def _paper_rows(table: Table) -> Table:
    return table.select(PAPER_FEATURES).sample(KERNEL_ROWS, 0)


METHODS: dict[str, Callable[[Table], Fitted]] = {
    "svdd": lambda table: fit_svdd(table.select(PAPER_FEATURES), 0),
    "ls-svm": lambda table: fit_plain(make_pipeline(StandardScaler(), LeastSquaresSvm()), _paper_rows(table)),
    "svm-rbf": lambda table: fit_plain(svm_pipeline("rbf"), _paper_rows(table)),
    "los-only": fit_los_only,
    "default": fit_default,
}
ONE_CLASS = {"svdd", "los-only"}
