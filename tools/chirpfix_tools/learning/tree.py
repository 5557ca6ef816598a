"""The entropy decision tree, and the search for its settings and features."""

from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from chirpfix_tools.learning.fitted import Fitted, fit_calibrated
from chirpfix_tools.learning.swarm import Search, minimise
from chirpfix_tools.learning.table import Table, hold_out

BUDGET = 150  # trees that each search may try
SEARCH_ROWS = 4000
SETTINGS = 3  # a point holds these, and then a switch for each feature
DEEPEST = 16
LARGEST_LEAF_SHARE = 0.05
SUREST_LEAF = 0.01  # so that one wrong pure leaf does not cost without limit
LEAST_GAIN = 1e-6


def fit_tree(table: Table, seed: int, search: Search | None = None, budget: int = BUDGET) -> Fitted:
    """With no `search`, the tree grows until its leaves are pure."""
    settings: dict[str, Any] = {}
    if search:
        learn, held = hold_out(table.sample(SEARCH_ROWS, seed), 3, seed)
        dimensions = SETTINGS + len(table.columns)
        best, _ = minimise(search, lambda point: _inverse_gain(point, learn, held, seed), dimensions, budget, seed)
        settings, used = _decode(best)
        table = table.select([table.columns[column] for column in used])
    return fit_calibrated(make_pipeline(_tree(settings, seed)), table, seed, **settings)


def _tree(settings: dict[str, Any], seed: int) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", random_state=seed, **settings)


def _decode(point: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    settings = {
        "max_depth": 2 + round(point[0] * (DEEPEST - 2)),
        "min_samples_leaf": float(LARGEST_LEAF_SHARE * 100 ** (point[1] - 1)),
        "min_impurity_decrease": float(10 ** (3 * point[2] - 5)),
    }
    switches = point[SETTINGS:]
    return settings, np.flatnonzero(switches >= min(0.5, switches.max()))


def _inverse_gain(point: np.ndarray, learn: Table, held: Table, seed: int) -> float:
    """The paper's fitness, 1 / gain. The gain is measured on held-out groups, or the deepest tree would always win."""
    settings, used = _decode(point)
    tree = _tree(settings, seed).fit(learn.features[:, used], learn.los)
    p_los = tree.predict_proba(held.features[:, used])[:, -1].clip(SUREST_LEAF, 1 - SUREST_LEAF)
    before = entr(held.los.mean()) + entr(1 - held.los.mean())
    after = -np.log(np.where(held.los, p_los, 1 - p_los)).mean()
    gain = float(before - after)
    return 1 / gain if gain > LEAST_GAIN else 1 / LEAST_GAIN - gain  # useless trees still rank among themselves
