"""Finding the numbers that often have the very value of another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparkdl.data import values
from sparkdl.tabular.finding.search import MIN_ROWS, Search
from sparkdl.tabular.parts.copies import Copied

_NEIGHBOURS, _COMPARED_ROWS = 40, 5000
_MAX_OTHERS, _MAX_COPIED = 2, 32
_MIN_SHARE = 0.03  # of the rows, which must have an equal value that is not a common one
_COMMON_SHARE = 0.01  # A network learns by itself where so common a value goes.
_TIMES_BY_CHANCE = 10


def find_copies(search: Search) -> None:
    """Add to a `search` each number that equals an earlier one in many rows, with values that are otherwise rare."""
    names = [name for name in search.quantities() if name in search.encoders and values.is_number(search.type(name))]
    found = 0
    for position, name in enumerate(names):
        earlier = names[max(0, position - _NEIGHBOURS) : position]
        alike = [other for other in earlier if search.type(other) == search.type(name)]
        if found < _MAX_COPIED and search.can_decide(name, ()) and (others := _often_equal(search, name, alike)):
            found += search.add(Copied(name, others))


def _often_equal(search: Search, name: str, candidates: Sequence[str]) -> tuple[str, ...]:
    codes = search.codes(name)
    is_rare = np.bincount(codes)[codes] < _COMMON_SHARE * search.rows
    own = np.where(is_rare, search.numbers(name), np.nan)[:_COMPARED_ROWS]
    theirs = {other: search.numbers(other)[:_COMPARED_ROWS] for other in candidates}
    chosen = []
    for other in sorted(candidates, key=lambda other: -np.count_nonzero(own == theirs[other]))[:_MAX_OTHERS]:
        is_equal = own == theirs[other]
        by_chance = np.count_nonzero(own == np.roll(theirs[other], 1))
        enough = max(MIN_ROWS, _MIN_SHARE * len(own), _TIMES_BY_CHANCE * by_chance)
        if is_equal.sum() >= enough and search.can_follow(name, [other]):
            chosen.append(other)
            own = np.where(is_equal, np.nan, own)
    return tuple(chosen)
