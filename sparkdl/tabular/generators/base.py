"""What every generator of tables does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparkdl import optim, train
from sparkdl.tabular.encoding.codes import ColumnCodes
from sparkdl.tabular.encoding.randomness import BlockRandomness, Randomness
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.sampling.conditions import Conditions

LOGIT_LIMIT = 25.0
UNKNOWN = -1  # in place of a code
_CALIBRATION_ELEMENTS = 1 << 23
_PRIOR_ROWS = 50  # added to a group's count in a sample, so that chance there shifts little
_MAX_DRAW_ROWS = 8192
_DRAW_ELEMENTS = 1 << 22  # groups times rows in one draw, which bounds its memory


@dataclass(frozen=True)
class TrainingData:
    """What the driver knows of the rows that a generator will be trained on.

    Args:
        encoding: Their encoding.
        conditions: The combinations that their condition columns have.
        sample: The codes of a few thousand of them, of shape (rows, columns).
        has_held_out_rows: Whether there are other rows, on which training can be scored.
        as_format_1: Whether to build the very graph that format 1 did, in order to resume one of its checkpoints.
    """

    encoding: TableEncoding
    conditions: Conditions
    sample: np.ndarray
    has_held_out_rows: bool
    as_format_1: bool = False


@dataclass(frozen=True)
class GeneratorTraining:
    """How to train a generator.

    Args:
        task: What to train, on the input `features`, which holds each row's codes.
        saved_state: Gives the generator's state from the run as it stands.
        validation: When to score the held-out rows, and to stop early.
    """

    task: train.Task
    saved_state: Callable[[train.Progress], dict[str, Any]]
    validation: train.Validation | None = None


class Evidence:
    """Codes that some rows are known to have. A generator takes them in place of its own draws, and weighs each row.

    Args:
        codes: Of shape (columns, rows), with `UNKNOWN` for each that is to be drawn.
        barred_cells: For each column, the cells that must not be drawn.

    Attributes:
        log_weights: For each row, the logarithm of the probability of its known codes, given those drawn before them.
    """

    def __init__(self, codes: np.ndarray, barred_cells: Sequence[Sequence[int]]) -> None:
        self.codes = codes
        self.log_weights = np.zeros(codes.shape[1])
        self._barred_cells = barred_cells

    def allowed(self, position: int, column: ColumnCodes, logits: np.ndarray) -> np.ndarray:
        """The `logits` of the `column` at this `position`, with no chance for a group that is one barred cell."""
        is_barred = np.isin(column.cells, self._barred_cells[position]) & (column.shares_of_groups == 1)
        logits = logits.copy()
        logits[column.groups[is_barred]] = -LOGIT_LIMIT
        return logits

    def apply(self, position: int, drawn: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The codes of the column at this `position`: the known ones, which have `probabilities`, or those `drawn`."""
        is_known = self.codes[position] != UNKNOWN
        self.log_weights += np.where(is_known, np.log(probabilities + 1e-18), 0)
        return np.where(is_known, self.codes[position], drawn)


class TableGenerator(ABC):
    """A trained network that draws rows of codes. Its class knows how to train one.

    Args:
        encoding: The table's encoding.
        state: What `GeneratorTraining.saved_state` gave. Its names are those of a saved model's contents.

    Attributes:
        steps_a_batch: How many steps of training are taken for each batch that counts towards an epoch.
        draws_conditions: Whether it can draw the condition columns itself, or must be given them.
    """

    steps_a_batch: ClassVar[int] = 1
    draws_conditions: ClassVar[bool] = True

    @abstractmethod
    def __init__(self, encoding: TableEncoding, state: Mapping[str, Any]) -> None: ...

    @staticmethod
    @abstractmethod
    def default_steps(rows: int, as_format_1: bool = False) -> int:
        """How long to train on so many `rows`; `as_format_1`, in order to resume one of that format's checkpoints."""

    @staticmethod
    @abstractmethod
    def training(data: TrainingData, optimizer: optim.Updater | None, steps: int, seed: int) -> GeneratorTraining:
        """Build the networks and their objective.

        Args:
            data: The rows.
            optimizer: The user's, or `None` for the default.
            steps: How long the run will be, for the schedule of the learning rate.
            seed: Decides the first weights and the noise.
        """

    @abstractmethod
    def shift_logits(self, shifts: np.ndarray) -> None:
        """Add `shifts`, which has a number for each group, to the last bias in the state that it was made from."""

    @abstractmethod
    def draw(self, given: np.ndarray, random: Randomness, evidence: Evidence | None = None) -> np.ndarray:
        """Draw codes, of shape (columns, rows).

        Args:
            given: The codes of the first columns, of shape (given columns, rows).
            random: The source of randomness.
            evidence: What is known of later columns.
        """


def calibrate(data: TrainingData, generator: TableGenerator, dampings: Sequence[float]) -> None:
    """Shift a generator's logits until each column's groups have their real shares.

    Args:
        data: The rows that it was trained on.
        generator: The generator.
        dampings: For each round, what to divide the shifts by, since columns move each other.
    """
    encoding, random = data.encoding, np.random.default_rng(0)
    rows = _CALIBRATION_ELEMENTS // max(256, encoding.width)
    if encoding.context:
        # The sample has equally many rows of each subject, so its contexts lead to its own shares, not to the table's.
        real_shares, prior_share = _group_shares(encoding, data.sample.T), _PRIOR_ROWS / len(data.sample)
    else:
        real_shares, prior_share = encoding.group_shares, 1 / rows
    for damping in dampings:
        if encoding.context:
            given = data.sample[random.integers(len(data.sample), size=rows), : encoding.context].T
        else:
            given = data.conditions.draw(rows, random)
        drawn_shares = _group_shares(encoding, generator.draw(given.astype(np.intp), BlockRandomness(random, rows)))
        shortfalls = np.log((real_shares + prior_share) / (drawn_shares + prior_share))
        generator.shift_logits(shortfalls / damping)


def _group_shares(encoding: TableEncoding, all_codes: np.ndarray) -> np.ndarray:
    """The share of the rows in each group of each column, end to end, for codes of shape (columns, rows)."""
    counts = [
        np.bincount(column.groups[codes], minlength=column.width) for column, codes in zip(encoding.columns, all_codes)
    ]
    return np.concatenate(counts) / len(all_codes[0])


def rows_a_draw(encoding: TableEncoding) -> int:
    """How many rows of a table with this `encoding` to draw at once. It is a power of two."""
    halvings = max(1, (_MAX_DRAW_ROWS * encoding.width // _DRAW_ELEMENTS).bit_length())
    return _MAX_DRAW_ROWS >> halvings


def probability_of(codes: np.ndarray, column: ColumnCodes, logits: np.ndarray) -> np.ndarray:
    """The probability of each row's entry of the `codes` of a `column`, given its groups' `logits`."""
    odds = np.exp(logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT))
    return odds[column.groups[codes], np.arange(len(codes))] / odds.sum(0) * column.shares_of_groups[codes]


def draw_from_logits(logits: np.ndarray, random: Randomness) -> np.ndarray:
    """A choice for each row, by the softmax of `logits` of shape (choices, rows), drawn with `random`."""
    totals = logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT)
    np.exp(totals, out=totals)
    for choice in range(1, len(totals)):
        totals[choice] += totals[choice - 1]  # cumsum along this axis is several times slower
    thresholds = totals[-1] * random.stratified().astype(np.float32)
    return (totals[:-1] < thresholds).sum(0, np.int16)
