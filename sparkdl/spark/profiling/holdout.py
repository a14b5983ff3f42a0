"""Which rows of a table are learnt from and which are held out, whatever its partitions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType

from sparkdl.spark.arrow import by_position, to_arrow
from sparkdl.spark.row_keys import content_hash, copy_number, opaque
from sparkdl.tabular.planning.counting import IS_SAMPLED, SAMPLE_ROWS
from sparkdl.tabular.privacy.policy import SubjectKey, Subjects
from sparkdl.tabular.report.samples import RealRows, RealSamples

# The columns that a split adds. The table's own are named by position, and cannot clash with them.
SUBJECT = "subject"
_RANK = "rank"  # of a row among its subject's, from 1, in random order
_ROW_DRAW, _SUBJECT_DRAW = "row_draw", "subject_draw"  # uniform numbers in [0, 1)

_SHARE, _MAX_SHARE = 0.05, 0.2
_ENOUGH_HELD_OUT, _MAX_HELD_OUT = 500, 10_000
_MAX_HELD_OUT_ROWS = 50_000  # where subjects have several rows, unless that leaves too few subjects
_MIN_ROWS, _MIN_SUBJECTS = 200, 30  # a smaller table needs them all for training
_SAMPLE_SEED, _FIRST_CUT = 2**40, 20
_SAMPLED_SUBJECTS, _SAMPLED_ROWS_EACH = 1000, 10


def held_out_share(subjects: Subjects) -> float:
    """The share of these `subjects` to hold out: a twentieth, but more of a small table and less of a large one."""
    count = subjects.count
    if count < (_MIN_SUBJECTS if subjects.have_several_rows else _MIN_ROWS):
        return 0.0
    enough = min(_MAX_SHARE, _ENOUGH_HELD_OUT / count)
    share = min(_MAX_HELD_OUT / count, max(_SHARE, enough))
    return min(share, max(enough, _MAX_HELD_OUT_ROWS / subjects.kept_rows))


def with_held_out(frame: DataFrame, seed: int, share: float, name: str) -> DataFrame:
    """Add a boolean column that marks a random share of the rows.

    Args:
        frame: The rows.
        seed: Decides which.
        share: How many, from 0 to 1.
        name: The new column's name.
    """
    numbered = by_position(frame)
    drawn = _with_row_draws(numbered, numbered.columns, seed)
    return drawn.withColumn(_ROW_DRAW, F.col(_ROW_DRAW) < share).toDF(*frame.columns, name)


def random_rows(numbered: DataFrame, count: int, rows: int) -> pa.Table:
    """Collect about so many random rows, in random order, whatever the partitions.

    Args:
        numbered: The table, with its columns named by position.
        count: How many rows are wanted. If the table has no more, all are collected.
        rows: How many it has.
    """
    names = numbered.columns

    def draw(first_share: float) -> pa.Table:
        """Telling equal rows apart takes a shuffle, so all but a share are left out before it, by their content."""
        candidates = numbered
        if first_share < 1:
            candidates = numbered.where(opaque(_uniform(content_hash(names, _SAMPLE_SEED + 1))) < first_share)
        drawn = _with_row_draws(candidates, names, _SAMPLE_SEED)
        return to_arrow(drawn.where(F.col(_ROW_DRAW) < count / rows / first_share))

    if rows <= count:
        table = to_arrow(numbered.withColumn(_ROW_DRAW, content_hash(names, _SAMPLE_SEED)))
    else:
        table = draw(min(1, _FIRST_CUT * count / rows))
        if not 0.8 * count < len(table) < 1.25 * count:  # A few distinct rows make up much of the table.
            table = draw(1)
    table = table.sort_by(_ROW_DRAW).drop_columns(_ROW_DRAW)
    return table.take(np.random.default_rng(0).permutation(len(table)))


def subject_key(frame: DataFrame, key: SubjectKey, hashed: Sequence[str]) -> Column:
    """A long that is equal in the rows of one subject, over `by_position(frame)`.

    Args:
        frame: The table, under its own names.
        key: The columns that tell subjects apart. A row in which they and their fallbacks are null is its own subject.
        hashed: The columns that tell such rows apart.
    """
    positions = _positions(frame)

    def text_of(name: str) -> Column:
        text = F.col(positions[name]).cast("string")
        if not isinstance(frame.schema[name].dataType, IntegralType):  # Spark's first `lower` takes seconds.
            text = F.lower(F.trim(text))
        return F.when(text != "", text)

    parts = [text_of(name) for name in key.columns]
    hashes = [F.when(F.coalesce(*parts).isNotNull(), F.xxhash64(*parts))]
    hashes += [F.when(text_of(name).isNotNull(), F.xxhash64(text_of(name))) for name in key.fallbacks]
    return F.coalesce(*hashes, content_hash([positions[name] for name in hashed], 0))


class TableSplit:
    """A table's kept rows, divided by subject into those to train on and those to hold out.

    Args:
        frame: The table, with any dropped columns that the policy reads.
        subjects: Its subjects.
        seed: Decides which rows are kept, and which are held out.
        hashed: The columns that are not dropped, whose values decide with the seed what becomes of a row.

    Attributes:
        frame: The kept rows, with their columns named by position, and more columns after those.
        is_held_out: True in the rows that are not trained on.
    """

    def __init__(self, frame: DataFrame, subjects: Subjects, seed: int, hashed: Sequence[str]) -> None:
        self._subjects = subjects
        self._share = held_out_share(subjects)
        numbered = by_position(frame)
        self._positions = _positions(frame)
        hashed_positions = [self._positions[name] for name in hashed]
        if subjects.key is None or subjects.max_rows is None:
            self.frame = _with_row_draws(numbered, hashed_positions, seed)
            self.is_held_out = F.col(_ROW_DRAW) < self._share
            return
        random_order = Window.partitionBy(SUBJECT).orderBy(content_hash(hashed_positions, seed))
        ranked = numbered.withColumn(SUBJECT, subject_key(frame, subjects.key, hashed))
        ranked = ranked.withColumn(_RANK, F.row_number().over(random_order))
        draws = {_SUBJECT_DRAW: _uniform(_seed(seed), SUBJECT), _ROW_DRAW: _uniform(_seed(seed), SUBJECT, _RANK)}
        self.frame = ranked.where(F.col(_RANK) <= subjects.max_rows).withColumns(draws)
        self.is_held_out = F.col(_SUBJECT_DRAW) < self._share

    def sources(self) -> dict[str, Column]:
        """What a `TableInput` reads, over `frame`."""
        sources = {name: F.col(name) for name in self._positions.values()}
        if self._subjects.have_several_rows:
            rows_each = max(_SAMPLED_ROWS_EACH, SAMPLE_ROWS // self._subjects.count)
            is_sampled = self._is_among_subjects(self._share) & (F.col(_RANK) <= rows_each)
            sources |= {SUBJECT: F.col(SUBJECT), IS_SAMPLED: is_sampled}
        return sources

    def collect_samples(self, schema: pa.Schema, rows: int) -> RealSamples:
        """Collect samples for a report, in one pass.

        Args:
            schema: The columns to collect.
            rows: About how many training rows to draw, at most.
        """
        row_share = rows / self._subjects.kept_rows
        if not self._subjects.have_several_rows:
            table = self._collect(F.col(_ROW_DRAW) < self._share + row_share, schema).sort_by(_ROW_DRAW)
            held_out_rows = int(table[_ROW_DRAW].to_numpy().searchsorted(self._share))
            trained = self._real_rows(table.slice(held_out_rows), schema)
            held_out = self._real_rows(table.slice(0, held_out_rows), schema)
            return RealSamples(trained, held_out, trained, held_out)

        held_out_row_share = min(1, row_share / (self._share or 1) / 2)
        is_drawn = F.col(_ROW_DRAW) < F.when(self.is_held_out, held_out_row_share).otherwise(row_share)
        is_chosen = self._is_among_subjects(0) | self._is_among_subjects(self._share)
        flags = {"is_drawn": is_drawn, "is_chosen": is_chosen & (F.col(_RANK) <= _SAMPLED_ROWS_EACH)}
        table = self._collect(flags["is_drawn"] | flags["is_chosen"], schema, **flags)
        drawn = table.filter(table["is_drawn"]).sort_by(_ROW_DRAW)
        chosen = table.filter(table["is_chosen"]).sort_by([(_SUBJECT_DRAW, "ascending"), (_RANK, "ascending")])
        samples = []
        for sample in (drawn, chosen):
            is_held_out = pc.less(sample[_SUBJECT_DRAW], self._share)
            samples += [self._real_rows(sample.filter(mask), schema) for mask in (pc.invert(is_held_out), is_held_out)]
        return RealSamples(*samples)

    def _is_among_subjects(self, first_draw: float) -> Column:
        """True for about a thousand subjects: those whose draws come next after this one."""
        return F.col(_SUBJECT_DRAW).between(first_draw, first_draw + _SAMPLED_SUBJECTS / self._subjects.count)

    def _collect(self, condition: Column, schema: pa.Schema, **flags: Column) -> pa.Table:
        added = self.frame.columns[len(self._positions) :]
        own = [self._positions[name] for name in schema.names]
        named_flags = [flag.alias(name) for name, flag in flags.items()]
        return to_arrow(self.frame.where(condition).select(*own, *added).select("*", *named_flags))

    def _real_rows(self, table: pa.Table, schema: pa.Schema) -> RealRows:
        subjects: np.ndarray | None = table[SUBJECT].to_numpy() if self._subjects.have_several_rows else None
        own = table.select(range(len(schema))).rename_columns(schema.names)
        return RealRows(own.cast(schema), subjects)


def _positions(frame: DataFrame) -> dict[str, str]:
    return dict(zip(frame.columns, by_position(frame).columns))


def _seed(seed: int) -> Column:
    return F.lit(seed % 2**63).cast("long")


def _uniform(*parts: Column | str) -> Column:
    return F.pmod(F.xxhash64(*parts), F.lit(2**52)) / 2**52


def _with_row_draws(numbered: DataFrame, hashed: Sequence[str], seed: int) -> DataFrame:
    """Equal rows get different draws, by the number of each among its copies."""
    with_hashes = numbered.withColumn(_ROW_DRAW, content_hash(hashed, seed))
    return with_hashes.withColumn(_ROW_DRAW, _uniform(_ROW_DRAW, copy_number(F.col(_ROW_DRAW))))
