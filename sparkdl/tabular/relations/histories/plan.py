"""What each row of a history is told of the rows before it, and what it may take over from them."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.data import values
from sparkdl.spec import Spec
from sparkdl.tabular.relations import context
from sparkdl.tabular.relations.columns import Columns
from sparkdl.tabular.relations.histories.totals import RunningTotal

_SMALL_UNITS, _CONTEXT_DECIMALS = 10, 2


class Repeat(IntEnum):
    """Where a value comes from."""

    NEW = 0
    PREVIOUS = 1  # the row before
    EARLIER = 2  # some other row before, as when someone returns to their usual shop


@dataclass(frozen=True)
class HistoryPlan(Spec):
    """The patterns of one table's histories.

    Rows of a kind that recurs on a schedule, such as the rent, are a stream of their own. Each stream is learnt apart
    from the rows that fall between its own, and the streams of a synthetic parent are then merged by time.

    Args:
        time: The first column of the order.
        start: The context that says when the parent's history starts. A first row takes it for the time before.
        remembered: The columns whose value in the row before is context.
        averaged: Those whose mean over the rows before is.
        repeated: Those that often have the very value of the row before.
        revisited: Those among them that also often return to an earlier value.
        companions: Pairs of a repeated column and one that it fixes, such as a merchant and its category.
        totals: The running totals.
        kind_column: The column that tells the streams apart, if there are any.
        recurring_kinds: The texts of its values that are streams, numbered from 1.
        first_number: If `time` only numbers the rows, the number of the first.
        end: The parent's column that says when its history ends. Rows are told how far off that is, so that small
            errors in their gaps do not add up.
        distinct: Columns that tell apart the rows that share a time, as positions do a player's rows of one season.
    """

    prefix = "database."
    time: str
    start: str | None = None
    remembered: tuple[str, ...] = ()
    averaged: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()
    revisited: tuple[str, ...] = ()
    companions: tuple[tuple[str, str], ...] = ()
    totals: tuple[RunningTotal, ...] = ()
    kind_column: str | None = None
    recurring_kinds: tuple[str, ...] = ()
    first_number: int | None = None
    end: str | None = None
    distinct: tuple[str, ...] = ()

    @property
    def context_names(self) -> list[str]:
        """The columns that `context` gives."""
        return [
            *([context.STREAM] if self.recurring_kinds else []),
            context.POSITION,
            context.ROWS_LEFT,
            *map(context.previous, self.remembered),
            *self.measure_names,
        ]

    @property
    def measure_names(self) -> list[str]:
        """The columns of the context that are floats, computed from several rows."""
        ahead = [context.GAP_AHEAD] if self.end else []
        return [context.PREVIOUS_GAP, context.MEAN_GAP, *ahead, *map(context.earlier_mean, self.averaged)]

    @property
    def names(self) -> list[str]:
        """The columns that this plan reads."""
        summed = [name for total in self.totals for name in total.names]
        repeated = [each for name in self.repeated for each in self.repeated_with(name)]
        kinds = [self.kind_column] if self.kind_column else []
        return [*self.remembered, *self.averaged, *repeated, *summed, *self.distinct, *kinds]

    @property
    def flag_names(self) -> list[str]:
        """The added columns that are learnt."""
        return list(map(context.repeat_of, self.repeated))

    def repeated_with(self, name: str) -> list[str]:
        """The repeated column of this `name`, and those that it fixes."""
        return [name, *(other for repeated, other in self.companions if repeated == name)]

    def without(self, names: Collection[str]) -> HistoryPlan:
        """This plan with nothing that reads or stores a value of the columns with these `names`."""
        has_streams = self.kind_column not in names
        return dataclasses.replace(
            self,
            remembered=tuple(name for name in self.remembered if name not in names),
            averaged=tuple(name for name in self.averaged if name not in names),
            repeated=tuple(name for name in self.repeated if name not in names),
            revisited=tuple(name for name in self.revisited if name not in names),
            companions=tuple(pair for pair in self.companions if not set(pair) & set(names)),
            totals=tuple(total for total in self.totals if not set(total.names) & set(names)),
            kind_column=self.kind_column if has_streams else None,
            recurring_kinds=self.recurring_kinds if has_streams else (),
            distinct=() if set(self.distinct) & set(names) else self.distinct,
        )

    def streams(self, columns: Columns) -> np.ndarray:
        """The stream of each row of the `columns`."""
        if self.kind_column is None:
            return np.zeros(len(columns[self.time]), np.int64)
        places = pc.index_in(values.to_text(columns[self.kind_column]), pa.array(self.recurring_kinds, pa.string()))
        return np.asarray(places.fill_null(-1), np.int64) + 1

    def context(self, past: Past, inherited: Columns) -> Columns:
        """The context of some rows, given their `past` and what they have `inherited` from their main parent."""
        previous_time = values.to_numbers(past.previous[self.time])
        end = values.to_numbers(inherited[self.end]) if self.end and self.end in inherited else np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            mean_gap = (previous_time - past.first_time) / (past.position - 1)
            means = {context.earlier_mean(name): past.sums[name] / past.counts[name] for name in self.averaged}
        gaps = {context.PREVIOUS_GAP: past.previous_gap, context.MEAN_GAP: mean_gap}
        numbers = {name: np.where(past.position > 1, array, np.nan) for name, array in gaps.items()} | means
        numbers[context.GAP_AHEAD] = np.maximum(end - previous_time, 0) / (past.rows_left + 1)
        columns = {
            context.STREAM: pa.array(past.stream),
            context.POSITION: pa.array(past.position),
            context.ROWS_LEFT: pa.array(past.rows_left),
            **{name: _magnitudes(array) for name, array in numbers.items()},
            **{context.previous(name): past.previous[name] for name in self.remembered},
        }
        return {name: columns[name] for name in self.context_names}


@dataclass(frozen=True)
class Past:
    """For each of some rows, where it stands in its stream and what came before it. NaN is unknown.

    Args:
        stream: The stream's number.
        position: How many rows came before.
        rows_left: How many come after.
        previous: The row before, or nulls.
        first_time: The time of the first row.
        previous_gap: The time between the two rows before.
        sums: Of each averaged column, over the rows before.
        counts: How many numbers are in each of those sums.
    """

    stream: np.ndarray
    position: np.ndarray
    rows_left: np.ndarray
    previous: Columns
    first_time: np.ndarray
    previous_gap: np.ndarray
    sums: dict[str, np.ndarray]
    counts: dict[str, np.ndarray]


def _magnitudes(numbers: np.ndarray) -> pa.Array:
    """On a logarithmic scale. In their own unit, a column could be learnt as one of them plus a rest, off its steps."""
    is_known = np.isfinite(numbers)
    return pa.array(np.arcsinh(_SMALL_UNITS * np.where(is_known, numbers, 0)).round(_CONTEXT_DECIMALS), mask=~is_known)
