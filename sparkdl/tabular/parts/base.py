"""What every derivation and every constraint does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.spec import Spec
from sparkdl.tabular.encoding.randomness import Randomness

Columns: TypeAlias = Mapping[str, pa.Array]
Types: TypeAlias = Mapping[str, pa.DataType]


@dataclass(frozen=True)
class ColumnRule(Spec, ABC):
    """Something that decides one column, wholly or in part, from others. Its text says what, and quotes no value.

    Args:
        column: The column, which may itself be a part.

    Attributes:
        is_claim: Whether it says something of the real rows that may be untrue, and so is checked on all of them.
        tolerance: The share of those rows that may break it.
    """

    prefix = "table."
    column: str

    is_claim: ClassVar[bool] = True
    tolerance: ClassVar[float] = 0

    @property
    def inputs(self) -> tuple[str, ...]:
        """The other columns that it reads, which must be made first."""
        return ()

    @property
    def was_given(self) -> bool:
        """Whether it keeps one of the user's rules, which then holds whatever the real rows do."""
        return False

    def holds(self, columns: Columns) -> np.ndarray:
        """Whether each row of the `columns` agrees with it."""
        return np.ones(len(columns[self.column]), bool)

    @property
    def is_checkable(self) -> bool:
        """Whether `holds` says anything: it is a claim, or has been made from all rows."""
        return self.is_claim

    def solve(self, columns: Columns, name: str, random: Randomness) -> pa.Array | None:
        """Work the rule backwards, if it can be.

        Args:
            columns: The column as it is known to be, with the inputs and any parts as they were drawn.
            name: One of the inputs.
            random: Chooses among several answers.

        Returns:
            What that input must be for the column to come out as it is, or null in a row where that is unknown.
        """
        return None

    @abstractmethod
    def __str__(self) -> str: ...


@dataclass(frozen=True)
class Derivation(ColumnRule):
    """Computes a column from its parts and from other columns. A network learns the parts in its place.

    Args:
        column: The column.

    Attributes:
        category_labels: The labels of the parts that are categories, although their type is a number.
    """

    category_labels: ClassVar[tuple[str, ...]] = ()

    def part(self, label: str) -> str:
        """The name of the column's part that has this `label`."""
        return f"{self.column}[{label}]"

    @property
    def outputs(self) -> tuple[str, ...]:
        """The columns that it computes."""
        return (self.column,)

    @property
    def part_names(self) -> list[str]:
        """The names of its parts."""
        return list(self.part_types(dict.fromkeys(self.outputs, pa.null())))

    def part_types(self, types: Types) -> dict[str, pa.DataType]:
        """The type of each part, given the columns' `types`. Only the first part says whether the column is null."""
        return {}

    def sources_of(self, part: str) -> tuple[str, ...]:
        """The columns that it takes to split off the `part` with this name."""
        return *self.outputs, *self.inputs

    def split(self, columns: Columns) -> dict[str, pa.Array]:
        """The parts of some real `columns`. A part is null in a row that does not need it."""
        return {}

    @abstractmethod
    def join(self, columns: Columns, types: Types) -> dict[str, pa.Array]:
        """The outputs, of their `types`, from `columns` that hold the parts and the inputs."""

    def holds(self, columns: Columns) -> np.ndarray:
        """Whether each row of the `columns` comes back as it was, after `split` and `join`."""
        types = {name: columns[name].type for name in self.outputs}
        inputs = {name: columns[name] for name in self.inputs}
        joined = self.join(inputs | self.split(columns), types)
        return np.logical_and.reduce([are_equal(joined[name], columns[name]) for name in self.outputs])


@dataclass(frozen=True)
class Constraint(ColumnRule):
    """Repairs a column in the rows where the generator has broken a rule.

    Args:
        column: The column.
    """

    priority: ClassVar[int] = 0  # among the constraints of one column, the highest goes last

    @abstractmethod
    def repair(self, columns: Columns, random: Randomness) -> pa.Array:
        """The column, from `columns` that hold it and the inputs, with any new values drawn by `random`."""


def are_equal(first: pa.Array, second: pa.Array) -> np.ndarray:
    """Whether each row has the same value in the `first` array as in the `second`, or null in both."""
    both_null = pc.and_(first.is_null(), second.is_null())
    return np.asarray(pc.or_(pc.equal(first, second).fill_null(False), both_null))


def is_null(array: pa.Array) -> np.ndarray:
    """Whether each value of an `array` is null."""
    return np.asarray(array.is_null())


def with_nulls(array: pa.Array, mask: np.ndarray) -> pa.Array:
    """An `array` with null wherever the boolean `mask` is true."""
    return pc.if_else(mask, pa.scalar(None, array.type), array) if mask.any() else array
