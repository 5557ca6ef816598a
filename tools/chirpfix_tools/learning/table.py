"""Labelled examples, and the ways to split them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows to test on


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    features: np.ndarray  # (rows, columns), finite
    los: np.ndarray  # (rows,) bool
    groups: np.ndarray  # (rows,): the room, link or walk. Rows of one group are too alike to test each other.

    def __len__(self) -> int:
        return len(self.los)

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    def rows(self, picked: np.ndarray) -> "Table":
        return Table(self.columns, self.features[picked], self.los[picked], self.groups[picked])

    def select(self, columns: Sequence[str]) -> "Table":
        picked = [self.columns.index(column) for column in columns]
        return replace(self, columns=tuple(columns), features=self.features[:, picked])

    def joined(self, other: "Table") -> "Table":
        parts = zip((self.features, self.los, self.groups), (other.features, other.los, other.groups), strict=True)
        return Table(self.columns, *map(np.concatenate, parts))

    def sample(self, most_rows: int, seed: int) -> "Table":
        if len(self) <= most_rows:
            return self
        return self.rows(np.sort(np.random.default_rng(seed).choice(len(self), most_rows, replace=False)))


def folds_by_group(table: Table, folds: int, seed: int) -> Iterator[Split]:
    """No group is on both sides. Groups are dealt out by their share of LOS, so each fold gets both classes."""
    names, group = np.unique(table.groups, return_inverse=True)
    los_share = np.bincount(group, table.los) / np.bincount(group)
    order = np.lexsort((np.random.default_rng(seed).random(len(names)), los_share.round(1)))
    return _splits(np.argsort(order)[group] % folds)


def folds_by_row(table: Table, folds: int, seed: int) -> Iterator[Split]:
    """Rows at random, as the papers split them. Groups leak, so it flatters."""
    order = np.lexsort((np.random.default_rng(seed).random(len(table)), table.los))
    return _splits(np.argsort(order) % folds)


def hold_out(table: Table, folds: int, seed: int) -> tuple[Table, Table]:
    """One split, by group where that leaves every class on both sides, and otherwise by row."""
    classes = len(np.unique(table.los))
    for learn, test in folds_by_group(table, folds, seed):
        if len(np.unique(table.los[learn])) == len(np.unique(table.los[test])) == classes:
            return table.rows(learn), table.rows(test)
    test = np.zeros(len(table), bool)
    for label in (False, True):
        test[np.random.default_rng(seed).permutation(np.flatnonzero(table.los == label))[::folds]] = True
    return table.rows(~test), table.rows(test)


def _splits(fold_of_row: np.ndarray) -> Iterator[Split]:
    for fold in np.unique(fold_of_row):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
