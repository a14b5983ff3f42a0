"""All derivations and constraints of one table."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkdl.spec import Spec
from sparkdl.tabular.parts.base import ColumnRule, Columns, Constraint, Derivation, Types
from sparkdl.tabular.parts.constraints import NullWhen


@dataclass(frozen=True)
class Layout(Spec):
    """How a table's columns become parts, and back. With neither list, each column is learnt whole.

    Args:
        derivations: In the order in which they are split. A later one may read or split the parts of an earlier one.
        constraints: What is repaired afterwards.
    """

    prefix = "table."
    derivations: tuple[Derivation, ...] = ()
    constraints: tuple[Constraint, ...] = ()

    @property
    def rules(self) -> tuple[ColumnRule, ...]:
        """The derivations, and then the constraints."""
        return *self.derivations, *self.constraints

    @functools.cached_property
    def derivation_of(self) -> dict[str, Derivation]:
        """The derivation of each column that has one."""
        return {name: derivation for derivation in self.derivations for name in derivation.outputs}

    def split(self, columns: Columns) -> dict[str, pa.Array]:
        """Some real `columns` and all of their parts. A derivation that lacks one of its columns is skipped."""
        everything = dict(columns)
        for derivation in self.derivations:
            if all(name in everything for name in (*derivation.outputs, *derivation.inputs)):
                everything |= derivation.split(everything)
        return everything

    def types(self, table_types: Types) -> dict[str, pa.DataType]:
        """The `table_types`, and the types of all parts."""
        types = dict(table_types)
        for derivation in self.derivations:
            types |= derivation.part_types(types)
        return types

    @functools.cached_property
    def owners(self) -> dict[str, Derivation]:
        """The derivation that makes each part."""
        return {name: derivation for derivation in self.derivations for name in derivation.part_names}

    def parts_of(self, name: str) -> list[str]:
        """The parts that are learnt in place of the column with this `name`, or else the column itself."""
        if name not in self.derivation_of:
            return [name]
        return [each for part in self.derivation_of[name].part_names for each in self.parts_of(part)]

    def sources(self, name: str) -> list[str]:
        """The table's columns that it takes to split off the part with this `name`. For a column, that is itself."""
        if name not in self.owners:
            return [name]
        return [source for each in self.owners[name].sources_of(name) for source in self.sources(each)]

    def table_columns(self, rule: ColumnRule) -> tuple[str, ...]:
        """The table's columns that a `rule` is about."""
        decided = rule.outputs if isinstance(rule, Derivation) else (rule.column,)
        return tuple(dict.fromkeys(source for name in (*decided, *rule.inputs) for source in self.sources(name)))

    def never_null(self, filled: Iterable[str] = ()) -> set[str]:
        """The columns and parts that must be drawn with a value, since something else says where they are null.

        Args:
            filled: Columns that are to have a value in every row.
        """
        names = {each.column for each in self.constraints if isinstance(each, NullWhen) and each.is_exclusive}
        names.update(filled)
        for derivation in self.derivations:
            parts = derivation.part_names
            names.update(parts if names.intersection(derivation.outputs) else parts[1:])
        return names


@dataclass(frozen=True)
class CheckedRule:
    """One rule of a layout, as something that can be checked on a table's own columns.

    Args:
        rule: The rule.
        layout: Its layout.
        names: The table's columns that it is about.
    """

    rule: ColumnRule
    layout: Layout
    names: tuple[str, ...]

    def holds(self, columns: Columns) -> np.ndarray:
        """Whether each row meets the rule, given the table's `columns` by name."""
        return self.rule.holds(self.layout.split({name: columns[name] for name in self.names}))

    def __str__(self) -> str:
        return str(self.rule)
