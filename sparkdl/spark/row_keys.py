"""Random keys for a frame's rows, which follow from their content and so do not depend on its partitions."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sparkdl.spark.columns import quoted


def content_hash(names: Sequence[str], seed: int) -> Column:
    """A long that rows share if they agree in the columns of these `names`, and else random, as the `seed` decides."""
    values = list(map(quoted, names))  # As SQL it is one call to the JVM, in place of two for each column.
    null_places = [f"{value} IS NULL" for value in values]  # Spark's hash skips nulls
    return F.expr(f"xxhash64({', '.join([f'{seed % 2**63}L', *values, *null_places])})")


def copy_number(content: Column) -> Column:
    """Numbers the rows that share a `content` hash, from 1. It takes a shuffle."""
    return F.row_number().over(Window.partitionBy(content).orderBy(content))


def row_key(frame: DataFrame, seed: int) -> Column:
    """A random long for each row of a `frame`, as the `seed` decides. Even equal rows get different ones."""
    hashable = [name for name, kind in frame.dtypes if "map<" not in kind and "variant" not in kind]
    content = content_hash(hashable, seed)
    return F.xxhash64(content, copy_number(content))


def opaque(number: Column) -> Column:
    """The same `number`, from which Spark's optimizer infers nothing. Use it to filter on a hash of many columns.

    Spark restates a filter for each way to name its columns, so the work doubles with each column that is renamed.
    It leaves alone a filter that it does not know to be deterministic.
    """
    return number + 0 * F.spark_partition_id()
