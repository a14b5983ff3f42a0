"""The two passes over a table of text, as Spark jobs. CSV and JSON each say how their batches become rows."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkdl.cli.reading.text.conversion import ColumnType, convert_batch
from sparkdl.spark.tasks import map_batches

Batches = Iterable[pa.RecordBatch]
Result = TypeVar("Result")


def summarize_partitions(frame: DataFrame, summarize: Callable[[Batches], Result]) -> list[Result]:
    """Run a function on each partition's batches, in one Spark job.

    Args:
        frame: The rows.
        summarize: Runs on the executors, and returns something small.

    Returns:
        Its results, in the order of the partitions.
    """
    rows = map_batches(frame, functools.partial(_send_result, summarize), "result binary").collect()
    return [pickle.loads(row.result) for row in rows]  # they come by Spark's own channel, as those of an RDD do


def typed_frame(
    frame: DataFrame,
    to_rows: Callable[[Batches], Batches],
    fields: Sequence[T.StructField],
    column_types: Mapping[str, ColumnType],
    left_out: Sequence[str] = (),
) -> DataFrame:
    """Return a lazy frame whose columns of text are parsed.

    Args:
        frame: What Spark's reader gives.
        to_rows: Runs on the executors, and turns that frame's batches into batches that start with `fields`.
        fields: The table's columns.
        column_types: The type of each column of text, by its name. Other columns pass through unchanged.
        left_out: The names of columns to drop.
    """
    by_position: dict[int, ColumnType | None] = {}
    schema = T.StructType()
    for position, field in enumerate(fields):
        if field.name not in left_out:
            column_type = column_types.get(field.name)
            by_position[position] = column_type
            schema.add(column_type.spark_field(field.name) if column_type else field)
    return map_batches(frame, functools.partial(_convert, to_rows, by_position), schema)


def _send_result(summarize: Callable[[Batches], object], batches: Batches) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch([pa.array([pickle.dumps(summarize(batches))])], ["result"])


def _convert(
    to_rows: Callable[[Batches], Batches], column_types: Mapping[int, ColumnType | None], batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in to_rows(batches):
        yield convert_batch(column_types, batch)
