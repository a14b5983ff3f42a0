"""A number that is often exactly another, as a payment is the bill."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.data import values
from sparkdl.tabular.encoding.randomness import Randomness
from sparkdl.tabular.parts.base import Columns, Derivation, Types, is_null, with_nulls
from sparkdl.tabular.parts.quantities import Extent

_OWN = 0  # the kind of a row that copies nothing. Kind n copies the nth of the other columns


@dataclass(frozen=True)
class Copied(Derivation):
    """A number is learnt whole, beside a kind that says which other it equals. A network could only come near to that.

    Args:
        column: The number.
        others: The columns that it often equals, which have its type.
        extent: Its range. A value outside it is not copied.
    """

    others: tuple[str, ...]
    extent: Extent = Extent()  # noqa: RUF009 (it is immutable)

    is_claim = False
    category_labels = ("kind",)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The other columns."""
        return self.others

    def part_types(self, types: Types) -> dict[str, pa.DataType]:
        """The value, of its type among the `types`, and the kind."""
        return {self.part("value"): types[self.column], self.part("kind"): pa.int8()}

    def sources_of(self, part: str) -> tuple[str, ...]:
        """The column and, if the `part` is the kind, the others."""
        return self.outputs if part == self.part("value") else super().sources_of(part)

    def split(self, columns: Columns) -> dict[str, pa.Array]:
        """The parts of the number among the `columns`."""
        column = columns[self.column]
        are_same = [np.asarray(pc.equal(column, columns[other]).fill_null(False)) for other in self.others]
        kinds = np.select(are_same, range(1, len(self.others) + 1), _OWN)
        return {self.part("value"): column, self.part("kind"): pa.array(kinds, pa.int8())}

    def join(self, columns: Columns, types: Types) -> dict[str, pa.Array]:
        """The number, from its parts and the others among the `columns`. The `types` are theirs already."""
        column, kinds = columns[self.part("value")], values.to_numbers(columns[self.part("kind")])
        for kind, other in enumerate(self.others, 1):
            numbers = values.to_numbers(columns[other])
            is_in_range = (numbers >= self.extent.low) & (numbers <= self.extent.high)
            column = pc.if_else((kinds == kind) & is_in_range & ~is_null(column), columns[other], column)
        return {self.column: column}

    def solve(self, columns: Columns, name: str, random: Randomness) -> pa.Array | None:
        """The other column with this `name`, in the rows of the `columns` that copy it. `random` is not used."""
        kinds = values.to_numbers(columns[self.part("kind")])
        return with_nulls(columns[self.column], kinds != 1 + self.others.index(name))

    def __str__(self) -> str:
        return f"{self.column} is often the same as {' or '.join(self.others)}"
