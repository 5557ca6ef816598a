"""The line-of-sight methods for sound, side by side: by room, the paper's way, by feature subset and by gamma."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.los.features import COLUMNS, NINE
from chirpfix_tools.learning.methods import METHODS, fit
from chirpfix_tools.learning.table import Table, folds_by_group, folds_by_row
from chirpfix_tools.learning.validation import cross_validate, score
from chirpfix_tools.output import progress

DEFAULT_METHOD = "mlp"
# The first pulse's own outline helps in simulation, but models that read it did worse on sound from elsewhere.
OUTLINE = tuple(name for name in COLUMNS if name.startswith("pulse") or name.endswith(("@-1", "@0.5")))
FEATURE_SETS = {"nine": NINE, "echoes": tuple(name for name in COLUMNS if name not in OUTLINE), "all": COLUMNS}
OUR_METHODS = ("boosting", "mlp")  # these read the echoes too, unless told otherwise; the papers' read the nine
GAMMAS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)
SUBSET_ROWS = 1500  # with SUBSET_FOLDS, this keeps 511 searches to a minute or two
SUBSET_FOLDS = 3

Row = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    method: str
    features: str  # a name in FEATURE_SETS, or feature names with commas between

    @classmethod
    def of(cls, method: str, features: str | None) -> "Candidate":
        candidate = cls(method, features or ("echoes" if method in OUR_METHODS else "nine"))
        if unknown := [name for name in candidate.columns if name not in COLUMNS]:
            raise ChirpfixError(
                f'there is no feature "{unknown[0]}". Use nine, echoes, all, or some of: {",".join(NINE)}.'
            )
        return candidate

    @property
    def columns(self) -> tuple[str, ...]:
        names = self.features.lower()
        return FEATURE_SETS.get(names) or tuple(dict.fromkeys(name.strip() for name in names.split(",")))

    def __str__(self) -> str:
        return f"{self.method}, {self.features}"


def every_candidate(features: str | None) -> list[Candidate]:
    """Each method, and crossings that tell what the features add from what the method adds."""
    crossings = [Candidate("svm-rbf", "echoes"), Candidate(DEFAULT_METHOD, "nine"), Candidate(DEFAULT_METHOD, "all")]
    return [Candidate.of(method, features) for method in METHODS] + ([] if features else crossings)


def figures(los: np.ndarray, p_los: np.ndarray) -> Row:
    scores = score(los, p_los)
    shares = {
        "accuracy_pct": scores.accuracy,
        "balanced_pct": scores.balanced_accuracy,
        "los_kept_pct": scores.los_recall,
        "nlos_caught_pct": scores.nlos_recall,
        "precision_pct": scores.precision,
        "f1_pct": scores.f1,
        "auc_pct": scores.auc,
        "calibration_gap_pct": scores.calibration_error,
    }
    return {name: None if np.isnan(share) else round(100 * share, 1) for name, share in shares.items()}


def compare(table: Table, candidate: Candidate, folds: int, repeats: int, seed: int) -> tuple[Row, np.ndarray]:
    """Its figures on unseen rooms and with the rooms mixed, and its `p_los` on unseen rooms."""
    table, learn = table.select(candidate.columns), partial(fit, candidate.method, seed=seed)
    with progress(str(candidate), min(folds, table.group_count) + folds * repeats) as advance:
        p_los = cross_validate(learn, table, folds_by_group(table, folds, seed), advance)
        mixed = [cross_validate(learn, table, folds_by_row(table, folds, seed + n), advance) for n in range(repeats)]
    row = {"method": candidate.method, "features": candidate.features} | figures(table.los, p_los)
    if mixed:
        row["mixed_rooms_pct"] = figures(np.tile(table.los, repeats), np.concatenate(mixed))["accuracy_pct"]
    return row, p_los


def search_subsets(table: Table, method: str, seed: int, features: Sequence[str] = NINE) -> list[Row]:
    """Every subset's accuracy on unseen rooms, the best first."""
    table = table.sample(SUBSET_ROWS, seed)
    subsets = [subset for size in range(len(features)) for subset in combinations(features, size + 1)]
    rows: list[Row] = []
    with progress(f"{method} on {len(subsets)} subsets", len(subsets)) as advance:
        for subset in subsets:
            accuracy = _accuracy(table.select(subset), method, SUBSET_FOLDS, seed)
            rows.append({"method": method, "size": len(subset), "features": ",".join(subset), "accuracy_pct": accuracy})
            advance(1)
    return sorted(rows, key=lambda row: -row["accuracy_pct"])


def best_and_worst(subsets: Sequence[Row]) -> list[Row]:
    """The paper's Table 2, from `search_subsets`."""
    rows = []
    for size in sorted({row["size"] for row in subsets}):
        ranked = [row for row in subsets if row["size"] == size]
        worst = {"worst_features": ranked[-1]["features"], "worst_pct": ranked[-1]["accuracy_pct"]}
        rows.append(ranked[0] | {"subsets": len(ranked)} | worst)
    return rows


def sweep_gamma(table: Table, folds: int, seed: int) -> list[Row]:
    """The RBF SVM on the nine features, on unseen rooms."""
    rows = []
    with progress("gamma", len(GAMMAS)) as advance:
        for gamma in GAMMAS:
            accuracy = _accuracy(table.select(NINE), "svm-rbf", folds, seed, gamma=gamma)
            rows.append({"method": "svm-rbf", "gamma": float(gamma), "accuracy_pct": accuracy})
            advance(1)
    return rows


def _accuracy(table: Table, method: str, folds: int, seed: int, **settings: Any) -> float:
    p_los = cross_validate(partial(fit, method, seed=seed, **settings), table, folds_by_group(table, folds, seed))
    return round(100 * float(np.mean((p_los >= 0.5) == table.los)), 1)
