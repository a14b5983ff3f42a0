"""What makes the own columns of a table's rows: a trained network or, for a table too small to learn, placeholders."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.data import values
from sparkdl.spec import Spec
from sparkdl.tabular.fitted import FittedTable
from sparkdl.tabular.planning.keys import SerialKey
from sparkdl.tabular.privacy.detection import ColumnSample, IdentifierKind, detect_identifier
from sparkdl.tabular.privacy.made_up import ByRow, MadeUpColumn, MadeUpValues
from sparkdl.tabular.privacy.pseudonyms import default_format
from sparkdl.tabular.privacy.repetition import Repetition
from sparkdl.tabular.relations.columns import Columns, count, of_table
from sparkdl.tabular.relations.times import is_time

_PLACEHOLDER_DAY = (dt.date(2000, 1, 1) - dt.date(1970, 1, 1)).days
_YES_AND_NO = (("t", "f"), ("y", "n"), ("yes", "no"), ("true", "false"))


class RowMaker(Protocol):
    """Makes the own columns of a table.

    Attributes:
        learnt_names: The columns that `draw` gives.
        serial_keys: The columns that count up.
        made_up: The makers of the made-up columns.
        repetition: How many rows each subject gets, if the subjects are in this table.
    """

    learnt_names: Sequence[str]
    serial_keys: Sequence[SerialKey]
    made_up: Sequence[MadeUpValues]
    repetition: Repetition

    def draw(self, context: Columns, rows: int, random: np.random.Generator) -> Columns:
        """So many `rows`, drawn with `random`, for the `context` of each."""

    def keeps_rules(self, rows: Columns, changed: Collection[str]) -> np.ndarray:
        """Which `rows`, with their context, still keep the table's rules once these columns have been `changed`."""


class LearntRows:
    """The `RowMaker` of a trained `table`."""

    def __init__(self, table: FittedTable) -> None:
        self._table = table
        self._rules = [*table.plan.checked_orderings, *table.plan.found_rules]
        self.learnt_names: Sequence[str] = table.plan.learnt_names
        self.serial_keys: Sequence[SerialKey] = table.plan.serial_keys
        self.made_up: Sequence[MadeUpValues] = table.made_up
        self.repetition = table.plan.policy.subjects.repetition

    def draw(self, context: Columns, rows: int, random: np.random.Generator) -> Columns:
        """So many `rows`, drawn with `random`, for the `context` of each."""
        if not rows:
            return {name: pa.array([], self._table.schema.field(name).type) for name in self.learnt_names}
        keys = random.integers(2**64, size=rows, dtype=np.uint64)
        return of_table(self._table.rows_for(pa.record_batch(context), keys, 0))

    def keeps_rules(self, rows: Columns, changed: Collection[str]) -> np.ndarray:
        """Which `rows`, with their context, still keep the table's rules once these columns have been `changed`."""
        keeps = np.ones(count(rows), bool)
        for rule in self._rules:
            if set(rule.names) & set(changed) and set(rule.names) <= rows.keys():
                keeps &= rule.holds(rows)
        return keeps


@dataclass(frozen=True)
class Placeholders(Spec):
    """The columns of a table with too few subjects to learn from. Nothing of its values is kept but their form.

    Args:
        made_up: The columns of text.
        serial_keys: The new key, if it is a number.
        constant: The columns that are 0, false or 1 January 2000.
        counting: Those that count up from there, since they are in the key.
        null: Those that are always null.
        flags: The columns of text that say yes or no, each with its word for no.
    """

    prefix = "database."
    made_up: tuple[MadeUpColumn, ...] = ()
    serial_keys: tuple[SerialKey, ...] = ()
    constant: tuple[str, ...] = ()
    counting: tuple[str, ...] = ()
    null: tuple[str, ...] = ()
    flags: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(sample: Columns, key: Collection[str], new_key: str | None, roles: Mapping[str, str]) -> Placeholders:
        """Plan for the columns of a `sample`, given the table's `key`, its `new_key` and the user's `roles`."""
        null = [name for name, array in sample.items() if array.null_count == len(array)]
        texts = [name for name, array in sample.items() if pa.types.is_string(array.type) and name not in null]
        others = [name for name in sample if name not in (*null, *texts)]
        flags = {name: word for name in texts if name not in key and (word := _word_for_no(sample[name]))}
        texts = [name for name in texts if name not in flags]
        return Placeholders(
            made_up=tuple(_made_up(name, sample[name], name in key, roles.get(name)) for name in texts),
            serial_keys=tuple(SerialKey(name) for name in others if name == new_key),
            constant=tuple(name for name in others if name not in key),
            counting=tuple(name for name in others if name in key and name != new_key),
            null=tuple(null),
            flags=tuple(flags.items()),
        )


class PlaceholderRows:
    """The `RowMaker` of some `placeholders`, whose types are in a `schema`, for a model with this `fit_seed`."""

    def __init__(self, placeholders: Placeholders, schema: pa.Schema, fit_seed: int) -> None:
        self._placeholders, self._schema = placeholders, schema
        plain = [*placeholders.constant, *placeholders.counting, *placeholders.null]
        self.learnt_names: Sequence[str] = [*plain, *dict(placeholders.flags)]
        self.serial_keys: Sequence[SerialKey] = placeholders.serial_keys
        self.made_up: Sequence[MadeUpValues] = [
            MadeUpValues(column, schema.field(column.name).type, fit_seed) for column in placeholders.made_up
        ]
        self.repetition = Repetition()

    def draw(self, context: Columns, rows: int, random: np.random.Generator) -> Columns:
        """So many `rows`, whatever the `context` and `random` are."""
        columns = {name: pa.nulls(rows, self._schema.field(name).type) for name in self._placeholders.null}
        for names, step in ((self._placeholders.constant, 0), (self._placeholders.counting, 1)):
            columns |= {name: _placeholder(step * np.arange(rows), self._schema.field(name).type) for name in names}
        return columns | {name: pa.repeat(word, rows) for name, word in self._placeholders.flags}

    def keeps_rules(self, rows: Columns, changed: Collection[str]) -> np.ndarray:
        """True for all `rows`, whatever has `changed`: placeholders have no rules."""
        return np.ones(count(rows), bool)


def _word_for_no(texts: pa.Array) -> str | None:
    """How some texts spell no, if each says yes or no, as PostgreSQL's t and f do. An f alone may stand for female."""
    words = set(texts.drop_null().to_pylist())
    for yes, no in _YES_AND_NO:
        for in_case in (str.lower, str.upper, str.title):
            if words <= {in_case(yes), in_case(no)} and words != {in_case("f")}:
                return in_case(no)
    return None


def _placeholder(numbers: np.ndarray, arrow_type: pa.DataType) -> pa.Array:
    if pa.types.is_boolean(arrow_type):
        return pa.array(numbers % 2 == 1)
    if is_time(arrow_type):
        return pa.array((_PLACEHOLDER_DAY + numbers).astype(np.int32)).cast(pa.date32()).cast(arrow_type)
    return values.from_numbers(numbers.astype(np.float64), arrow_type, None)


def _made_up(name: str, sample: pa.Array, is_in_key: bool, role: str | None) -> MadeUpColumn:
    if role in list(IdentifierKind):
        kind = IdentifierKind(role)
    elif is_in_key:
        kind = IdentifierKind.CODE
    else:
        finding = detect_identifier(ColumnSample.of(name, sample))
        kind = finding.kind if finding else IdentifierKind.LAST_NAME  # a single invented word
    length = max(1, pc.max(pc.utf8_length(sample)).as_py())
    return MadeUpColumn(name, kind, default_format(kind, sample.type, length), ByRow())
