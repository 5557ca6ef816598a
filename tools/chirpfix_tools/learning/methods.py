"""Every classifier, by name. Each takes a table and a seed, and gives calibrated probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from threadpoolctl import threadpool_limits

from chirpfix.errors import ChirpfixError
from chirpfix_tools.learning import swarm
from chirpfix_tools.learning.fitted import CALIBRATION_FOLDS, Fitted, fit_calibrated, fit_plain
from chirpfix_tools.learning.table import Table, folds_by_group, folds_by_row
from chirpfix_tools.learning.tree import fit_tree

Method = Callable[[Table, int], Fitted]

FEWEST_ROWS = 10  # of each class
KERNEL_ROWS = 4000  # a kernel machine's time grows with the square of its rows, and its file with the rows
SVDD_OUTSIDE = 0.05  # nu = 1 / (N C): the share of the training rows left outside the sphere
SVDD_REJECTS = 0.1  # the share of LOS, in groups it has not seen, that falls under the threshold
SVDD_TYPICAL_P = 0.9  # what the median LOS row is given; with no NLOS to learn from, this is a convention
NETWORKS = 3
NETWORK_PASSES = 40
NETWORK_PENALTY = 2000  # over the rows, so that a small table is held to smaller weights
STRONGEST_PENALTY = 2.0
NETWORK_BATCH = 128


def svm_pipeline(kernel: str, gamma: float | str = "auto") -> Pipeline:
    """The polynomial is a full quadratic: with the paper's c = 0, it cannot tell x from -x in standardised features."""
    return make_pipeline(StandardScaler(), SVC(kernel=kernel, gamma=gamma, degree=2, coef0=float(kernel == "poly")))


def fit_svm(table: Table, seed: int, kernel: str = "rbf", gamma: float | None = None) -> Fitted:
    gamma = gamma or 1 / len(table.columns)
    return fit_calibrated(svm_pipeline(kernel, gamma), table.sample(KERNEL_ROWS, seed), seed, gamma=gamma)


def fit_logistic(table: Table, seed: int) -> Fitted:
    return fit_calibrated(make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)), table, seed)


def fit_lda(table: Table, seed: int) -> Fitted:
    return fit_calibrated(make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()), table, seed)


def fit_svdd(table: Table, seed: int, gamma: float | None = None, rejects: float = SVDD_REJECTS) -> Fitted:
    """Learns from the LOS rows alone. With a Gaussian kernel, SVDD is the one-class SVM."""
    clear = table.rows(table.los).sample(KERNEL_ROWS, seed)
    gamma = gamma or 0.5 / len(table.columns)
    pipeline = make_pipeline(StandardScaler(), OneClassSVM(gamma=gamma, nu=SVDD_OUTSIDE))
    folds = folds_by_group if clear.group_count > 1 else folds_by_row
    unseen = np.concatenate(  # per training row, since the score grows with their number
        [
            fit_plain(pipeline, clear.rows(learn)).scores(clear.rows(test)) / len(learn)
            for learn, test in folds(clear, CALIBRATION_FOLDS, seed)
        ]
    )
    threshold, typical = np.quantile(unseen, [rejects, 0.5]) * len(clear)
    slope = float(logit(SVDD_TYPICAL_P) / max(typical - threshold, 1e-3))
    settings = {"gamma": gamma, "rejects": rejects}
    return replace(fit_plain(pipeline, clear), slope=slope, intercept=-slope * float(threshold), settings=settings)


def fit_boosting(table: Table, seed: int) -> Fitted:
    trees = HistGradientBoostingClassifier(
        max_iter=250,
        learning_rate=0.06,
        max_leaf_nodes=24,
        min_samples_leaf=int(np.clip(len(table) // 20, 2, 40)),
        l2_regularization=1,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1):  # its threads spin, which on a busy machine is many times slower than one
        return fit_calibrated(make_pipeline(trees), table, seed)


def fit_mlp(table: Table, seed: int) -> Fitted:
    """The mean of a few small networks, which is steadier than one on rooms unlike those it learnt from."""
    penalty, batch = min(NETWORK_PENALTY / len(table), STRONGEST_PENALTY), min(NETWORK_BATCH, len(table) // 10)
    network = partial(MLPClassifier, (96, 48), alpha=penalty, max_iter=NETWORK_PASSES, batch_size=batch)
    networks = [(f"network{index}", network(random_state=seed + index)) for index in range(NETWORKS)]
    vote = VotingClassifier(networks, voting="soft", flatten_transform=False)
    return fit_calibrated(make_pipeline(StandardScaler(), vote), table, seed, penalty=penalty)


METHODS: dict[str, Method] = {
    "svm-rbf": fit_svm,
    "svm-poly": partial(fit_svm, kernel="poly"),
    "svm-linear": partial(fit_svm, kernel="linear"),
    "svm-sigmoid": partial(fit_svm, kernel="sigmoid"),
    "logistic": fit_logistic,
    "lda": fit_lda,
    "svdd": fit_svdd,
    "tree": fit_tree,
    "tree-random": partial(fit_tree, search=swarm.random_search),
    "tree-afsa": partial(fit_tree, search=swarm.afsa),
    "tree-ctgsa-afsa": partial(fit_tree, search=swarm.ctgsa_afsa),
    "boosting": fit_boosting,
    "mlp": fit_mlp,
}
ONE_CLASS = {"svdd"}


def fit(method: str, table: Table, seed: int = 0, **settings: float) -> Fitted:
    """`settings` go to the method: `gamma` for an SVM or SVDD."""
    if method not in METHODS:
        raise ChirpfixError(f'there is no method "{method}". Use one of: {", ".join(METHODS)}.')
    counts = {"LOS": table.los.sum()} | ({} if method in ONE_CLASS else {"NLOS": (~table.los).sum()})
    for label, count in counts.items():
        if count < FEWEST_ROWS:
            other = ', or use the method "svdd", which needs only LOS' if label == "NLOS" else ""
            raise ChirpfixError(f"{method} needs {FEWEST_ROWS} {label} examples, and has {count}. Add more{other}.")
    return METHODS[method](table, seed, **settings)
