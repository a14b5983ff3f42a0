"""Moving between a number for each column and a number for each group, inside a network."""

from __future__ import annotations

import functools

import numpy as np

from sparkdl import autograd as A
from sparkdl.autograd.segments import OnesAt, SegmentRepeat, SegmentSum
from sparkdl.tabular.encoding.table import TableEncoding

_MAX_MULTIPLIED_COLUMNS = 64


class Segments:
    """For a narrow table, a product with a matrix of zeros and ones is quickest. Its cost grows with the square.

    Args:
        encoding: The table's encoding.
        as_format_1: Whether to use those products at any width, as format 1 did.
    """

    def __init__(self, encoding: TableEncoding, as_format_1: bool = False) -> None:
        self._encoding = encoding
        self._lengths = tuple(np.diff(encoding.group_starts).tolist())
        self._multiplies = as_format_1 or len(self._lengths) <= _MAX_MULTIPLIED_COLUMNS

    def sum(self, by_group: A.Variable) -> A.Variable:
        """The sum of `by_group`, of shape (rows, width), within each column."""
        return by_group @ self._membership if self._multiplies else SegmentSum(self._lengths)(by_group)

    def weighted_sum(self, by_group: A.Variable, weights: np.ndarray) -> A.Variable:
        """As `sum`, with `by_group` multiplied by each group's entry of the `weights`."""
        return by_group @ (self._membership * weights[:, None]) if self._multiplies else self.sum(by_group * weights)

    def repeat(self, by_column: A.Variable) -> A.Variable:
        """Each number of `by_column`, of shape (rows, columns), for each group of its column."""
        return by_column @ self._membership.T if self._multiplies else SegmentRepeat(self._lengths)(by_column)

    def one_hot(self, codes: A.Variable) -> A.Variable:
        """From `codes` of shape (rows, columns), a 1 at the group of each, of shape (rows, width)."""
        encoding = self._encoding
        groups = encoding.look_up((column.groups for column in encoding.columns), codes)
        place_in_column = np.arange(encoding.width) - encoding.group_starts[encoding.column_of_group]
        return A.equal(self.repeat(groups), place_in_column)

    def sparse_one_hot(self, codes: A.Variable) -> A.Variable:
        """As `one_hot` for these `codes`, in a form whose products skip the zeros."""
        encoding = self._encoding
        positions = (start + column.groups for start, column in zip(encoding.group_starts, encoding.columns))
        return OnesAt(encoding.width)(A.cast(encoding.look_up(positions, codes), "int64"))

    @functools.cached_property
    def _membership(self) -> np.ndarray:
        return np.eye(len(self._lengths), dtype=np.float32)[self._encoding.column_of_group]
