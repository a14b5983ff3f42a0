"""Drawing histories: the first rows of all, then the second rows of all, and so on."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from sparkdl.data import values
from sparkdl.tabular.relations import context, times
from sparkdl.tabular.relations.columns import Columns, concatenate, is_null, take, where
from sparkdl.tabular.relations.histories.plan import HistoryPlan, Past, Repeat
from sparkdl.tabular.relations.sampling.drawing import RowDrawer, redrawn

_ATTEMPTS = 6
_REVISIT_ATTEMPTS = 6


class HistoryDrawer:
    """Draws the streams of one block. They are sorted by length, so those that go on are always the first.

    Args:
        drawer: Draws single rows of the table.
        plan: The patterns of its histories.
        given: For each stream, its `FAMILY`, its `STREAM` and what it takes from its main parent.
        lengths: How many rows each stream gets.
    """

    def __init__(self, drawer: RowDrawer, plan: HistoryPlan, given: Columns, lengths: np.ndarray) -> None:
        self._drawer, self._plan, self._random = drawer, plan, drawer.random
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        self._given, self._lengths = take(given, order), lengths[order]
        self._starts = np.cumsum(self._lengths) - self._lengths  # where each stream lies, when they are end to end
        self._choices = [name for name in plan.repeated if name not in drawer.maker.learnt_names]  # of parents
        self._visited = {
            name: np.empty(lengths.sum(), object) for each in plan.revisited for name in plan.repeated_with(each)
        }
        self._unique_sets = drawer.unique_sets()
        if plan.distinct:
            self._unique_sets.append([context.FAMILY, plan.time, *plan.distinct])
        self._taken_keys: set[tuple[object, ...]] = set()

    def draw(self) -> Columns:
        """All rows, a stream after the other."""
        empty = self._drawer.maker.draw({}, 0, self._random) | {
            name: pa.array([], pa.int64()) for name in self._choices
        }
        streams, unknown = len(self._lengths), np.full(len(self._lengths), np.nan)
        sums = {name: np.zeros(streams) for name in self._plan.averaged}
        stream_numbers, previous = self._given[context.STREAM].to_numpy(), take(empty, np.full(streams, -1))
        if self._plan.start in self._given:
            previous[self._plan.time] = self._starting_times(self._given[self._plan.start])
        past = Past(
            stream_numbers, np.zeros(streams, np.int64), self._lengths - 1, previous, unknown, unknown, sums, sums
        )
        steps, places = [empty], [np.empty(0, np.int64)]
        for position in range(self._lengths.max(initial=0)):
            drawn = self._step(past, position)
            steps.append(drawn)
            places.append(self._starts[: len(past.position)] + position)
            past = self._next(past, drawn, position)
        rows = take(concatenate(steps), np.argsort(np.concatenate(places)))
        return take(self._given, np.repeat(np.arange(streams), self._lengths)) | rows

    def _starting_times(self, starts: pa.Array) -> pa.Array:
        """A parent that drew no children, and got some when the counts were corrected, borrows another's start."""
        known = np.flatnonzero(~is_null(starts))
        return (
            where(is_null(starts), starts.take(self._random.choice(known, len(starts))), starts)
            if len(known)
            else starts
        )

    def _step(self, past: Past, position: int) -> Columns:
        count, time, zone = len(past.position), self._plan.time, self._drawer.time_zone
        inherited = {name: array[:count] for name, array in self._given.items()}
        given = inherited | self._plan.context(past, inherited)

        def draw(streams: np.ndarray) -> Columns:
            own, previous = given, past.previous
            if len(streams) < count:
                own, previous = take(own, streams), take(previous, streams)
            drawn = self._drawer.maker.draw(own, len(streams), self._random)
            drawn |= {name: pa.array(self._starts[streams] + position) for name in self._choices}
            return self._following(drawn, own, previous, streams, position)

        must_tie = np.zeros(count, bool)  # A repeat is drawn again at its own time, or too few rows would share theirs.

        def is_wrong(drawn: Columns) -> np.ndarray:
            wrong = self._drawer.predates_parent(drawn, given) | times.is_before(drawn[time], past.previous[time], zone)
            wrong |= self._plan.streams(drawn) != past.stream
            for total in self._plan.totals:
                if total.is_never_negative and not self._plan.recurring_kinds:
                    wrong |= values.to_numbers(drawn[total.name]) < 0
            for keys in self._keys(given | drawn):
                is_repeat = np.array([key in self._taken_keys for key in keys], bool)
                wrong |= is_repeat
            if self._plan.distinct:  # Those columns are the last of the unique sets.
                must_tie[is_repeat] = True
                wrong |= must_tie & times.is_before(past.previous[time], drawn[time], zone)
            return wrong

        drawn = self._drawer.not_before_parent(redrawn(draw, is_wrong, count, _ATTEMPTS), given)
        drawn = times.delayed_until(drawn, time, past.previous[time], zone)
        self._taken_keys.update(*self._keys(given | drawn))
        for name, visited in self._visited.items():
            visited[self._starts[:count] + position] = values.to_text(drawn[name]).to_numpy(zero_copy_only=False)
        return drawn

    def _following(
        self, drawn: Columns, given: Columns, previous: Columns, streams: np.ndarray, position: int
    ) -> Columns:
        """Give rows exactly what they take from their past, which a network can only come near to."""
        plan = self._plan
        if plan.first_number is not None:
            drawn[plan.time] = pa.array(np.full(len(streams), plan.first_number + position), drawn[plan.time].type)
        if not position:
            return drawn
        repeating = self._with_repeats(drawn, previous, streams, position)
        changed = [name for name in drawn if repeating[name] is not drawn[name]]
        is_allowed = self._drawer.maker.keeps_rules(given | repeating, changed)
        drawn |= {name: where(is_allowed, repeating[name], drawn[name]) for name in changed}
        for total in plan.totals if not plan.recurring_kinds else ():
            before = previous[total.name]
            drawn[total.name] = where(~is_null(before), total.after(before, drawn), drawn[total.name])
        return drawn

    def _with_repeats(self, drawn: Columns, previous: Columns, streams: np.ndarray, position: int) -> Columns:
        plan, rows = self._plan, dict(drawn)
        for repeated in plan.repeated:
            flags = values.to_numbers(rows[context.repeat_of(repeated)])
            returns = (flags == Repeat.EARLIER) & (repeated in plan.revisited)
            earlier = self._earlier_rows(repeated, streams, position) if returns.any() else None
            for name in plan.repeated_with(repeated):
                rows[name] = where(flags == Repeat.PREVIOUS, previous[name], rows[name])
                if earlier is not None:
                    visited = values.from_text(self._visited[name][earlier].tolist(), rows[name].type)
                    rows[name] = where(returns, visited, rows[name])
        return rows

    def _earlier_rows(self, name: str, streams: np.ndarray, position: int) -> np.ndarray:
        """For each stream a random earlier row, and if possible one that differs in a column from the row before."""
        visited, starts = self._visited[name], self._starts[streams]
        chosen = last = starts + position - 1
        for _ in range(_REVISIT_ATTEMPTS):
            others = starts + self._random.integers(position, size=len(starts))
            chosen = np.where(visited[chosen] == visited[last], others, chosen)
        return chosen

    def _keys(self, rows: Columns) -> list[list[tuple[object, ...]]]:
        """For each unique set of columns, each row's values in it."""
        return [
            [(number, *key) for key in zip(*(values.to_text(rows[name]).to_pylist() for name in names))]
            for number, names in enumerate(self._unique_sets)
        ]

    def _next(self, past: Past, drawn: Columns, position: int) -> Past:
        count = np.count_nonzero(past.rows_left)
        last = {name: array[:count] for name, array in drawn.items()}
        time = values.to_numbers(last[self._plan.time])
        numbers = {name: values.to_numbers(last[name]) for name in self._plan.averaged}
        return Past(
            stream=past.stream[:count],
            position=past.position[:count] + 1,
            rows_left=past.rows_left[:count] - 1,
            previous=last,
            first_time=past.first_time[:count] if position else time,
            previous_gap=time - values.to_numbers(past.previous[self._plan.time][:count]),
            sums={name: past.sums[name][:count] + np.where(np.isfinite(x), x, 0) for name, x in numbers.items()},
            counts={name: past.counts[name][:count] + np.isfinite(x) for name, x in numbers.items()},
        )
