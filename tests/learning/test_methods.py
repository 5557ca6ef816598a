from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from chirpfix.errors import ChirpfixError
from chirpfix.los.model import Model
from chirpfix_tools.learning.export import export
from chirpfix_tools.learning.fitted import Fitted
from chirpfix_tools.learning.methods import METHODS, fit
from chirpfix_tools.learning.table import Table, folds_by_group, folds_by_row, hold_out
from chirpfix_tools.learning.validation import cross_validate, score

COLUMNS = ("telling", "idle", "also_idle")


def two_gaussians(rows, seed):
    """Unit Gaussians 3 apart: the best rule is right 93.3 % of the time, and p_los is expit(3 x)."""
    rng = np.random.default_rng(seed)
    los = rng.random(rows) < 0.5
    features = rng.normal(size=(rows, 3))
    features[:, 0] += np.where(los, 1.5, -1.5)
    return Table(COLUMNS, features, los, np.arange(rows) % 12)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_its_onnx_form_answers_alike(method):
    learn, test = two_gaussians(400, 0), two_gaussians(1000, 1)
    fitted = fit(method, learn)
    content, _ = export(fitted, learn, "toy", 1, method)
    p_los = Model(content, "toy", "toy", 1, COLUMNS).run(test.features)
    assert p_los == pytest.approx(fitted.p_los(test), abs=2e-3)
    assert score(test.los, p_los).accuracy > (0.78 if method == "svdd" else 0.85)


def test_an_svm_gives_the_true_probability():
    test = two_gaussians(1000, 1)
    p_los = fit("svm-linear", two_gaussians(3000, 0)).p_los(test)
    assert np.abs(p_los - expit(3 * test.features[:, 0])).mean() < 0.02


def test_svdd_needs_no_nlos_and_rejects_the_stated_share_of_unseen_los():
    learn, test = two_gaussians(2000, 0), two_gaussians(4000, 1)
    p_los = fit("svdd", learn.rows(learn.los)).p_los(test)
    assert score(test.los, p_los).los_recall == pytest.approx(0.9, abs=0.03)


def test_a_table_of_one_class_is_sent_to_svdd():
    table = two_gaussians(100, 0)
    with pytest.raises(ChirpfixError, match=r"NLOS examples, and has 0.*svdd"):
        fit("lda", table.rows(table.los))


def test_a_model_that_answers_differently_is_not_exported(monkeypatch):
    table = two_gaussians(100, 0)
    fitted = fit("lda", table)
    monkeypatch.setattr(Fitted, "scores", lambda self, table: np.zeros(len(table)))
    with pytest.raises(ChirpfixError, match="differs from scikit-learn"):
        export(fitted, table, "toy", 1, "lda")


def test_a_split_by_row_flatters_a_model_that_only_recognises_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 10)
    table = Table(COLUMNS, rng.normal(size=(80, 3))[groups], groups % 2 == 0, groups)

    def accuracy(folds):
        tree = lambda learn: replace(fit("tree", learn), slope=1, intercept=0)  # noqa: E731
        return score(table.los, cross_validate(tree, table, folds(table, 5, 0))).accuracy

    assert accuracy(folds_by_row) > 0.99
    assert accuracy(folds_by_group) < 0.7


def test_one_group_is_held_out_by_row_with_both_classes_on_each_side():
    table = replace(two_gaussians(40, 0), groups=np.zeros(40))
    assert all(0 < part.los.sum() < len(part) for part in hold_out(table, 4, 0))


def test_scores_count_nlos_as_the_positive_class():
    scores = score(np.array([True] * 4 + [False] * 2), np.array([0.9, 0.9, 0.9, 0.1, 0.1, 0.1]))
    assert (scores.los_recall, scores.nlos_recall, scores.balanced_accuracy) == (0.75, 1, 0.875)
    assert (scores.precision, scores.f1) == pytest.approx((2 / 3, 0.8))
