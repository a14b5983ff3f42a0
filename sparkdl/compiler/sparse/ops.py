"""Ops on sparse matrices. They appear only in specialised graphs, so they need no gradients and are never saved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparkdl.autograd.elementwise import Elementwise
from sparkdl.autograd.leaves import SparsePlaceholder
from sparkdl.autograd.sparse_matrix import SparseMatrix, check_columns
from sparkdl.autograd.variable import Computed, Type, Variable
from sparkdl.compiler.jit import compile_kernel


class SparseBuffer:
    """Stands in a plan where a dense value has an array. `buffer[...] = matrix` fills it, as it would an array.

    Args:
        dtype: The dtype of the matrix's values.

    Attributes:
        matrix: The value of the current run.
    """

    matrix: SparseMatrix

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype

    def __setitem__(self, everything: object, matrix: SparseMatrix | np.ndarray) -> None:
        sparse = matrix if isinstance(matrix, SparseMatrix) else SparseMatrix.of_dense(matrix)
        self.matrix = sparse.astype(self._dtype)


@dataclass(frozen=True)
class ColumnRange(Computed):
    """The columns from `start` up to `stop` of a sparse matrix, as a sparse matrix."""

    start: int
    stop: int

    def infer(self, x: Variable) -> Type:
        return (x.shape[0], self.stop - self.start), x.dtype

    def run(self, out: SparseBuffer, x: SparseBuffer) -> None:
        out.matrix = x.matrix.columns(self.start, self.stop)


@dataclass(frozen=True)
class SparseOnesAt(Computed):
    """`OnesAt` for rows of this `width`, as a sparse matrix."""

    width: int

    def infer(self, positions: Variable) -> Type:
        return (positions.shape[0], self.width), np.dtype(np.float32)

    def run(self, out: SparseBuffer, positions: np.ndarray) -> None:
        indices, (rows, entries) = positions.flatten(), positions.shape
        check_columns(indices, self.width)
        out.matrix = SparseMatrix(np.arange(rows + 1) * entries, indices, np.ones(len(indices), np.float32), self.width)


@dataclass(frozen=True)
class OnEntries(Computed):
    """An elementwise op, computed only where its sparse inputs have entries. All of those have the same positions.

    Args:
        function: The op. It must give 0 wherever the sparse inputs are 0.
    """

    function: Elementwise

    def infer(self, *xs: Variable) -> Type:
        return self.function.infer(*xs)

    def run(self, out: SparseBuffer, *xs: SparseBuffer | np.ndarray) -> None:
        pattern = next(x.matrix for x in xs if isinstance(x, SparseBuffer))
        values = np.empty(len(pattern.values), self.function.dtype)
        self.function.run(values, *(_at_entries(x, pattern) for x in xs))
        out.matrix = pattern.with_values(values)


@dataclass(frozen=True)
class ToDense(Computed):
    """A sparse matrix with all of its zeros."""

    def infer(self, x: Variable) -> Type:
        return x.shape, x.dtype

    def run(self, out: np.ndarray, x: SparseBuffer) -> None:
        x.matrix.to_dense(out)


@dataclass(frozen=True)
class RowSums(Computed):
    """The sum of each row of a sparse matrix, as (rows, 1)."""

    def infer(self, x: Variable) -> Type:
        return (x.shape[0], 1), x.dtype

    def run(self, out: np.ndarray, x: SparseBuffer) -> None:
        out[:, 0] = np.bincount(x.matrix.entry_rows, x.matrix.values, len(out))


@dataclass(frozen=True)
class SparseProduct(Computed):
    """`x @ table`, for a sparse `x`. It reads only the table's rows in which `x` has an entry."""

    def infer(self, x: Variable, table: Variable) -> Type:
        return (x.shape[0], table.shape[1]), x.dtype

    def run(self, out: np.ndarray, x: SparseBuffer, table: np.ndarray) -> None:
        _add_weighted_rows(out, x.matrix.entry_rows, table, x.matrix.indices, x.matrix.values)


@dataclass(frozen=True)
class TransposedProduct(Computed):
    """`x.T @ g`, for a sparse `x`: the whole gradient of a `SparseProduct`'s table."""

    def infer(self, x: Variable, g: Variable) -> Type:
        return (x.shape[1], g.shape[1]), x.dtype

    def run(self, out: np.ndarray, x: SparseBuffer, g: np.ndarray) -> None:
        _add_weighted_rows(out, x.matrix.indices, g, x.matrix.entry_rows, x.matrix.values)


def is_sparse(node: Variable) -> bool:
    """Whether the value of a `node` is a sparse matrix, which a plan keeps in a `SparseBuffer`."""
    return isinstance(node.op, SparsePlaceholder | ColumnRange | SparseOnesAt | OnEntries)


def _at_entries(x: SparseBuffer | np.ndarray, pattern: SparseMatrix) -> np.ndarray:
    if isinstance(x, SparseBuffer):
        return x.matrix.values
    return np.broadcast_to(x, pattern.shape)[pattern.entry_rows, pattern.indices] if x.ndim else x


def _add_weighted_rows(
    out: np.ndarray, targets: np.ndarray, matrix: np.ndarray, sources: np.ndarray, weights: np.ndarray
) -> None:
    """Fill `out` with zeros, and then for each entry add `weight * matrix[source]` to `out[target]`."""
    real = out.dtype.name
    signature = f"void({real}[:, ::1], int64[::1], {real}[:, ::1], int64[::1], {real}[::1])"
    out.fill(0)
    compile_kernel(_ADD_WEIGHTED_ROWS, signature)(out, targets, np.ascontiguousarray(matrix), sources, weights)


# Unsigned indices spare Numba the check for negative ones, which would keep the inner loop from being vectorised.
_ADD_WEIGHTED_ROWS = """\
def kernel(out, targets, matrix, sources, weights):
    for entry in range(len(weights)):
        ahead = sources[min(entry + 16, len(weights) - 1)] * out.shape[1]
        prefetch(matrix, ahead)
        prefetch(matrix, ahead + out.shape[1] - 1)
        target, source, weight = np.uint64(targets[entry]), np.uint64(sources[entry]), weights[entry]
        for column in range(np.uint64(out.shape[1])):
            out[target, column] += weight * matrix[source, column]
"""
