"""The one way in which our functions become Spark tasks."""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import AtomicType, BinaryType, StructType

from sparkdl.spark.arrow import make_room_for_intervals
from sparkdl.spark.sessions import is_connect

# Spark's own limit is 64 MB, and each such batch lands on fresh pages, in the JVM and again in Python.
BATCH_LIMIT = "spark.sql.execution.arrow.maxBytesPerBatch", "4m"
_NO_BATCH_LIMIT = str(2**31 - 1)  # with just this value, Spark does not measure the batch after each row
_MAX_NARROW_COLUMNS = 50  # Spark's 10,000 rows of so many numbers are within the limit anyway


def map_batches(
    frame: DataFrame,
    function: Callable[[Iterable[pa.RecordBatch]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    barrier: bool = False,
    cpus: int | None = None,
) -> DataFrame:
    """A lazy frame of what a function makes of each partition, as Arrow batches.

    Args:
        frame: The input.
        function: Takes a partition's batches, and gives new ones.
        schema: Of the new batches.
        barrier: Whether all tasks must run at the same time.
        cpus: The cores of each task, in place of `spark.task.cpus`. See `executors.supports_task_cpus`.
    """
    make_room_for_intervals(frame)
    task = functools.partial(run_task, function)
    if cpus is None:
        return frame.mapInArrow(task, schema, barrier)
    profile = ResourceProfileBuilder().require(TaskResourceRequests().cpus(cpus)).build
    return frame.mapInArrow(task, schema, barrier, profile)


def join_batches(batches: Iterable[pa.RecordBatch], least_bytes: int = 16 << 20) -> Iterator[pa.RecordBatch]:
    """Join batches into larger ones.

    Each batch has a cost for each column, and a value that recurs within a batch is looked at only once.

    Args:
        batches: Batches with one schema.
        least_bytes: The size from which a batch is large enough.
    """
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        waiting.append(batch)
        size += batch.nbytes
        if size >= least_bytes:
            yield pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)


@contextlib.contextmanager
def small_batches(spark: SparkSession, schema: StructType | None = None) -> Iterator[None]:
    """Limit the size of Arrow batches in this thread's jobs, unless the session has a limit of its own.

    Spark 3.5 has no such setting, and ignores it. Over Spark Connect a thread has no settings of its own.

    Args:
        spark: The session.
        schema: That of the rows, if it is known. Narrow rows get no limit, since to check it takes as long as to
            convert them.
    """
    if is_connect(spark):
        yield
        return
    setting, limit = BATCH_LIMIT
    spark.sparkContext.setLocalProperty(setting, _NO_BATCH_LIMIT if schema and _is_narrow(schema) else limit)
    try:
        yield
    finally:
        spark.sparkContext.setLocalProperty(setting, None)  # type: ignore[arg-type]


def _is_narrow(schema: StructType) -> bool:
    types = [field.dataType for field in schema]
    are_single_values = all(isinstance(each, AtomicType) and not isinstance(each, BinaryType) for each in types)
    return are_single_values and len(types) <= _MAX_NARROW_COLUMNS


def run_task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function inside a Spark task, in a way that keeps the end of the task quick.

    Args:
        function: The function.
        *arguments: What to give to it.
    """
    _freeze_imported_objects(len(sys.modules) // 100)
    return function(*arguments)


@functools.cache
def _freeze_imported_objects(hundreds_of_modules: int) -> None:
    """Hide what exists now from the garbage collector. It is done again whenever many more modules have been imported.

    Spark collects garbage after each task, and going through Numba's and pandas' objects takes 90 ms each time.
    """
    gc.freeze()
