"""Joining a child to its parent, whatever their columns are called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from sparkdl.spark.arrow import by_position, to_arrow
from sparkdl.spark.columns import column
from sparkdl.spark.row_keys import content_hash, opaque
from sparkdl.tabular.relations.columns import Columns, of_table

_SHARES = 2**40
_HASH = "[hash]"


def as_key(frame: DataFrame, name: str, key_type: DataType) -> Column:
    """The column `name` of a `frame` in the `key_type` of its parent, and null where it does not fit that."""
    if frame.schema[name].dataType == key_type:
        return column(name)
    quoted = name.replace("`", "``")
    return F.expr(f"try_cast(`{quoted}` AS {key_type.simpleString()})")


def names_parent(names: Sequence[str]) -> Column:
    """True in the rows in which none of the columns with these `names` is null."""
    return ~F.array_contains(F.array(*(column(name).isNull() for name in names)), True)


def with_looked_up(
    frame: DataFrame, names: Sequence[str], other: DataFrame, key: Sequence[str], wanted: Mapping[str, Column]
) -> DataFrame:
    """Add to each row some values of the one row that it refers to, or nulls.

    Args:
        frame: The rows.
        names: Their columns that refer.
        other: The table in which to look.
        key: Its key.
        wanted: The new columns by name, as expressions over `other`.
    """
    aliases = [f"joined_key_{number}_" for number in range(len(key))]
    looked_up = other.select(
        *(column(name).alias(alias) for name, alias in zip(key, aliases)),
        *(values.alias(name) for name, values in wanted.items()),
    )
    own_keys = {alias: as_key(frame, own, other.schema[name].dataType) for alias, own, name in zip(aliases, names, key)}
    return frame.withColumns(own_keys).join(looked_up, aliases, "left").drop(*aliases)


def hash_of(names: Sequence[str], seed: int = 0) -> Column:
    """A long that is equal in rows that agree in the columns with these `names`, and else random by the `seed`."""
    return content_hash(names, seed)


def is_among(hashed: Column, share: float) -> Column:
    """True for this `share` of the values of a `hashed` column."""
    return opaque(F.pmod(hashed, F.lit(_SHARES))) < share * _SHARES


def selected(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """The columns of a `frame` that have these `names`, each once."""
    return frame.select(*map(column, dict.fromkeys(names)))


def collected(frame: DataFrame, limit: int) -> Columns:
    """At most `limit` rows of a `frame`, chosen and ordered by their content, and so alike for any partitions."""
    ordered = frame.withColumn(_HASH, hash_of(frame.columns)).orderBy(column(_HASH)).limit(limit)
    table = to_arrow(by_position(selected(ordered, frame.columns)))
    return of_table(table.rename_columns(frame.columns))
