"""Profiling on Spark, in the same few jobs whatever the table's width. Counts are exact, whatever the partitions."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkdl.data import values
from sparkdl.data.profiles import ColumnProfile, ProfileRequest, ValueCounts, profile_column
from sparkdl.spark.sessions import parallelism
from sparkdl.spark.tasks import join_batches, map_batches
from sparkdl.tabular.relations.histories.real_rows import whole_histories

_VALUE = ("request", "number", "text")
_COUNT_SCHEMA = "request int, number double, text string, rows long"
_COUNTED_BYTES = 8 << 20  # of rows at once: the more there are, the fewer lines their common values take

Prepare: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]


def profile_columns(
    frame: DataFrame,
    requests: Sequence[ProfileRequest],
    rows: int,
    min_subjects: int,
    prepare: Prepare | None = None,
    sorted_by: int | None = None,
) -> list[ColumnProfile]:
    """Profile columns: executors count each distinct value, Spark sorts those, and executors summarise each column.

    Args:
        frame: The table, with its columns named by position.
        requests: What to profile. Either all of them count subjects, or none does.
        rows: How many rows the table has.
        min_subjects: How many subjects must share a value for it to be listed.
        prepare: Adds columns to each batch, after the frame's own.
        sorted_by: The position of a column of subjects, each of whose rows lie together in one partition.
    """
    totals = _value_totals(frame, requests, prepare, sorted_by)
    tasks = min(len(requests), parallelism(frame.sparkSession))
    ordered = totals.repartition(tasks, "request").sortWithinPartitions(*_VALUE)
    summarize = functools.partial(_summarize, requests, rows, min_subjects)
    found = {
        row.request: row.profile for row in map_batches(ordered, summarize, "request int, profile string").collect()
    }
    return [ColumnProfile.from_json(found[n]) if n in found else ColumnProfile() for n in range(len(requests))]


def _value_totals(
    frame: DataFrame, requests: Sequence[ProfileRequest], prepare: Prepare | None, sorted_by: int | None
) -> DataFrame:
    """The rows of each request's distinct values and, if subjects count, how many have each and the first of them."""
    subject_positions = {request.subject_position for request in requests}
    count = functools.partial(_count_values, requests, prepare)
    if subject_positions == {None}:
        counts, of_subjects = map_batches(frame, count, _COUNT_SCHEMA), []
    elif subject_positions == {sorted_by}:  # No subject is in two batches, so their numbers add up.
        count = functools.partial(count, sorted_by=sorted_by)
        counts = map_batches(frame, count, f"{_COUNT_SCHEMA}, subject long, subjects long")
        of_subjects = [F.sum("subjects").alias("subjects"), F.min("subject").alias("first_subject")]
    else:
        counts = map_batches(frame, count, f"{_COUNT_SCHEMA}, subject long")
        of_subjects = [F.count_distinct("subject").alias("subjects"), F.min("subject").alias("first_subject")]
    return counts.groupBy(*_VALUE).agg(F.sum("rows").alias("rows"), *of_subjects)


def _count_values(
    requests: Sequence[ProfileRequest],
    prepare: Prepare | None,
    batches: Iterable[pa.RecordBatch],
    sorted_by: int | None = None,
) -> Iterator[pa.RecordBatch]:
    batches = join_batches(batches, _COUNTED_BYTES)
    if sorted_by is not None:
        batches = whole_histories(batches, sorted_by, sys.maxsize)
    for batch in map(prepare, batches) if prepare else batches:
        positions = {request.subject_position for request in requests} - {None}
        subjects = {position: values.hash_values(batch[position]).view(np.int64) for position in positions}
        parts = [
            _count_column(number, request, batch, subjects.get(request.subject_position), sorted_by is not None)
            for number, request in enumerate(requests)
            if not request.level
        ]
        yield from pa.concat_tables(parts).combine_chunks().to_batches()


def _count_column(
    number: int, request: ProfileRequest, batch: pa.RecordBatch, subjects: np.ndarray | None, counts_subjects: bool
) -> pa.Table:
    """The rows of each distinct finite value in a batch, or of each pair of a value and a subject.

    If it `counts_subjects`, a value has one line, with its first subject and their number. A request for level 0
    counts the rows of every level, each under the number of its own request.
    """
    if request.quantity_type is None:
        column = values.join_columns([batch[position] for position in request.positions])
    else:
        column = batch[request.positions[0]]
        if pa.types.is_floating(column.type):
            column = pc.add(column, pa.scalar(0, column.type))  # This turns -0.0 into 0.0.
    keys = {} if subjects is None else {"subject": subjects}
    if request.level_position is not None:
        keys["level"] = batch[request.level_position]
    if keys:
        pairs = pa.table({"value": column} | keys).drop_null()
        grouped = pairs.group_by(pairs.column_names, use_threads=False).aggregate([([], "count_all")])
        names = {"rows": "count_all"} if subjects is None else {"rows": "count_all", "subject": "subject"}
        if counts_subjects:
            by_value = grouped.group_by([name for name in pairs.column_names if name != "subject"], use_threads=False)
            grouped = by_value.aggregate([("count_all", "sum"), ("subject", "min"), ("subject", "count")])
            names = {"rows": "count_all_sum", "subject": "subject_min", "subjects": "subject_count"}
        distinct, counted = grouped["value"].combine_chunks(), {name: grouped[own] for name, own in names.items()}
    else:
        distinct, rows = column.drop_null().value_counts().flatten()
        counted = {"rows": rows}
    request_numbers = np.full(len(distinct), number, np.int32)
    if "level" in keys:
        request_numbers += grouped["level"].to_numpy().astype(np.int32)
    numbers = np.zeros(len(distinct)) if request.quantity_type is None else values.to_numbers(distinct)
    value = {"request": request_numbers, "number": numbers, "text": values.to_text(distinct)}
    return pa.table(value | counted).filter(np.isfinite(numbers))


def _summarize(
    requests: Sequence[ProfileRequest], rows: int, min_subjects: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for number, runs in itertools.groupby(_runs(batches), lambda run: run["request"][0].as_py()):
        profile = profile_column(map(_value_counts, runs), requests[number], rows, min_subjects)
        yield pa.record_batch({"request": pa.array([number], pa.int32()), "profile": [profile.to_json()]})


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cut batches where one request's values end and the next one's begin."""
    for batch in filter(len, batches):
        starts = np.flatnonzero(np.diff(batch["request"].to_numpy())) + 1
        for start, stop in itertools.pairwise([0, *starts.tolist(), len(batch)]):
            yield batch[start:stop]


def _value_counts(run: pa.RecordBatch) -> ValueCounts:
    texts, numbers, rows = run["text"], run["number"].to_numpy(), run["rows"].to_numpy()
    if "subjects" not in run.schema.names:
        return ValueCounts(texts, numbers, rows, subjects=rows)
    return ValueCounts(texts, numbers, rows, run["subjects"].to_numpy(), run["first_subject"].to_numpy())
