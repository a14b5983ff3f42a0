"""Finding the patterns of a table's histories, in a sample of them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from sparkdl.data import values
from sparkdl.tabular.relations import context, times
from sparkdl.tabular.relations.columns import Columns, are_repeats, group_numbers, is_null, positions_within
from sparkdl.tabular.relations.histories.plan import HistoryPlan, Repeat
from sparkdl.tabular.relations.histories.real_rows import by_stream, repeats
from sparkdl.tabular.relations.histories.totals import find_totals
from sparkdl.tabular.relations.traits import shared_values

_MAX_REMEMBERED, _MAX_AVERAGED, _MAX_REPEATED, _MAX_STREAMS = 16, 4, 8, 6
_FEW_VALUES = 12  # A network learns by itself when a column of so few repeats.
_MAX_KINDS = 50
_MIN_PAIRS = 30
_MIN_ROWS_A_VALUE = 3  # A column with fewer fixes others by chance.
_OFTEN, _NEARLY_ALWAYS = 0.15, 0.98
_MAX_DISTINCT_CANDIDATES, _MIN_CHANCE_REPEATS, _TIMES_FEWER_REPEATS = 8, 0.02, 20
_ON_SCHEDULE, _SCHEDULE_TOLERANCE, _MIN_INTERRUPTED = 0.8, 0.12, 0.3


def find_patterns(
    sample: Columns, time: str, names: Sequence[str], choices: Sequence[str], min_subjects: int
) -> HistoryPlan:
    """Plan a table's histories.

    Args:
        sample: Some histories, each from its start and in order, with the columns `FAMILY` and `SUBJECT`.
        time: The first column of the order.
        names: The other columns that are learnt.
        choices: Columns that only say which rows have the same parent by another link.
        min_subjects: How many subjects must share a value before it may be stored.
    """
    families = sample[context.FAMILY].to_numpy()
    positions = positions_within(families)
    later = np.flatnonzero(positions > 0)
    plan = HistoryPlan(time, remembered=(time,))
    if len(later) < _MIN_PAIRS:
        return plan

    distinct = {name: len(sample[name].unique()) for name in (*names, *choices)}
    varied = [name for name in names if distinct[name] > 1]
    subjects = sample[context.SUBJECT].to_numpy()
    kinds = {
        name: shared_values(sample[name], subjects, min_subjects)
        for name in varied
        if distinct[name] <= _MAX_KINDS and _is_kind(sample[name].type)
    }
    time_numbers = values.to_numbers(sample[time])
    plan = dataclasses.replace(plan, totals=find_totals(sample, varied, kinds, _untied(time_numbers, families, later)))
    if pa.types.is_integer(sample[time].type) and np.ptp(time_numbers - positions) == 0:
        plan = dataclasses.replace(plan, first_number=int(time_numbers[0]))
    elif times.is_time(sample[time].type):
        plan = _with_streams(plan, sample, kinds)

    columns, groups = by_stream(plan, sample)
    totals = [total.name for total in plan.totals]
    quantities = [name for name in varied if values.is_quantity(sample[name].type)]
    usable = [name for name in varied if name in quantities or distinct[name] <= _MAX_KINDS]
    if plan.recurring_kinds:  # A total is then unknown until the streams are merged.
        usable = [name for name in usable if name not in totals]
    amounts = [name for name in usable if values.is_number(sample[name].type) and name not in totals]
    repeated = [
        name
        for name in (*choices, *varied)
        if name not in totals and name != plan.kind_column
        if _is_repeated(columns[name], groups, distinct[name], plan.streams(columns), name in choices)
    ]
    companions = []
    for name in sorted(repeated, key=lambda name: -distinct[name]):
        if name in repeated and name not in choices and distinct[name] * _MIN_ROWS_A_VALUE <= len(families):
            fixed = [other for other in varied if other != name and _count_pairs(sample, name, other) == distinct[name]]
            companions += [(name, other) for other in fixed]
            repeated = [each for each in repeated if each not in fixed]
    repeated = repeated[:_MAX_REPEATED]
    # Exact repeats would make an amount look like the last one plus a little, even for the kinds that never repeat.
    usable = [name for name in usable if not (name in repeated and name in amounts)]
    return dataclasses.replace(
        plan,
        remembered=(time, *sorted(usable, key=lambda name: name not in totals)[:_MAX_REMEMBERED]),
        averaged=tuple(name for name in amounts if distinct[name] > _FEW_VALUES)[:_MAX_AVERAGED],
        repeated=tuple(repeated),
        revisited=tuple(name for name in repeated if name in choices or pa.types.is_string(sample[name].type)),
        companions=tuple(pair for pair in companions if pair[0] in repeated),
        distinct=_distinct_at_one_time(sample, time, [name for name in varied if name not in quantities]),
    )


def _distinct_at_one_time(sample: Columns, time: str, categories: Sequence[str]) -> tuple[str, ...]:
    """One or two categories in which a parent's rows of one time differ far more often than by chance."""
    rows, categories = len(sample[time]), categories[:_MAX_DISTINCT_CANDIDATES]
    moments = group_numbers([sample[context.FAMILY], sample[time]], rows)
    if are_repeats(moments).mean() < _MIN_CHANCE_REPEATS:
        return ()
    # Shuffled within its history, a column keeps its parent's habits.
    shuffled = np.lexsort([np.random.default_rng(0).random(rows), sample[context.FAMILY].to_numpy()])
    for names in (*itertools.combinations(categories, 1), *itertools.combinations(categories, 2)):
        own = group_numbers([sample[name] for name in names], rows)
        real, by_chance = (are_repeats(group_numbers([moments, each], rows)).mean() for each in (own, own[shuffled]))
        if by_chance >= max(_MIN_CHANCE_REPEATS, _TIMES_FEWER_REPEATS * real):
            return names
    return ()


def _is_kind(arrow_type: pa.DataType) -> bool:
    return pa.types.is_string(arrow_type) or pa.types.is_boolean(arrow_type) or pa.types.is_integer(arrow_type)


def _count_pairs(sample: Columns, first: str, second: str) -> int:
    return int(group_numbers([sample[first], sample[second]], len(sample[first])).max()) + 1


def _untied(time: np.ndarray, families: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The rows whose place is certain, since neither they nor the row before share their time with another."""
    moments = group_numbers([families, time], len(time))
    is_alone = np.bincount(moments)[moments] == 1
    untied = later[is_alone[later] & is_alone[later - 1]]
    return untied if len(untied) >= 3 * _MIN_PAIRS else later


def _with_streams(plan: HistoryPlan, sample: Columns, kinds: Mapping[str, Sequence[str]]) -> HistoryPlan:
    """Take the column in which most rows are of a kind that comes on a schedule, with other rows in between."""
    families, time = sample[context.FAMILY].to_numpy(), values.to_numbers(sample[plan.time])
    best_rows = 0
    for name, levels in kinds.items():
        texts = values.to_text(sample[name]).to_numpy(zero_copy_only=False)
        recurring = [level for level in levels if _is_on_schedule(np.flatnonzero(texts == level), families, time)]
        rows = sum(int((texts == level).sum()) for level in recurring[:_MAX_STREAMS])
        if rows > best_rows:
            best_rows = rows
            plan = dataclasses.replace(plan, kind_column=name, recurring_kinds=tuple(recurring[:_MAX_STREAMS]))
    return plan


def _is_on_schedule(rows: np.ndarray, families: np.ndarray, time: np.ndarray) -> bool:
    """Whether the gaps between these rows are each about as long as the one before, while other rows interrupt."""
    is_third = families[rows[2:]] == families[rows[:-2]]
    if is_third.sum() < _MIN_PAIRS:
        return False
    gaps = np.diff(time[rows])
    is_alike = (gaps[1:] > 0) & (np.abs(np.diff(gaps)) <= _SCHEDULE_TOLERANCE * gaps[1:])
    rows_between = (np.diff(rows)[1:] - 1)[is_third]
    return bool(is_alike[is_third].mean() >= _ON_SCHEDULE and (rows_between > 0).mean() >= _MIN_INTERRUPTED)


def _is_repeated(array: pa.Array, groups: np.ndarray, distinct: int, streams: np.ndarray, is_choice: bool) -> bool:
    is_later = positions_within(groups) > 0
    if not is_later.any():
        return False
    flags = repeats(array, groups)
    if (flags[is_later] == Repeat.PREVIOUS).mean() >= _NEARLY_ALWAYS:
        return True
    if times.is_time(array.type) or (distinct <= _FEW_VALUES and not is_choice):
        return False
    # What a shuffled column would repeat too, such as a usual 0, is not a habit.
    by_chance = repeats(array.take(np.random.default_rng(0).permutation(len(array))), groups)
    counted = [Repeat.PREVIOUS, Repeat.EARLIER] if is_choice or pa.types.is_string(array.type) else [Repeat.PREVIOUS]
    excess = (np.isin(flags, counted) & ~is_null(array)).astype(int) - np.isin(by_chance, counted)
    least = _OFTEN if len(counted) > 1 else 2 * _OFTEN
    return any(excess[is_later & (streams == each)].mean() >= least for each in np.unique(streams[is_later]))
