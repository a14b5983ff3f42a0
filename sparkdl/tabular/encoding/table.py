"""The codes and groups of all learnt columns together, which is all that a generator sees of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sparkdl import autograd as A
from sparkdl.tabular.encoding.categories import FIRST_LEVEL_CELL, CategoryEncoder
from sparkdl.tabular.encoding.cells import ColumnEncoder
from sparkdl.tabular.encoding.codes import ColumnCodes
from sparkdl.tabular.encoding.grouping import group_categories, group_clusters, group_numbers, group_ranges
from sparkdl.tabular.encoding.nested import NestedEncoder
from sparkdl.tabular.encoding.numbers import FIRST_NUMBER_CELL, NumberEncoder


@dataclass(frozen=True)
class CodeTables:
    """Turns cells into codes. It is all of an encoding that a worker needs.

    Args:
        by_column: For each column, the code of each cell.
    """

    by_column: Sequence[np.ndarray]

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """The codes of `cells`, which has the shape (rows, columns) and may stop short of the last column."""
        codes = np.empty(cells.shape, np.uint16)
        for position, own in enumerate(cells.T):
            codes[:, position] = self.by_column[position][own]
        return codes


class TableEncoding:
    """Numbers each column's cells that have rows, and lays the columns' groups end to end.

    Args:
        encoders: The learnt columns, in the order in which they are generated.
        conditions: How many of the first of them a sample can be conditioned on. Each of their codes has a group.
        cell_rows: The rows in each cell of each column, end to end.
        min_subjects: The rows of a range that has fewer subjects than this go to a neighbour.
        context: How many of the first of them are always given. Only a table without conditions has any.
        cell_subjects: Likewise the subjects in each cell, if they are not its rows.
        effective_rows: For each column, how many independent rows it is worth, where subjects have several rows.
        groups: The group of each code of each column, end to end, if those have been chosen before.

    Attributes:
        columns: The codes of each column.
        to_codes: The function from cells to codes.
        cell_rows: The rows in each cell, once those of thin ranges have moved.
        rows: The rows of the table.
        group_starts: Where each column's groups start among all, and last where they end.
    """

    def __init__(
        self,
        encoders: Sequence[ColumnEncoder],
        conditions: int,
        cell_rows: np.ndarray,
        min_subjects: int,
        *,
        context: int = 0,
        cell_subjects: np.ndarray | None = None,
        effective_rows: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.encoders = encoders
        self.conditions = conditions
        self.context = context
        self.effective_rows = effective_rows
        self.columns: list[ColumnCodes] = []

        cell_ends = np.cumsum([encoder.size for encoder in encoders])
        rows_by_column = np.split(cell_rows, cell_ends)
        subjects_by_column = rows_by_column if cell_subjects is None else np.split(cell_subjects, cell_ends)
        merged_rows, code_of_cell = [], []
        first_code = 0
        for position, encoder in enumerate(encoders):
            targets = encoder.merge_targets(subjects_by_column[position], min_subjects)
            rows = np.bincount(targets, rows_by_column[position], encoder.size).astype(np.int64)
            cells, low, high = encoder.arrange(rows)
            if groups is None:
                own_groups = self._choose_groups(position, cells, rows[cells])
            else:
                own_groups = groups[first_code : first_code + len(cells)]
            self.columns.append(ColumnCodes(cells, rows[cells] / rows.sum(), own_groups, low, high))
            ascending = np.argsort(cells)
            codes = ascending[cells[ascending].searchsorted(targets).clip(max=len(cells) - 1)]
            code_of_cell.append(codes.astype(np.uint16))
            merged_rows.append(rows)
            first_code += len(cells)

        self.to_codes = CodeTables(code_of_cell)
        self.cell_rows = np.concatenate(merged_rows)
        self.rows = int(merged_rows[0].sum())
        self.group_starts = np.cumsum([0, *(column.width for column in self.columns)])
        self._code_starts = np.cumsum([0, *map(len, self.columns)])[:-1]

    @property
    def width(self) -> int:
        """How many groups all columns have together."""
        return int(self.group_starts[-1])

    @property
    def condition_width(self) -> int:
        """How many groups the condition columns or the context have."""
        return int(self.group_starts[self.conditions + self.context])

    @property
    def groups(self) -> np.ndarray:
        """The group of each code of each column, end to end."""
        return np.concatenate([column.groups for column in self.columns])

    @property
    def group_shares(self) -> np.ndarray:
        """Each group's share of the rows, of shape (width,)."""
        return np.concatenate([column.group_shares for column in self.columns])

    @property
    def column_of_group(self) -> np.ndarray:
        """The position of each group's column, of shape (width,)."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.group_starts))

    def column_codes(self, position: int, cells: np.ndarray) -> np.ndarray:
        """The codes of some `cells` of the column at this `position`."""
        return self.to_codes.by_column[position][cells].astype(np.intp)

    def has_code(self, position: int, cells: np.ndarray) -> np.ndarray:
        """Whether each of some `cells` of the column at this `position` had real rows, or is near a number that had."""
        is_number = isinstance(self.encoders[position], NumberEncoder | NestedEncoder)
        return np.isin(cells, self.columns[position].cells) | (is_number & (cells >= FIRST_NUMBER_CELL))

    def look_up(self, tables: Iterable[np.ndarray], codes: A.Variable) -> A.Variable:
        """Replace each code with an entry of its column's table.

        Args:
            tables: For each column, a number for each of its codes.
            codes: Of shape (rows, columns), which the result has too.
        """
        entries = A.constant(np.concatenate(list(tables)), "float32")
        return A.gather(entries, A.cast(codes, "int64") + self._code_starts)

    def _choose_groups(self, position: int, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if position < self.conditions:
            return np.arange(len(cells))
        encoder = self.encoders[position]
        if isinstance(encoder, NumberEncoder | NestedEncoder):
            worth = None if self.effective_rows is None else self.effective_rows[position]
            is_special = cells < FIRST_NUMBER_CELL
            if self.context and (position < self.conditions + self.context or not encoder.wanted_groups):
                return group_ranges(rows, is_special, len(self.encoders), worth, position < self.context)
            return group_numbers(rows, is_special, len(self.encoders), worth, encoder.wanted_groups)
        if isinstance(encoder, CategoryEncoder) and encoder.clusters:
            return group_clusters(cells, [*[1] * FIRST_LEVEL_CELL, *encoder.clusters])
        return group_categories(len(cells), len(self.encoders))
