"""The value of a sparse input: a matrix in compressed sparse row form."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparkdl.errors import ShapeError


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A matrix that stores only some entries, row after row. All others are 0. No position is stored twice.

    Indexing it with a slice, a mask or row numbers selects rows.

    >>> SparseMatrix.of_ids([[2, 0, 2], []], width=4).to_dense()
    array([[1., 0., 2., 0.],
           [0., 0., 0., 0.]])

    Args:
        offsets: int64, from 0. The entries of row `i` are those from `offsets[i]` up to `offsets[i + 1]`.
        indices: Each entry's column, as int64.
        values: Each entry's value.
        width: The number of columns.
    """

    offsets: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    width: int

    @staticmethod
    def of_lengths(lengths: np.ndarray, indices: np.ndarray, values: np.ndarray, width: int) -> SparseMatrix:
        """The matrix of this `width` whose rows have these `lengths`, and hold these `indices` and `values`."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return SparseMatrix(offsets, np.ascontiguousarray(indices, np.int64), np.ascontiguousarray(values), width)

    @staticmethod
    def of_dense(matrix: np.ndarray) -> SparseMatrix:
        """The entries of a dense `matrix` that are not 0."""
        rows, columns = np.nonzero(matrix)
        lengths = np.bincount(rows, minlength=len(matrix))
        return SparseMatrix.of_lengths(lengths, columns, matrix[rows, columns], matrix.shape[1])

    @staticmethod
    def of_ids(rows: Sequence[Sequence[int]], width: int) -> SparseMatrix:
        """How often each id occurs in each of some `rows` of ids, which run from 0 to `width - 1`."""
        lengths = np.array([len(row) for row in rows], np.int64)
        ids = np.fromiter((each for row in rows for each in row), np.int64)
        return SparseMatrix.of_flat_ids(lengths, ids, width)

    @staticmethod
    def of_flat_ids(lengths: np.ndarray, ids: np.ndarray, width: int) -> SparseMatrix:
        """As `of_ids`, for rows of these `lengths` whose `ids` lie end to end, and run from 0 to `width - 1`."""
        check_columns(ids, width)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        positions, counts = np.unique(rows * width + ids, return_counts=True)
        distinct_lengths = np.bincount(positions // width, minlength=len(lengths))
        return SparseMatrix.of_lengths(distinct_lengths, positions % width, counts.astype(np.float64), width)

    @staticmethod
    def side_by_side(parts: Sequence[SparseMatrix]) -> SparseMatrix:
        """Join some `parts` that have the same rows, with the columns of each after those of the one before."""
        if len(parts) == 1:
            return parts[0]
        first_columns = np.cumsum([0, *(part.width for part in parts)])
        order = np.argsort(np.concatenate([part.entry_rows for part in parts]), kind="stable")
        indices = np.concatenate([part.indices + first for part, first in zip(parts, first_columns)])
        values = np.concatenate([part.values for part in parts])
        offsets = np.sum([part.offsets for part in parts], axis=0)
        return SparseMatrix(offsets, indices[order], values[order], int(first_columns[-1]))

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns."""
        return len(self), self.width

    @functools.cached_property
    def entry_rows(self) -> np.ndarray:
        """Each entry's row."""
        return np.repeat(np.arange(len(self), dtype=np.int64), np.diff(self.offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | np.ndarray) -> SparseMatrix:
        starts = self.offsets[:-1][rows]
        lengths = self.offsets[1:][rows] - starts
        entries_before = np.cumsum(lengths) - lengths
        entries = np.arange(lengths.sum()) + np.repeat(starts - entries_before, lengths)
        return SparseMatrix.of_lengths(lengths, self.indices[entries], self.values[entries], self.width)

    def with_values(self, values: np.ndarray) -> SparseMatrix:
        """A matrix with other `values` in the same positions."""
        return SparseMatrix(self.offsets, self.indices, values, self.width)

    def astype(self, dtype: DTypeLike) -> SparseMatrix:
        """The same matrix, with values of this `dtype`."""
        return self if self.values.dtype == dtype else self.with_values(self.values.astype(dtype))

    def keep_entries(self, is_kept: np.ndarray) -> SparseMatrix:
        """The matrix with only those entries for which `is_kept` is true."""
        kept_before = np.zeros(len(is_kept) + 1, np.int64)
        np.cumsum(is_kept, out=kept_before[1:])
        return SparseMatrix(kept_before[self.offsets], self.indices[is_kept], self.values[is_kept], self.width)

    def columns(self, start: int, stop: int) -> SparseMatrix:
        """The columns from `start` up to `stop`."""
        kept = self.keep_entries((self.indices >= start) & (self.indices < stop))
        return SparseMatrix(kept.offsets, kept.indices - start, kept.values, stop - start)

    def to_dense(self, out: np.ndarray | None = None) -> np.ndarray:
        """The matrix with all of its zeros, in `out` if that is given."""
        if out is None:
            out = np.zeros(self.shape, self.values.dtype)
        else:
            out.fill(0)
        out[self.entry_rows, self.indices] = self.values
        return out


def as_matrix(value: Any) -> np.ndarray | SparseMatrix:
    """A user's `value` as a `SparseMatrix` if it is one, or one of SciPy's; and otherwise as an array."""
    if isinstance(value, SparseMatrix):
        check_columns(value.indices, value.width)
        return value
    if not hasattr(value, "tocsr"):
        return np.asarray(value)
    matrix = value.tocsr(copy=True)
    matrix.sum_duplicates()
    return as_matrix(SparseMatrix.of_lengths(np.diff(matrix.indptr), matrix.indices, matrix.data, matrix.shape[1]))


def check_columns(indices: np.ndarray, width: int) -> None:
    """Raise `ShapeError` unless all `indices` lie within rows of this `width`. Compiled loops trust them."""
    if len(indices) and not 0 <= indices.min() <= indices.max() < width:
        outside = indices[(indices < 0) | (indices >= width)][0]
        raise ShapeError(f"the index {outside} is outside 0 to {width - 1}")
