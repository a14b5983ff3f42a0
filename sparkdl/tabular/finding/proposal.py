"""The order in which the finders run. An earlier one has the first claim on a column."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import pyarrow as pa

from sparkdl.tabular.encoding.cells import ColumnEncoder
from sparkdl.tabular.finding import constraints, copies, formulas, kinds, times
from sparkdl.tabular.finding.search import Search
from sparkdl.tabular.parts.constraints import Together
from sparkdl.tabular.planning.request import PlanRequest, Role
from sparkdl.tabular.privacy.policy import PrivacyPolicy
from sparkdl.tabular.rules import AtMost, Combination


def propose(
    sample: pa.Table,
    encoders: Mapping[str, ColumnEncoder],
    request: PlanRequest,
    policy: PrivacyPolicy,
    taken_names: Collection[str],
) -> Search:
    """Search a sample for parts and rules.

    Args:
        sample: Some real rows, in random order.
        encoders: The encoder that each learnt column would have if it were learnt whole.
        request: The user's settings.
        policy: What may be released.
        taken_names: The names of all columns of the table.
    """
    search = Search(
        sample, encoders, [*request.context, *request.conditions], request.conditions, request.time_zone, taken_names
    )
    for name in encoders:
        if policy.counting_column(name) or name in policy.unprotected:
            # Its threshold counts other people than the subjects, so nothing that is stored may be made from it.
            search.set_aside(name)
    for combination in request.rules_of(Combination):
        _add_combination(search, combination)
    ordered = [(rule.column, rule.other) for rule in request.rules_of(AtMost)]

    times.find_notations(search, [*request.with_role(Role.NUMBER, Role.CATEGORY), *request.must_be_learnt])
    comparable = search.quantities()
    if request.finds_rules:
        times.find_calendar_fields(search)
        formulas.find_formulas(search)
        constraints.find_fixed_columns(search)
    kinds.find_codes(search, request.with_role(Role.NUMBER))
    times.find_elapsed(search)
    formulas.find_differences(search, ordered)
    for lower, upper in ordered:
        constraints.add_order(search, lower, upper, is_given=True)
    if request.finds_rules:
        constraints.find_orders(search, [name for name in comparable if search.is_quantity(name)])
        constraints.find_shared_nulls(search)
    times.find_calendar_parts(search)
    kinds.find_nests(search)
    copies.find_copies(search)
    kinds.find_clusters(search)
    return search


def _add_combination(search: Search, combination: Combination) -> None:
    """Each column is held to those with fewer values, so that rare combinations cost only the finest column."""
    names = sorted(combination.columns, key=lambda name: (name not in search.fixed, search.distinct(name)))
    for position, name in enumerate(names):
        search.close(name)
        if position and name not in search.fixed:
            search.add(Together(name, tuple(names[:position]), is_strict=True))
