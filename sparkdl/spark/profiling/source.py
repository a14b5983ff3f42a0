"""The passes over a DataFrame that a column plan is made from. Each collects a bounded result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkdl.data.profiles import ColumnProfile, ProfileRequest
from sparkdl.spark.arrow import arrow_schema, by_position, to_arrow
from sparkdl.spark.profiling.holdout import SUBJECT, TableSplit, random_rows, subject_key
from sparkdl.spark.profiling.profiles import Prepare, profile_columns
from sparkdl.spark.tasks import map_batches
from sparkdl.tabular.privacy.policy import SubjectKey, Subjects
from sparkdl.tabular.privacy.pseudonyms import PseudonymFormat
from sparkdl.tabular.privacy.repetition import SizeHistogram, nth_largest

_MIN_TESTED_VALUES, _MAX_TESTED_VALUES, _TESTED_ROWS_EACH = 50, 300, 10  # of each key column
_MAX_TESTS = 600_000  # each of a key's value and another column, and each a row that Spark aggregates
_MIN_REPEATED_VALUES = 2


class SparkTableSource:
    """The `TableSource` of a DataFrame.

    Args:
        frame: The table, with any dropped columns that may say whose the rows are.
        seed: Decides which rows of a subject with too many are kept.
        hashed: The columns that are not dropped.

    Attributes:
        schema: The table's schema.
        rows: Its rows, which are counted at once.
    """

    def __init__(self, frame: DataFrame, seed: int, hashed: Sequence[str]) -> None:
        self.schema = arrow_schema(frame.schema)
        self.rows = frame.count()
        self._frame = frame
        self._numbered = by_position(frame)
        self._seed = seed
        self._hashed = hashed

    def split(self, subjects: Subjects) -> TableSplit:
        """The rows to train on and to hold out, given the table's `subjects`."""
        return TableSplit(self._frame, subjects, self._seed, self._hashed)

    def profile(
        self,
        requests: Sequence[ProfileRequest],
        min_subjects: int,
        subjects: Subjects | None = None,
        prepare: Prepare | None = None,
    ) -> list[ColumnProfile]:
        """A profile for each of the `requests`, which releases what `min_subjects` of the `subjects` share.

        Each batch first goes through `prepare`.
        """
        if subjects is None or not subjects.have_several_rows:
            return profile_columns(self._numbered, requests, self.rows, min_subjects, prepare)
        kept = self.split(subjects).frame.select(*self._numbered.columns, SUBJECT)
        kept = kept.repartition(SUBJECT).sortWithinPartitions(SUBJECT)  # Ranking has done both, so Spark skips them.
        return profile_columns(kept, requests, subjects.kept_rows, min_subjects, prepare, len(self.schema))

    def sample(self, names: Sequence[str], rows: int) -> pa.Table:
        """The columns with these `names`, in at most so many `rows`, in a random order that the rows alone decide."""
        positions = [self._numbered.columns[self.schema.get_field_index(name)] for name in names]
        return random_rows(self._numbered.select(*positions), rows, self.rows).rename_columns(list(names))

    def count(self, counter: Callable[[pa.RecordBatch], Sequence[int]], size: int) -> list[int]:
        """The sums, over all batches, of the `size` numbers that a `counter` gives for each."""
        by_partition = map_batches(self._numbered, functools.partial(_add_up, counter, size), "counts array<long>")
        return np.sum([[0] * size, *(row.counts for row in by_partition.collect())], 0).tolist()

    def constant_shares(self, keys: Mapping[str, ColumnProfile]) -> dict[tuple[str, str], float]:
        """How often each column is constant within a value of each of the `keys`, from one pass over a sample."""
        names, columns = self.schema.names, self._numbered.columns
        hashes = F.expr(f"array({', '.join(f'if({each} IS NULL, NULL, xxhash64({each}))' for each in columns)})")
        tested_values = int(np.clip(_MAX_TESTS // (len(keys) * len(columns)), _MIN_TESTED_VALUES, _MAX_TESTED_VALUES))
        tested = []
        for name, profile in keys.items():
            position = names.index(name)
            value = F.col("hashes")[position]
            median_rows = nth_largest(profile.repeats, profile.distinct // 2)
            is_tested = F.pmod(value, F.lit(profile.distinct)) < tested_values
            is_tested &= F.pmod(F.col("row_hash"), F.lit(median_rows)) < _TESTED_ROWS_EACH
            tested.append(F.when(is_tested, F.struct(F.lit(position).alias("key"), value.alias("value"))))

        rows = self._numbered.select(hashes.alias("hashes"), F.xxhash64(*columns).alias("row_hash"))
        by_key = rows.select("hashes", F.explode(F.array(*tested)).alias("tested")).where("tested IS NOT NULL")
        by_column = by_key.select("tested.*", F.posexplode("hashes").alias("other", "hash")).where("hash IS NOT NULL")
        by_value = by_column.groupBy("key", "value", "other").agg(
            F.count("*").alias("rows"), (F.min("hash") == F.max("hash")).cast("int").alias("is_constant")
        )
        shares = by_value.where("rows > 1").groupBy("key", "other").agg(F.avg("is_constant"), F.count("*"))
        return {
            (names[key], names[other]): share
            for key, other, share, repeated in shares.collect()
            if repeated >= _MIN_REPEATED_VALUES
        }

    def subject_sizes(self, key: SubjectKey) -> SizeHistogram:
        """How many subjects have each number of rows, when this `key` tells them apart."""
        sizes = self._numbered.groupBy(subject_key(self._frame, key, self._hashed)).agg(F.count("*").alias("size"))
        return sorted((size, subjects) for size, subjects in sizes.groupBy("size").count().collect())

    def occupied_blocks(self, formats: Mapping[str, PseudonymFormat]) -> dict[str, np.ndarray]:
        """For each column of the `formats`, the blocks of codes that hold a real value."""
        columns = [self._numbered.columns[self.schema.names.index(name)] for name in formats]
        find = functools.partial(_find_blocks, list(formats.values()))
        found = to_arrow(map_batches(self._numbered.select(*columns), find, "column int, block long").distinct())
        blocks = (found["block"].filter(pc.equal(found["column"], position)) for position in range(len(formats)))
        return {name: np.sort(own.to_numpy()) for name, own in zip(formats, blocks)}


def _add_up(
    counter: Callable[[pa.RecordBatch], Sequence[int]], size: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    totals = sum((np.array(counter(batch)) for batch in batches), np.zeros(size, np.int64))
    yield pa.record_batch({"counts": [totals.tolist()]})


def _find_blocks(formats: Sequence[PseudonymFormat], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for position, pseudonym_format in enumerate(formats):
            blocks = pseudonym_format.occupied_blocks(batch[position])
            yield pa.record_batch({"column": np.full(len(blocks), position, np.int32), "block": blocks})
