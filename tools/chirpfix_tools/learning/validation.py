"""Cross-validation, and the figures that describe a classifier."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from chirpfix.errors import ChirpfixError
from chirpfix_tools.learning.fitted import Fitted
from chirpfix_tools.learning.table import Split, Table

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1, or NaN where a class is absent. NLOS is the positive class, as in the papers."""

    accuracy: float
    balanced_accuracy: float
    los_recall: float
    nlos_recall: float
    precision: float
    f1: float
    auc: float
    calibration_error: float  # the mean gap between p_los and how often it is LOS


def cross_validate(
    fit: Callable[[Table], Fitted],
    table: Table,
    splits: Iterable[Split],
    advance: Callable[[float], None] = lambda folds: None,
) -> np.ndarray:
    """Each row's `p_los`, from the model of the one split that tests it."""
    p_los = np.full(len(table), np.nan)
    for learn, test in splits:
        if not len(learn):
            raise ChirpfixError("every example is from one place, so none is left to test on. Add a second.")
        p_los[test] = fit(table.rows(learn)).p_los(table.rows(test))
        advance(1)
    return p_los


def score(los: np.ndarray, p_los: np.ndarray) -> Scores:
    (caught, missed), (rejected, kept) = confusion(los, p_los)
    los_recall, nlos_recall = _share(kept, kept + rejected), _share(caught, caught + missed)
    said, found, counts = calibration(los, p_los)
    return Scores(
        accuracy=_share(kept + caught, len(los)),
        balanced_accuracy=(los_recall + nlos_recall) / 2,
        los_recall=los_recall,
        nlos_recall=nlos_recall,
        precision=_share(caught, caught + rejected),
        f1=_share(2 * caught, 2 * caught + rejected + missed),
        auc=float(roc_auc_score(los, p_los)) if 0 < los.sum() < len(los) else np.nan,
        calibration_error=float(np.average(np.abs(said - found), weights=counts)),
    )


def confusion(los: np.ndarray, p_los: np.ndarray) -> np.ndarray:
    """Counts, indexed [was LOS, said LOS]."""
    return np.bincount(2 * los + (p_los >= 0.5), minlength=4).reshape(2, 2)


def calibration(los: np.ndarray, p_los: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each bin of `p_los` that has rows: their mean `p_los`, their share of LOS, and their number."""
    _, bins, counts = np.unique(
        np.minimum(p_los * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int), return_inverse=True, return_counts=True
    )
    return np.bincount(bins, p_los) / counts, np.bincount(bins, los) / counts, counts


def _share(part: int, whole: int) -> float:
    return float(part / whole) if whole else np.nan
