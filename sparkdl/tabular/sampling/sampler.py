"""Synthetic rows in numbered blocks. A block is a function of the seed and its number, wherever it is made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkdl.data.blocks import BlockSampler
from sparkdl.errors import DataError
from sparkdl.tabular.encoding.randomness import BlockRandomness
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.generators.base import TableGenerator, rows_a_draw
from sparkdl.tabular.planning.plan import ColumnPlan
from sparkdl.tabular.privacy.made_up import MadeUpValues
from sparkdl.tabular.sampling.conditions import Conditions
from sparkdl.tabular.sampling.decoding import RowDecoder
from sparkdl.tabular.sampling.filters import Filter
from sparkdl.tabular.sampling.shares import take_turns

_BLOCK_ROWS = 8192
_MIN_ACCEPTANCE = 5e-4
_TRIAL_ROWS = 50  # that must pass, for an estimate of the acceptance
_MIN_IN_RANGE = 0.2  # where fewer rows keep their formulas' results within range, the others are kept as well


@dataclass(frozen=True)
class TableSampler(BlockSampler):
    """Draws the learnt columns, throws away rows that fail a rule or a filter, and adds keys and made-up values.

    Args:
        plan: The plan.
        encoding: Its encoding.
        generator: The trained network.
        decoder: Turns its codes into values.
        made_up: The makers of the made-up columns.
        schema: The columns to make: all but the derived ones.
        conditions: The values of the condition columns to draw from.
        filters: What each row must pass.
        seed: Decides the rows.
        key_offset: The number of the first row, from which keys and made-up subjects follow.
        strata: For a rebalanced sample, each share of the rows and the sampler that makes it.
        has_lone_rows: Whether each row is a made-up subject of its own, however many rows the real subjects have.
    """

    plan: ColumnPlan
    encoding: TableEncoding
    generator: TableGenerator
    decoder: RowDecoder
    made_up: Sequence[MadeUpValues]
    schema: pa.Schema
    conditions: Conditions
    filters: Sequence[Filter]
    seed: int
    key_offset: int = 0
    strata: Sequence[tuple[float, TableSampler]] = ()
    has_lone_rows: bool = False

    @property
    def block_rows(self) -> int:
        """How many rows a whole block has."""
        return _BLOCK_ROWS

    def block(self, number: int, rows: int) -> pa.RecordBatch:
        """The first `rows` rows of the block with this `number`."""
        learnt = self.learnt_block(number, rows)
        columns = dict(zip(learnt.schema.names, learnt.columns))
        row_numbers = self.key_offset + number * _BLOCK_ROWS + np.arange(rows)
        for key in self.plan.serial_keys:
            columns[key.name] = key.generate(self.schema.field(key.name).type, row_numbers)
        subjects = self._subjects_of(row_numbers)
        for maker in self.made_up:
            columns[maker.column.name] = maker.generate(self.seed, row_numbers, subjects)
        return pa.record_batch([columns[name] for name in self.schema.names], schema=self.schema)

    def learnt_block(self, number: int, rows: int) -> pa.RecordBatch:
        """The learnt columns of the first `rows` rows of the block with this `number`."""
        if self.strata:
            return self._rebalanced_rows(number, rows)
        return self._learnt_rows(rows, self.random_for(number))

    def table(self, rows: int) -> pa.Table:
        """The first so many `rows`, made in this process."""
        return pa.Table.from_batches(self.blocks(rows), self.schema)

    def check_capacity(self, rows: int) -> None:
        """Raise `ConfigError` if a sample of so many `rows` would run out of keys or of made-up values."""
        if not rows:
            return
        end = self.key_offset + rows
        [last_subject] = self._subjects_of(np.array([end - 1]))
        for key in self.plan.serial_keys:
            key.check_capacity(self.schema.field(key.name).type, end)
        for maker in self.made_up:
            maker.check_capacity(end, int(last_subject) + 1)

    def acceptance(self) -> float:
        """The share of drawn rows that pass the rules and the filters.

        Raises:
            DataError: If it is so small that sampling would not finish.
        """
        if self.strata:
            return 1 / sum(share / sampler.acceptance() for share, sampler in self.strata)
        if not (self.filters or self.plan.orderings):
            return 1.0
        random = np.random.default_rng(0)
        passed = tried = 0
        while passed < _TRIAL_ROWS and tried < _TRIAL_ROWS / _MIN_ACCEPTANCE:
            _, passes = self._draw(random)
            passed += int(passes.sum())
            tried += len(passes)
        if passed < _MIN_ACCEPTANCE * tried:
            raise self._too_few_pass(passed, tried)
        return passed / tried

    def _subjects_of(self, row_numbers: np.ndarray) -> np.ndarray:
        return row_numbers if self.has_lone_rows else self.plan.policy.subjects.repetition.entities(row_numbers)

    def _rebalanced_rows(self, number: int, rows: int) -> pa.RecordBatch:
        turns = take_turns([share for share, _ in self.strata], number * _BLOCK_ROWS, rows)
        batches = [
            sampler._learnt_rows(count, self.random_for(number * len(self.strata) + stratum))
            for stratum, ((_, sampler), count) in enumerate(zip(self.strata, np.bincount(turns).tolist()))
            if count
        ]
        return pa.concat_batches(batches).take(np.argsort(np.argsort(turns, kind="stable")))

    def _learnt_rows(self, rows: int, random: np.random.Generator) -> pa.RecordBatch:
        parts = []
        passed = tried = 0
        while passed < rows:
            drawn, passes = self._draw(random)
            parts.append(drawn if passes.all() else drawn.filter(passes))
            passed += len(parts[-1])
            tried += len(drawn)
            is_hopeless = tried > 10 * (passed + 20) / _MIN_ACCEPTANCE  # far beyond what bad luck explains
            if is_hopeless:
                raise self._too_few_pass(passed, tried)
        return pa.concat_batches(parts).slice(0, rows)

    def _draw(self, random: np.random.Generator) -> tuple[pa.RecordBatch, np.ndarray]:
        """Some rows of the learnt columns, and whether each passes."""
        rows = rows_a_draw(self.encoding)
        randomness = BlockRandomness(random, rows)
        all_codes = self.generator.draw(self.conditions.draw(rows, random), randomness)
        columns, passes, is_in_range = self.decoder.decode(all_codes, randomness)
        for each in self.filters:
            passes &= each.matches(columns[each.name])
        if np.count_nonzero(passes & is_in_range) >= _MIN_IN_RANGE * np.count_nonzero(passes):
            passes &= is_in_range
        return pa.record_batch({name: columns[name] for name in self.schema.names if name in columns}), passes

    def _too_few_pass(self, passed: int, tried: int) -> DataError:
        wanted = " and ".join(map(str, [*self.filters, *self.plan.orderings]))
        return DataError(
            f"only {passed} of {tried:,} generated rows have {wanted}, too few to sample by rejection. "
            "Check that the real rows meet the rules, and name the columns to select on in conditionCols when you fit"
        )
