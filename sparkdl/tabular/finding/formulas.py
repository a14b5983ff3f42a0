"""Finding the numbers that are sums or products of others, and those that stay near another."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from sparkdl.data import values
from sparkdl.data.profiles.grids import MAX_GRID_STEPS, Grid
from sparkdl.tabular.finding.search import MIN_ROWS, Search, ranks, spread
from sparkdl.tabular.parts.formulas import Difference, Formula, YearOf
from sparkdl.tabular.parts.quantities import is_time
from sparkdl.tabular.parts.times import MINUTES_A_DAY, WrittenTime

_FITTED_ROWS = 1000
_NEAREST_TERMS, _SIMILAR_TERMS = 24, 8
_REFITS = 8
_EXACT, _CLOSE_ERROR, _LOOSE_ERROR = 1e-7, 0.1, 0.2  # the median error of a fit, in standard deviations
_MAX_DIGITS = 7  # significant ones, of a weight
_MAX_BROKEN_SHARE = 0.1  # of the rows that do not have the column's most frequent value
_ALMOST = 0.4999  # of a step: added before rounding to the nearest, it rounds up
_NEAR, _NEAR_IF_ORDERED = 0.2, 0.5  # a rest's spread over that of the number itself
_NEAR_IN_SMALL_TABLES, _SMALL_TABLE_ROWS = 0.33, 1000
_FEW_VALUES = 36
_YEARS = 1800, 2200


def find_formulas(search: Search) -> None:
    """Add to a `search` the products, and then the sums, that hold in all or nearly all rows of its sample."""
    names = [name for name in search.quantities() if _fits_a_float(search, name)]
    plain = [name for name in names if values.is_number(search.type(name))]
    for is_product, among in ((True, plain), (False, names)):
        if len(among) > 1:
            _RelationFinder(search, among, is_product).run()


def _fits_a_float(search: Search, name: str) -> bool:
    return is_time(search.type(name)) or bool(np.fmax.reduce(np.abs(search.numbers(name))) < 2**53)


class _RelationFinder:
    """Fits each column to the earlier ones that no relation explains. A product is a sum of logarithms."""

    def __init__(self, search: Search, names: Sequence[str], is_product: bool) -> None:
        self.search, self.names, self.is_product = search, names, is_product
        self.lines = np.stack([search.numbers(name)[:_FITTED_ROWS] for name in names])
        if is_product:
            self.lines = np.log(np.where(self.lines == 0, np.nan, np.abs(self.lines)))
        self.ranks = np.stack([ranks(line) for line in self.lines]).astype(np.float32)
        self.trial = {name: search.columns[name][:_FITTED_ROWS] for name in names}

    def run(self) -> None:
        independent: list[int] = []
        for position in range(len(self.names)):
            relation = self._relation(position, self._candidates(position, independent))
            explained = self._add_formula(relation) if relation else None
            independent = [each for each in (*independent, position) if self.names[each] != explained]

    def _candidates(self, position: int, earlier: list[int]) -> list[int]:
        count = min(_NEAREST_TERMS, self.lines.shape[1] // 4)
        far = np.array(earlier[:-count], int)
        similarities = np.abs(self.ranks[far] @ self.ranks[position])
        return [
            *far[np.argsort(-similarities, kind="stable")[: min(count, _SIMILAR_TERMS)]].tolist(),
            *earlier[-count:],
        ]

    def _relation(self, position: int, candidates: list[int]) -> dict[str, float] | None:
        """Weights with which some columns add up to a constant in most rows."""
        is_known = ~np.isnan(self.lines[position])
        y, x = self.lines[position, is_known], self.lines[candidates][:, is_known]
        if len(y) < MIN_ROWS or not candidates or not y.std():
            return None
        is_often_null = np.isnan(x).mean(1) > 0.1
        x[is_often_null] = np.nan_to_num(x[is_often_null])
        is_complete = ~np.isnan(x).any(0)
        if is_complete.sum() < max(MIN_ROWS, 2 * len(x)):
            return None
        x, y = x[:, is_complete], y[is_complete]

        weights = _fit_most_rows(x, y)
        if weights is None:
            return None
        if self.is_product:
            weights = np.where(np.abs(weights - np.rint(weights)) < 0.1, np.rint(weights), np.nan)
            if not np.isin(weights, (-1, 0, 1)).all() or np.count_nonzero(weights) < 2:
                return None
        terms = {self.names[each]: float(weight) for each, weight in zip(candidates, weights) if weight}
        return terms | {self.names[position]: -1.0} if terms else None

    def _add_formula(self, relation: dict[str, float]) -> str | None:
        """Solve a relation for the column that it gives best, and return that column's name."""
        search, best = self.search, None
        for name in self._targets(relation):
            formula = max(self._formulas(name, relation), key=lambda each: each.holds(self.trial).sum())
            broken = np.count_nonzero(~formula.holds(search.columns))
            varying_rows = search.rows - np.bincount(search.codes(name)).max()
            if varying_rows < MIN_ROWS / 2 or broken > _MAX_BROKEN_SHARE * varying_rows:
                continue
            if not broken:
                search.add(formula)
                return name
            if best is None and not is_time(search.type(name)):
                best = Difference(name, dataclasses.replace(search.extent(name), specials=()), formula)
        return best.column if best and search.add(best) else None

    def _targets(self, relation: dict[str, float]) -> list[str]:
        """First a column that is alone on its side, as a total is; then the larger ones; of two, the later."""

        def preference(name: str) -> tuple[int, float]:
            on_its_side = sum(weight * relation[name] > 0 for weight in relation.values())
            size = abs(relation[name]) * float(np.nanstd(self.lines[self.names.index(name)]))
            return on_its_side, -self.names.index(name) if len(relation) == 2 else -size

        can_be_computed = [name for name in relation if self.search.can_decide(name, relation.keys() - {name})]
        return sorted(can_be_computed, key=preference)[:3]

    def _formulas(self, name: str, relation: dict[str, float]) -> Iterator[Formula]:
        """Ways to write a relation with round numbers, the simplest first."""
        search = self.search
        terms = tuple(term for term in relation if term != name)
        grid = Grid(0) if is_time(search.type(name)) else _grid(search, name)
        modulus = MINUTES_A_DAY if name in _clocks(search) else 0
        has_nulls = any(search.columns[term].null_count for term in terms)
        actual = search.numbers(name)[:_FITTED_ROWS]
        for digits in range(1, _MAX_DIGITS + 1):
            weights = tuple(_round(-relation[term] / relation[name], digits) for term in terms)
            for skips_nulls in (False, True) if has_nulls and not self.is_product else (False,):
                bare = Formula(name, terms, weights, int(self.is_product), self.is_product, skips_nulls=skips_nulls)
                with np.errstate(all="ignore"):
                    offsets = (
                        actual / bare.compute(self.trial) if self.is_product else actual - bare.compute(self.trial)
                    )
                usual = float(np.median(offsets[np.isfinite(offsets)])) if np.isfinite(offsets).any() else 0.0
                constants = [bare.constant, _round(usual, digits)]
                if not self.is_product:
                    constants += [
                        float(Grid(grid.decimals).nearest(np.array(usual))),
                        *(side * _ALMOST * grid.spacing for side in (-1, 1)),
                    ]
                step = grid.step if grid.origin == 0 else 1
                for constant in constants:
                    yield dataclasses.replace(
                        bare, constant=constant, decimals=grid.decimals, step=step, modulus=modulus
                    )


def _fit_most_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The weights of the rows of x that give y closely but for outliers, with 0 for those that add nothing."""
    scales, size = np.where(x.std(1) > 0, x.std(1), np.inf), y.std() or 1
    design = np.vstack([(x - x.mean(1, keepdims=True)) / scales[:, None], np.ones(len(y))]).T
    target = (y - y.mean()) / size
    # Outliers among the terms pull a first fit away, so a second try starts without the most unusual rows.
    both = np.column_stack([design, target])
    leverages = (both @ np.linalg.inv(both.T @ both + 1e-6 * np.eye(both.shape[1])) * both).sum(1)
    starts = np.ones(len(y), bool), leverages <= np.quantile(leverages, 0.85)
    fits = [fit for is_inlier in starts if (fit := _refit(design, target, is_inlier))]
    if not fits:
        return None
    _, weights = min(fits, key=lambda fit: fit[0])
    return weights[:-1] * size / scales


def _refit(design: np.ndarray, target: np.ndarray, is_inlier: np.ndarray) -> tuple[float, np.ndarray] | None:
    """Least squares, again and again on the rows that fit. It gives the usual error and the weights, or nothing."""
    is_used = np.ones(design.shape[1], bool)
    for refit in range(_REFITS):
        weights, rows = np.zeros(design.shape[1]), design[is_inlier][:, is_used]
        weights[is_used] = np.linalg.solve(rows.T @ rows + 1e-11 * np.eye(rows.shape[1]), rows.T @ target[is_inlier])
        errors = np.abs(design @ weights - target)
        typical = max(float(np.median(errors)), _EXACT)
        if typical > (_LOOSE_ERROR if refit == 0 else _CLOSE_ERROR):
            return None
        is_inlier = errors <= 5 * typical
        if refit >= _REFITS // 2:
            is_used[:-1] &= np.abs(weights[:-1]) > typical
    return typical * (2 - is_inlier.mean()), weights * is_used


def _round(number: float, digits: int) -> float:
    """A `number` with so many significant `digits`, or the reciprocal of one that has, whichever is clearly nearer."""
    if not number or not np.isfinite(number):
        return 0.0
    direct, inverse = float(f"{number:.{digits}g}"), 1 / float(f"{1 / number:.{digits}g}")
    return inverse if abs(inverse - number) < abs(direct - number) / 10 else direct


def _grid(search: Search, name: str) -> Grid:
    """The grid of every number of a column, since a formula cannot give strays."""
    numbers = search.numbers(name)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    grid = Grid.of(distinct, search.type(name))
    if grid.decimals and np.median(np.abs(distinct)) * 10.0**grid.decimals > MAX_GRID_STEPS:
        return Grid(None)
    if grid.decimals and search.type(name) == pa.float32() and np.median(np.abs(distinct)) * 10**grid.decimals > 1e6:
        return Grid(None)
    return grid


def _clocks(search: Search) -> set[str]:
    return {each.quantity[0] for each in search.derivations if isinstance(each, WrittenTime)}


def find_differences(search: Search, ordered: Collection[tuple[str, str]]) -> None:
    """Add to a `search` each number that stays near a multiple of another.

    Args:
        search: The search.
        ordered: Pairs of a column and one that the user says is no less. Those need not be as near.
    """
    names = [name for name in search.quantities() if not is_time(search.type(name)) and _fits_a_float(search, name)]
    names = [name for name in names if search.distinct(name) > _FEW_VALUES]
    if not names:
        return
    lines = np.stack([ranks(search.numbers(name)[:_FITTED_ROWS]) for name in names]).astype(np.float32)
    similarities = np.abs(lines @ lines.T) / lines.shape[1]
    for position, name in enumerate(names):
        similar = np.argsort(-similarities[position], kind="stable")[:6]
        bases = [
            names[other]
            for other in similar
            if similarities[position, other] > 0.6
            and (other < position or not search.can_decide(names[other], [name]))
            and search.can_decide(name, [names[other]])
        ]
        found = [_difference(search, name, base, (base, name) in ordered or (name, base) in ordered) for base in bases]
        found += _differences_in_years(search, name)
        if near := [each for each in found if each]:
            _, formula = min(near, key=lambda each: each[0])
            rule = Difference(name, search.extent(name), formula)
            search.add(rule, shown=[rule.part("rest")])


def _differences_in_years(search: Search, name: str) -> Iterator[tuple[float, Formula]]:
    """As `_difference`, for a column of years and each date or timestamp that it stays near."""
    own = search.ordinary_numbers(name)
    known = own[~np.isnan(own)]
    if not (len(known) and _YEARS[0] <= known.min() and known.max() <= _YEARS[1] and (known % 1 == 0).all()):
        return
    for time in search.times():
        formula = YearOf.of(name, time, search.type(time))
        rests = own - formula.compute(search.columns)
        is_near = np.count_nonzero(~np.isnan(rests)) >= MIN_ROWS and spread(rests) < _NEAR_IF_ORDERED * spread(own)
        if is_near and search.can_decide(name, [time]):
            yield spread(rests) / spread(own), formula


def _difference(search: Search, name: str, base: str, is_ordered: bool) -> tuple[float, Formula] | None:
    """How small a share of a column's spread a base leaves, and the formula, if that share is small enough."""
    own, other = search.numbers(name), search.numbers(base)
    are_clocks = {name, base} <= _clocks(search)
    limit = _NEAR_IN_SMALL_TABLES if search.rows < _SMALL_TABLE_ROWS else _NEAR
    limit = _NEAR_IF_ORDERED if is_ordered or are_clocks else limit
    is_known = ~np.isnan(own - other)
    if is_known.sum() < MIN_ROWS or not own[is_known].std() or not other[is_known].std():
        return None
    correlation = np.corrcoef(own[is_known], other[is_known])[0, 1]
    slope = _round(correlation * own[is_known].std() / other[is_known].std(), 2)
    if not are_clocks and not is_ordered and 1 - correlation**2 > 4 * limit**2:
        return None

    ordinary = search.ordinary_numbers(name)
    is_known &= ~np.isnan(ordinary)
    own, other = own[is_known], other[is_known]
    if len(own) < MIN_ROWS or not spread(own):
        return None
    shares = {}
    for weight in (1.0,) if is_ordered or are_clocks else (1.0, slope):
        rests = own - weight * other
        if are_clocks:
            rests = (rests + MINUTES_A_DAY / 4) % MINUTES_A_DAY
        shares[weight] = max(spread(rests) / spread(own), rests.std() / own.std()) * (1 if weight == 1 else 1.1)
    weight = min(shares, key=shares.__getitem__)
    if shares[weight] > limit:
        return None
    grid = _grid(search, name)
    modulus = MINUTES_A_DAY if are_clocks else 0
    return shares[weight], Formula(name, (base,), (weight,), decimals=grid.decimals, step=grid.step, modulus=modulus)
