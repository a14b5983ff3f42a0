"""Columns that are sums or products of others: exactly, or but for a rest that is learnt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkdl.data import values
from sparkdl.data.profiles.grids import Grid
from sparkdl.tabular.encoding.randomness import Randomness
from sparkdl.tabular.parts.base import Columns, Derivation, Types, is_null, with_nulls
from sparkdl.tabular.parts.quantities import Extent, to_array

_TIE = 1e-6  # of a step: so near to halfway, a result may be rounded either way
_MORE_PLACES = 4
_PRECISION = 1e-12
_SINGLE_PRECISION = 1e-6
_EPOCH_YEAR, _DAYS_A_YEAR = 1970, 365.2425
_FOLLOWS, _ALONE, _FIRST_SPECIAL = range(3)


@dataclass(frozen=True)
class Formula(Derivation):
    """A column is a weighted sum of others, or a product of their powers, rounded to its own step.

    Args:
        column: The column.
        terms: The other columns.
        weights: The factor of each term in a sum, or its power in a product.
        constant: What is added to a sum, or what a product is multiplied by.
        is_product: Which of the two it is.
        decimals: The decimal places of the result, or `None` for all.
        step: The result is a multiple of this, in units of the last place.
        modulus: If not 0, the result wraps around at this number, as the minutes of a day do.
        skips_nulls: Whether a null term counts as 0. Otherwise it makes the result null.
        limits: The column's least and greatest value, outside which a row is rather drawn again.
    """

    terms: tuple[str, ...]
    weights: tuple[float, ...]
    constant: float = 0
    is_product: bool = False
    decimals: int | None = None
    step: int = 1
    modulus: int = 0
    skips_nulls: bool = False
    limits: tuple[float, ...] = ()

    @property
    def inputs(self) -> tuple[str, ...]:
        """The terms."""
        return self.terms

    @property
    def grid(self) -> Grid:
        """The grid of the result."""
        return Grid(self.decimals, self.step)

    def compute(self, columns: Columns) -> np.ndarray:
        """The result for each row of the `columns`, rounded half up, or NaN."""
        return self._wrapped(self._rounded(self._unrounded(columns)))

    def join(self, columns: Columns, types: Types) -> dict[str, pa.Array]:
        """The result, of its type among the `types`, from the terms among the `columns`."""
        return {self.column: to_array(self.compute(columns), types[self.column], self.decimals)}

    def holds(self, columns: Columns) -> np.ndarray:
        """Whether each row of the `columns` has the result, rounded either way at a tie, or is null as that is."""
        actual, expected = values.to_numbers(columns[self.column]), self._unrounded(columns)
        is_single = any(columns[name].type == pa.float32() for name in (self.column, *self.terms))
        precision = 0 if pa.types.is_temporal(columns[self.column].type) else _PRECISION
        with np.errstate(invalid="ignore", over="ignore"):
            sizes = np.abs(actual) + (0 if self.is_product else self._unrounded(columns, absolute=True))
            tolerance = self.grid.spacing * (0.5 + _TIE) + sizes * (_SINGLE_PRECISION if is_single else precision)
            errors = np.abs(self._centered(actual - expected))
        return (errors <= tolerance) | (~np.isfinite(expected) & is_null(columns[self.column]))

    def is_within_limits(self, results: pa.Array) -> np.ndarray:
        """Whether each of some `results` is within the limits, or null."""
        numbers, (low, high) = values.to_numbers(results), self.limits or (-np.inf, np.inf)
        return ~((numbers < low) | (numbers > high))

    def solve(self, columns: Columns, name: str, random: Randomness) -> pa.Array | None:
        """The term with this `name`, given the column and the other terms in the `columns`. `random` is not used."""
        weight = self.weights[self.terms.index(name)]
        neutral = pa.array(np.full(len(columns[name]), float(self.is_product)))
        actual, others = values.to_numbers(columns[self.column]), self._unrounded({**columns, name: neutral})
        with np.errstate(all="ignore"):
            solved = (actual / others) ** weight if self.is_product else (actual - others) / weight
            if self.modulus:  # Of the answers that wrap around, the one that is nearest to what was drawn.
                drawn = np.nan_to_num(values.to_numbers(columns[name]))
                solved = drawn + self._centered((solved - drawn) * weight) / weight
            if self.decimals is not None:  # The fewest places that give the result, as a price has two.
                for places in range(self.decimals + _MORE_PLACES, self.decimals - 1, -1):
                    rounded = np.round(solved, places)
                    is_right = self.holds({**columns, name: pa.array(rounded)})
                    solved = np.where(is_right, rounded, solved)
        return to_array(solved, columns[name].type)

    def _unrounded(self, columns: Columns, absolute: bool = False) -> np.ndarray:
        total = np.full(len(columns[self.terms[0]]), float(self.constant))
        with np.errstate(all="ignore"):
            for name, weight in zip(self.terms, self.weights):
                numbers = values.to_numbers(columns[name])
                if self.skips_nulls:
                    numbers = np.where(is_null(columns[name]), 0, numbers)
                if self.is_product:
                    total = total * numbers if weight > 0 else total / numbers
                else:
                    total = total + (np.abs(weight * numbers) if absolute else weight * numbers)
        return total

    def _rounded(self, numbers: np.ndarray) -> np.ndarray:
        if self.decimals is None:
            return numbers
        steps = self.grid.to_steps(numbers)
        with np.errstate(invalid="ignore"):
            whole = np.floor(steps)
            return self.grid.from_steps(whole + (steps - whole >= 0.5 - _TIE))

    def _wrapped(self, numbers: np.ndarray) -> np.ndarray:
        return numbers % self.modulus if self.modulus else numbers

    def _centered(self, differences: np.ndarray) -> np.ndarray:
        """Wrapped differences go the shorter way round."""
        return self._wrapped(differences + self.modulus / 2) - self.modulus / 2

    def __str__(self) -> str:
        text = ""
        for name, weight in sorted(zip(self.terms, self.weights), key=lambda term: term[1] < 0):
            if self.is_product:
                text += f" * {name}" if weight > 0 else f" / {name}"
            else:
                text += f" {'+' if weight > 0 else '-'} {'' if abs(weight) == 1 else f'{abs(weight):g} * '}{name}"
        if self.is_product:
            text = f"{self.constant:g}{text}".removeprefix("1 * ")
        elif self.constant:
            text += f" {'+' if self.constant > 0 else '-'} {abs(self.constant):g}"
        return f"{self.column} = {text.removeprefix(' + ').strip()}"


@dataclass(frozen=True)
class YearOf(Formula):
    """The year of a date or a timestamp, to within a day, from which another year is a `Difference`, as an age is.

    Its arguments are those of a `Formula`. `of` fills them in.
    """

    @staticmethod
    def of(column: str, time: str, time_type: pa.DataType) -> YearOf:
        """The formula for a `column` that is near to the year of the column `time`, which is of this `time_type`."""
        units_a_day = 1 if pa.types.is_date(time_type) else values.MICROSECONDS_A_DAY
        return YearOf(column, (time,), (1 / (_DAYS_A_YEAR * units_a_day),), _EPOCH_YEAR - 0.5, decimals=0)

    def __str__(self) -> str:
        return f"{self.column} = the year of {self.terms[0]}"


@dataclass(frozen=True)
class Relative(Derivation):
    """A column that is learnt as its distance from others. A first part, its kind, says how each row is made.

    The kind is null for null, says which special value a row has, or says that the row stands alone because those
    others are null.

    Args:
        column: The column.
        extent: Its range, and its special values.
    """

    extent: Extent

    is_claim = False
    category_labels = ("kind",)

    def _kinds(self, column: pa.Array, kinds: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
        """Each row's kind: one of the subclass's `kinds`, which are not positive, or alone, or a special."""
        specials = np.asarray(pc.index_in(column, self.extent.special_values(column.type)).fill_null(-1))
        return np.where(specials >= 0, _FIRST_SPECIAL + specials, np.where(is_alone, _ALONE, kinds)).astype(np.int8)

    def _is_special(self, columns: Columns) -> np.ndarray:
        column = columns[self.column]
        return np.asarray(pc.is_in(column, self.extent.special_values(column.type)))

    def _common_parts(self, column: pa.Array, kinds: np.ndarray) -> dict[str, pa.Array]:
        kind = pa.array(kinds, mask=is_null(column))
        return {self.part("kind"): kind, self.part("alone"): with_nulls(column, kinds != _ALONE)}

    def _by_kind(self, columns: Columns, following: pa.Array) -> dict[str, pa.Array]:
        """The column, given what it would be in each row if it followed the others."""
        kinds = columns[self.part("kind")]
        joined = pc.coalesce(following, columns[self.part("alone")])
        if joined.null_count and self.extent.low > Extent().low:  # Too few real rows stood alone to be learnt from.
            joined = joined.fill_null(to_array(np.array([self.extent.low]), joined.type)[0])
        for kind, special in enumerate(self.extent.special_values(joined.type), _FIRST_SPECIAL):
            if special.is_valid:
                joined = pc.if_else(pc.equal(kinds, kind), special, joined)
        return {self.column: with_nulls(joined, is_null(kinds))}


@dataclass(frozen=True)
class Difference(Relative):
    """A number is a formula's result plus a rest, which is far smaller than the number or mostly 0.

    Args:
        column: The number.
        extent: Its range, and its special values.
        formula: What it is near to.
    """

    formula: Formula

    @property
    def inputs(self) -> tuple[str, ...]:
        """The formula's terms."""
        return self.formula.terms

    def part_types(self, types: Types) -> dict[str, pa.DataType]:
        """The kind, the rest, and the number where it stands alone, of its type among the `types`."""
        return {self.part("kind"): pa.int8(), self.part("rest"): pa.float64(), self.part("alone"): types[self.column]}

    def split(self, columns: Columns) -> dict[str, pa.Array]:
        """The parts of the number among the `columns`."""
        column, formula = columns[self.column], self.formula
        expected = formula.compute(columns)
        with np.errstate(invalid="ignore"):
            rests = values.to_numbers(column) - expected
        if formula.modulus:
            rests = (rests + formula.modulus / 4) % formula.modulus - formula.modulus / 4  # mostly ahead, as times are
        kinds = self._kinds(column, np.array(_FOLLOWS), is_alone=~np.isfinite(expected))
        rest = pa.array(self._tidy(rests), mask=(kinds != _FOLLOWS) | is_null(column))
        return self._common_parts(column, kinds) | {self.part("rest"): rest}

    def join(self, columns: Columns, types: Types) -> dict[str, pa.Array]:
        """The number, of its type among the `types`, from its parts and the terms among the `columns`."""
        formula, arrow_type = self.formula, types[self.column]
        expected, rests = formula.compute(columns), values.to_numbers(columns[self.part("rest")].fill_null(0))
        with np.errstate(invalid="ignore"):
            numbers = self._tidy(expected + rests)
        if formula.modulus:
            numbers %= formula.modulus
        else:
            numbers = np.where(rests == 0, numbers, numbers.clip(self.extent.low, self.extent.high))
        following = to_array(numbers, arrow_type, formula.decimals)
        if pa.types.is_floating(arrow_type):  # NaN and the infinities come back through the rest.
            following = pc.if_else(np.isfinite(rests), following, pa.array(rests).cast(arrow_type))
        return self._by_kind(columns, following)

    def solve(self, columns: Columns, name: str, random: Randomness) -> pa.Array | None:
        """The term with this `name`, given the column and its drawn rest in the `columns`. `random` is not used."""
        rests = np.nan_to_num(values.to_numbers(columns[self.part("rest")]))
        results = np.where(self._is_special(columns), np.nan, values.to_numbers(columns[self.column]) - rests)
        return self.formula.solve({**columns, self.column: pa.array(results)}, name, random)

    def _tidy(self, numbers: np.ndarray) -> np.ndarray:
        return numbers if self.formula.decimals is None else np.round(numbers, self.formula.decimals) + 0.0

    def __str__(self) -> str:
        return f"{self.formula} + a rest"
