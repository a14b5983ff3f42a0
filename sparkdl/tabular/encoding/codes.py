"""The codes of one column, which number those of its cells that have rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sparkdl.tabular.encoding.randomness import Randomness

_FAR_SCORE = 1e4
_MAX_TILT = 4.0


@dataclass(frozen=True)
class ColumnCodes:
    """What a generator knows of a column. Each array has an entry for each code.

    Args:
        cells: The code's cell.
        shares: Its share of the rows.
        groups: Its group. Groups are numbered from 0, and never decrease from one code to the next.
        low: The least number in its cell, or NaN if that holds no numbers.
        high: The greatest.
    """

    cells: np.ndarray
    shares: np.ndarray
    groups: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        """How many groups there are, and so how many inputs and outputs the column has in a network."""
        return int(self.groups[-1]) + 1

    @functools.cached_property
    def group_shares(self) -> np.ndarray:
        """Each group's share of the rows."""
        return np.bincount(self.groups, self.shares)

    @functools.cached_property
    def is_number(self) -> np.ndarray:
        """Whether each code stands for numbers."""
        return ~np.isnan(self.low)

    @functools.cached_property
    def normal_scores(self) -> np.ndarray:
        """Each code's place among the numbers, as a standard normal value; 0 for a code that is no number."""
        shares = self.shares[self.is_number]
        middle_ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
        scores = np.zeros(len(self))
        scores[self.is_number] = [NormalDist().inv_cdf(rank) for rank in middle_ranks]
        return scores

    @functools.cached_property
    def group_scores(self) -> np.ndarray:
        """The mean normal score of each group."""
        return np.bincount(self.groups, self.shares * self.normal_scores) / self.group_shares

    @functools.cached_property
    def score_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each code starts and ends among the normal scores. A code that is no number has no length."""
        shares = self.shares[self.is_number]
        borders = [NormalDist().inv_cdf(rank) for rank in (np.cumsum(shares) / shares.sum())[:-1]]
        lower, upper = np.zeros((2, len(self)))
        lower[self.is_number], upper[self.is_number] = [-_FAR_SCORE, *borders], [*borders, _FAR_SCORE]
        return lower, upper

    @functools.cached_property
    def shares_of_groups(self) -> np.ndarray:
        """Each code's share of the rows of its group."""
        return self.shares / self.group_shares[self.groups]

    def share_of_cell(self, cell: int) -> float:
        """The share of the rows that lie in a `cell`."""
        return float(self.shares[self.cells == cell].sum())

    def replace_barred(self, codes: np.ndarray, barred_cells: Sequence[int], random: Randomness) -> np.ndarray:
        """Draw again with `random`, at the real frequencies, each of some `codes` that is one of the `barred_cells`."""
        is_barred = np.isin(self.cells, barred_cells)
        is_redrawn = is_barred[codes]
        if is_barred.all() or not is_redrawn.any():
            return codes
        totals = np.cumsum(np.where(is_barred, 0, self.shares))
        codes = codes.copy()
        codes[is_redrawn] = totals.searchsorted(random.uniform(is_redrawn) * totals[-1], "right")
        return codes

    def draw_within(self, groups: np.ndarray, random: Randomness, logits: np.ndarray | None = None) -> np.ndarray:
        """Draw a code from each of some groups, at its real frequency there.

        Args:
            groups: One for each row.
            random: The source of randomness.
            logits: Those that the groups were drawn from, of shape (groups, rows). With them, a number leans towards
                the neighbouring group that suits its row better, so that a sharp edge does not become a staircase.
        """
        if self.width == len(self):
            return groups
        fractions = random.stratified()
        if logits is not None and self._neighbours is not None:
            tilts = self._tilts(groups, logits)
            fractions = np.log1p(fractions * np.expm1(tilts)) / tilts  # the quantiles of a density exp(tilt * x)
        group_starts = np.cumsum(self.group_shares) - self.group_shares
        ranks = group_starts[groups] + fractions * self.group_shares[groups]
        codes = np.cumsum(self.shares).searchsorted(ranks, "right")
        return np.minimum(codes, len(self) - 1)

    def _tilts(self, groups: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """How much the logarithm of each row's odds, over the usual ones, rises across its group. It is never 0."""
        assert self._neighbours is not None
        below, above, reach = (each[groups] for each in self._neighbours)
        rows, usual = np.arange(len(groups)), np.log(self.group_shares)
        rises = (logits[above, rows] - usual[above]) - (logits[below, rows] - usual[below])
        tilts = (rises * reach).clip(-_MAX_TILT, _MAX_TILT)
        return np.where(np.abs(tilts) < 1e-6, 1e-6, tilts)

    @functools.cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """For each group of several numbers: the next such below and above, and its length over their distance."""
        ranges = np.flatnonzero(np.bincount(self.groups, self.is_number) > 1)
        if len(ranges) < 2:
            return None
        below, above = np.arange(self.width), np.arange(self.width)
        below[ranges[1:]], above[ranges[:-1]] = ranges[:-1], ranges[1:]
        middles = np.cumsum(self.group_shares) - self.group_shares / 2
        distances = middles[above] - middles[below]
        return below, above, np.divide(self.group_shares, distances, out=np.zeros(self.width), where=distances > 0)
