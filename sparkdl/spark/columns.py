"""The user's columns: found by name, checked by type, and turned into what Arrow carries fastest."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TypeAlias

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkdl.data.columns import NumberColumn
from sparkdl.errors import DataError, require, unknown

Names: TypeAlias = str | Sequence[str]

_LABEL_TYPES = T.IntegralType, T.FloatType, T.DoubleType, T.StringType, T.BooleanType
_NUMBER_TYPES = T.NumericType, T.BooleanType, T.DayTimeIntervalType
_DOUBLE_DIGITS, _LONG_DIGITS = 15, 18  # the decimal digits that each always holds exactly
_SPARSE, _DENSE = 0, 1  # in the `type` field of a stored vector
_MAX_NAMES_SHOWN = 6


class RowType(enum.StrEnum):
    """The Spark type in which a row of numbers is given back."""

    VECTOR = "vector"
    BINARY = "binary"
    DOUBLE = "double"
    FLOAT_ARRAY = "array<float>"
    DOUBLE_ARRAY = "array<double>"


def title(name: Names) -> str:
    """What a message calls one column, or several, given its `name` or theirs."""
    if isinstance(name, str):
        return name
    shown = name if len(name) <= _MAX_NAMES_SHOWN else [*name[: _MAX_NAMES_SHOWN - 1], "..."]
    return ", ".join(shown)


def as_list(name: Names | None) -> list[str]:
    """The columns that a setting names, whether its `name` is one, several or `None`."""
    return [name] if isinstance(name, str) else list(name or ())


def check_frame(frame: DataFrame) -> None:
    """Raise `DataError` unless `frame` is a Spark DataFrame."""
    if not hasattr(frame, "sparkSession"):  # in Spark 3.5, Connect's DataFrame is no subclass
        kind = f"{type(frame).__module__}.{type(frame).__name__}"
        raise DataError(f"the input must be a Spark DataFrame, as spark.createDataFrame makes; got a {kind}")


def has(frame: DataFrame, name: str) -> bool:
    """Whether a `frame` has a column of this `name`, letter case aside, as in Spark."""
    return name.lower() in map(str.lower, frame.columns)


def field(frame: DataFrame, name: str) -> T.StructField:
    """The column of a `frame` that has this `name` or, as in Spark, this name in another letter case."""
    check_frame(frame)
    exact = [each for each in frame.schema if each.name == name]
    matches = exact or [each for each in frame.schema if each.name.lower() == name.lower()]
    if not matches:
        raise DataError(unknown("column", name, frame.columns))
    if len(matches) > 1:
        raise DataError(f"several columns are named {name!r}; rename one")
    return matches[0]


def column(name: str) -> Column:
    """The column of this `name`, which may hold dots or backticks."""
    return F.col(quoted(name))


def quoted(name: str) -> str:
    """A column's `name` as Spark's SQL spells it."""
    return "`" + name.replace("`", "``") + "`"


def holds_many(frame: DataFrame, name: str) -> bool:
    """Whether the column of this `name` in a `frame` holds vectors or arrays."""
    return isinstance(field(frame, name).dataType, VectorUDT | T.ArrayType)


def numbers(frame: DataFrame, name: Names) -> Column:
    """Each row's numbers as one flat array, or as bytes. Whole numbers stay whole.

    Args:
        frame: The user's rows.
        name: A column of vectors, arrays, numbers or bytes; or several, which are joined.
    """
    if isinstance(name, str):
        return _numbers_of_one(frame, name)
    types = [field(frame, each).dataType for each in name]
    for each, column_type in zip(name, types):
        if isinstance(column_type, T.BinaryType):
            raise DataError(f"column {each!r} is binary, so it cannot be joined with others; name it alone")
    element = "long" if all(_is_whole(_element_type(column_type)) for column_type in types) else "double"
    if all(isinstance(column_type, _NUMBER_TYPES) for column_type in types):
        return F.array(*(_as_number(column(each), kind).cast(element) for each, kind in zip(name, types)))
    return F.concat(*(_numbers_of_one(frame, each).cast(f"array<{element}>") for each in name))


def number_column(
    frame: DataFrame, name: Names, key: str, width: int | None = None
) -> tuple[NumberColumn, dict[str, Column]]:
    """The input column that reads `numbers`, and its sources. Its errors name the one at fault among several columns.

    Args:
        frame: The user's rows.
        name: As for `numbers`.
        key: The task's name for the column.
        width: How many numbers a row must have, if that is known.
    """
    joined = () if isinstance(name, str) else tuple(name)
    reader = NumberColumn(key, title(name), width, joined=joined)
    sources = {key: numbers(frame, name)}
    if any(holds_many(frame, each) for each in joined):
        widths = [F.coalesce(F.size(_numbers_of_one(frame, each)), F.lit(-1)) for each in joined]
        sources[reader.widths_name] = F.array(*widths)
    return reader, sources


def label(frame: DataFrame, name: str) -> Column:
    """The column of this `name` in a `frame`, as class labels: numbers, strings or booleans."""
    column_type = field(frame, name).dataType
    if isinstance(column_type, T.DecimalType):
        needs_long = _is_whole(column_type) and column_type.precision > _DOUBLE_DIGITS
        return column(name).cast("long" if needs_long else "double")
    if not isinstance(column_type, _LABEL_TYPES):
        raise DataError(
            f"column {name!r} is {column_type.simpleString()}; labels are numbers, strings or booleans. Cast it to one"
        )
    return column(name)


def held_out_flag(frame: DataFrame, name: str) -> Column:
    """The column of this `name` in a `frame`, which must be boolean."""
    column_type = field(frame, name).dataType
    if not isinstance(column_type, T.BooleanType):
        raise DataError(
            f"column {name!r} is {column_type.simpleString()}; it must be boolean, and true in the rows to hold out"
        )
    return column(name)


def row_type(frame: DataFrame, name: Names) -> RowType:
    """The type in which to give back rows like those that the column, or columns, of this `name` has in a `frame`."""
    if not isinstance(name, str):
        return RowType.DOUBLE_ARRAY
    column_type = field(frame, name).dataType
    if isinstance(column_type, VectorUDT):
        return RowType.VECTOR
    if isinstance(column_type, T.BinaryType):
        return RowType.BINARY
    if isinstance(column_type, T.ArrayType):
        return RowType.DOUBLE_ARRAY if isinstance(column_type.elementType, T.DoubleType) else RowType.FLOAT_ARRAY
    return RowType.DOUBLE


def as_row_type(values: Column, wanted: RowType) -> Column:
    """An array column, `values`, in the `wanted` type."""
    if wanted == RowType.VECTOR:
        return F.when(values.isNotNull(), array_to_vector(values))
    return values[0].cast("double") if wanted == RowType.DOUBLE else values


def add(frame: DataFrame, *new: tuple[str, Column]) -> DataFrame:
    """A `frame` with some `new` columns, each a name and its values. One whose name is empty is left out."""
    named = [(name, values) for name, values in new if name]
    lower_names = [name.lower() for name, _ in named]
    for name, _ in named:
        require(lower_names.count(name.lower()) == 1, f"two output columns are named {name!r}; give one another name")
        if has(frame, name):
            raise DataError(f"the input already has a column {name!r}; drop it, or give the output another name")
    return _row_by_row(frame).select("*", *(values.alias(name) for name, values in named))


def _row_by_row(frame: DataFrame) -> DataFrame:
    """The same rows. If they hold vectors, they pass a filter that keeps all, and that Spark cannot see through.

    In Spark 4.3, a Python function that comes straight after a columnar scan, as of Parquet, gets whole batches, and
    fails if any column of those has a user-defined type. A filter gives single rows.
    """
    names = [each.name for each in frame.schema if '"type":"udt"' in each.dataType.json()]
    unambiguous = [name for name in names if [each.lower() for each in frame.columns].count(name.lower()) == 1]
    return frame.where(F.hash(column(unambiguous[0]).isNull()) != 0) if unambiguous else frame


def _numbers_of_one(frame: DataFrame, name: str) -> Column:
    column_type = field(frame, name).dataType
    values = column(name)
    if isinstance(column_type, T.BinaryType):
        return values
    if isinstance(column_type, VectorUDT):
        stored = F.unwrap_udt(values)
        dense = F.when(stored["type"] == _DENSE, stored["values"])  # these need no conversion
        return dense.when(stored["type"] == _SPARSE, vector_to_array(values))
    element = _element_type(column_type)
    if not isinstance(element, _NUMBER_TYPES):
        raise DataError(
            f"column {name!r} is {column_type.simpleString()}; it must be a vector, an array "
            "of numbers or a number. Encode it first, as StringIndexer and OneHotEncoder do, or leave it out"
        )
    if not isinstance(column_type, T.ArrayType):
        return F.when(values.isNotNull(), F.array(_as_number(values, element)))
    while isinstance(column_type.elementType, T.ArrayType):
        column_type = column_type.elementType
        values = F.flatten(values)
    if isinstance(element, T.IntegralType | T.FloatType | T.DoubleType):
        return values
    return F.transform(values, lambda value: _as_number(value, element))


def _as_number(values: Column, column_type: T.DataType) -> Column:
    """A type that NumPy has. A duration, or a time of day, becomes its seconds."""
    if isinstance(column_type, T.DayTimeIntervalType):
        return values.cast("interval second").cast("decimal(19, 6)").cast("double")
    if isinstance(column_type, T.DecimalType | T.BooleanType):
        return values.cast("long" if _is_whole(column_type) else "double")
    return values


def _element_type(column_type: T.DataType) -> T.DataType:
    while isinstance(column_type, T.ArrayType):
        column_type = column_type.elementType
    return column_type


def _is_whole(column_type: T.DataType) -> bool:
    """Whether a long holds every value of this type."""
    if isinstance(column_type, T.DecimalType):
        return column_type.scale == 0 and column_type.precision <= _LONG_DIGITS
    return isinstance(column_type, T.IntegralType | T.BooleanType)
