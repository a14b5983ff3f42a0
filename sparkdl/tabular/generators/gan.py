"""The GAN for tables. The generator turns noise into logits, and draws a group for each column in turn.

Each draw shifts the logits of later columns by learnt couplings. Without them, columns would be independent given
the noise, and two that decide each other would take very long to learn.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkdl import autograd as A
from sparkdl import compiler, criteria, nn, optim, train
from sparkdl.autograd.indexing import OneHotArgmax
from sparkdl.autograd.state import Activated
from sparkdl.nn.activations import last_activation
from sparkdl.tabular.encoding.randomness import Randomness
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.generators.base import (
    LOGIT_LIMIT,
    Evidence,
    GeneratorTraining,
    TableGenerator,
    TrainingData,
    calibrate,
    draw_from_logits,
    probability_of,
)
from sparkdl.tabular.generators.segments import Segments

_NOISE_SIZE, _HIDDEN_UNITS = 64, 256
_LEARNING_RATE, _GRADIENT_PENALTY = 2e-3, 0.1
_COUPLING_SPEED = 4.0  # the couplings are stored divided by this, and so learn this much faster
_PAIR_LOSS_WEIGHT, _PAIR_SHARE_FLOOR = 10.0, 0.01
_MAX_PAIRED_WIDTH = 1500  # groups; a wider table goes without couplings and without matching pairs
_CERTAIN_LOGIT = 1e3
_CALIBRATION_DAMPINGS = (2, 2.5, 3, 3.5, 4, 4.5)


class GanGenerator(TableGenerator):
    """Draws rows with a GAN's generator.

    Args:
        encoding: The table's encoding.
        state: Holds `generator`, a network that gives the logits and then, if it has them, the couplings.
    """

    steps_a_batch = 2
    draws_conditions = False

    def __init__(self, encoding: TableEncoding, state: Mapping[str, Any]) -> None:
        self._encoding = encoding
        self._network: nn.Model = state["generator"]
        self._logits = nn.Model(self._network.inputs, self._network.outputs[0])
        self._couplings = compiler.function([], self._network.outputs[1:])()

    def __reduce__(self) -> tuple[Any, ...]:
        return GanGenerator, (self._encoding, {"generator": self._network})

    @staticmethod
    def default_steps(rows: int, as_format_1: bool = False) -> int:
        """Sixty times the root of the `rows`, from 2,000 to 16,000, of both networks together. So too `as_format_1`."""
        return 2 * int(np.clip(30 * math.sqrt(rows), 1000, 8000))

    @staticmethod
    def training(data: TrainingData, optimizer: optim.Updater | None, steps: int, seed: int) -> GeneratorTraining:
        """Set up a run on the `data`, with this `optimizer`, `steps` and `seed`.

        The generator that is kept is the running average of its weights."""
        encoding = data.encoding
        generator = _generator_network(encoding)
        discriminator = _network(encoding.width + len(encoding.columns), nn.Dense(1))
        schedule = optim.CosineDecay(_LEARNING_RATE, max(1, steps // 2))
        optimizer = optimizer or optim.Adam(schedule, beta1=0.5, beta2=0.99)
        task = train.GanTask(
            _TablePair(generator, discriminator, encoding=encoding, segments=Segments(encoding, data.as_format_1)),
            loss=_TableLoss(_GRADIENT_PENALTY, encoding),
            d_optimizer=optimizer,
            g_optimizer=optimizer,
            seed=seed,
        )

        def saved_state(progress: train.Progress) -> dict[str, Any]:
            assert progress.manager.average is not None
            averaged = task.pair.generator.copy()
            averaged.weights = progress.manager.average
            state = {"generator": averaged}
            calibrate(data, GanGenerator(encoding, state), _CALIBRATION_DAMPINGS)
            return state

        return GeneratorTraining(task, saved_state)

    def draw(self, given: np.ndarray, random: Randomness, evidence: Evidence | None = None) -> np.ndarray:
        """Draw rows from `random`, with the `given` codes of all conditions or context, and any `evidence`."""
        encoding, rows = self._encoding, random.rows
        every_row = np.arange(rows)
        one_hot = np.zeros((encoding.width, rows), np.float32)
        for start, column, codes in zip(encoding.group_starts, encoding.columns, given):
            one_hot[start + column.groups[codes], every_row] = 1
        noise = random.normal(_NOISE_SIZE)
        logits = self._logits.predict(np.hstack([noise, one_hot[: encoding.condition_width].T])).T

        all_codes = list(given)
        for position in range(len(given), len(encoding.columns)):
            start, stop = encoding.group_starts[position : position + 2]
            own_logits = logits[start:stop]
            for couplings in self._couplings:
                own_logits = own_logits + couplings[:start, start:stop].T @ one_hot[:start]
            column, own_logits = encoding.columns[position], np.ascontiguousarray(own_logits)
            allowed_logits = evidence.allowed(position, column, own_logits) if evidence else own_logits
            codes = column.draw_within(draw_from_logits(allowed_logits, random), random)
            if evidence:
                codes = evidence.apply(position, codes, probability_of(evidence.codes[position], column, own_logits))
            one_hot[start + column.groups[codes], every_row] = 1
            all_codes.append(codes)
        return np.array(all_codes)

    def shift_logits(self, shifts: np.ndarray) -> None:
        """Add `shifts`, which has a number for each group, to the last bias."""
        self._logits.parameters[-1].value += shifts


def _network(inputs: int, last_layer: nn.Dense) -> nn.Model:
    hidden_layers = [nn.Dense(_HIDDEN_UNITS, activation="leaky_relu") for _ in range(2)]
    return nn.Sequential(nn.Input(inputs), *hidden_layers, last_layer)


def _generator_network(encoding: TableEncoding) -> nn.Model:
    """It starts by giving each column its real shares, regardless of the others."""
    last_layer = nn.Dense(encoding.width, kernel_initializer=nn.initializers.RandomNormal(0, 0.02))
    logits = _network(_NOISE_SIZE + encoding.condition_width, last_layer)
    logits.parameters[-1].value = np.log(encoding.group_shares).clip(min=-LOGIT_LIMIT / 2)
    if encoding.width > _MAX_PAIRED_WIDTH:
        return logits
    is_earlier = _is_earlier(encoding)
    couplings = A.parameter(np.zeros(is_earlier.shape, np.float32), name="couplings") * (_COUPLING_SPEED * is_earlier)
    return nn.Model(logits.inputs, [*logits.outputs, couplings])


def _is_earlier(encoding: TableEncoding) -> np.ndarray:
    """Of shape (width, width): whether one group's column is drawn before another's."""
    return encoding.column_of_group[:, None] < encoding.column_of_group


@dataclass(frozen=True, kw_only=True)
class _TablePair(train.GanPair):
    """The given is a real row's one-hot groups in the condition columns, which the generated row then has too."""

    encoding: TableEncoding
    segments: Segments

    def __post_init__(self) -> None:
        """These networks are built to fit each other, and need no checks."""

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return (_NOISE_SIZE,)

    def batch(self, *, training: bool) -> tuple[dict[str, A.Variable], A.Variable, A.Variable | None]:
        codes = A.placeholder((None, len(self.encoding.columns)), name="features")
        real = self.segments.one_hot(codes)
        condition_width = self.encoding.condition_width
        return {"features": codes}, real, real[:, :condition_width] if condition_width else None

    def generate(self, noise: A.Variable, given: A.Variable | None = None, *, training: bool) -> A.Variable:
        """Hard draws by the Gumbel-max trick, with the gradient of their probabilities (Bengio et al. 2013)."""
        encoding = self.encoding
        outputs = self.generator(noise if given is None else A.concat([noise, given], 1))
        logits, *couplings = outputs if isinstance(outputs, list) else [outputs]
        if given is not None:
            logits = A.concat([_CERTAIN_LOGIT * given, logits[:, given.shape[1] :]], 1)
        uniform = A.clip(A.random_uniform(logits), 1e-7, 1 - 1e-7)
        with_gumbel_noise = logits - A.log(-A.log(uniform))
        column_widths = tuple(np.diff(encoding.group_starts).tolist())
        one_hot = OneHotArgmax(column_widths)(with_gumbel_noise, *couplings)

        coupled_logits = logits + one_hot @ couplings[0] if couplings else logits
        odds = A.exp(A.clip(coupled_logits, -LOGIT_LIMIT, LOGIT_LIMIT))
        probabilities = odds * self.segments.repeat(1 / self.segments.sum(odds))
        straight_through = one_hot + (probabilities - A.stop_gradient(probabilities))
        return Activated("draw")(straight_through, probabilities)

    def score(self, rows: A.Variable, given: A.Variable | None, *, training: bool, effects: bool = False) -> A.Variable:
        """Beside the groups, the discriminator sees where each lies among its column's numbers."""
        group_scores = np.concatenate([column.group_scores for column in self.encoding.columns])
        column_scores = self.segments.weighted_sum(rows, group_scores)
        return self.discriminator(A.concat([rows, column_scores], 1))


@dataclass(frozen=True)
class _TableLoss(criteria.Relativistic):
    """The generator also matches how often each two groups occur together, rare pairs counting for more.

    Multiplying the errors of the batch's two halves, in place of squaring one, takes sampling noise out of the mean.
    """

    encoding: Any = None

    def generator_loss(self, round: criteria.Round) -> A.Variable:
        loss, encoding = super().generator_loss(round), self.encoding
        if encoding.width > _MAX_PAIRED_WIDTH:
            return loss
        _, probabilities = last_activation(round.fake)
        errors = []
        for half in (slice(0, None, 2), slice(1, None, 2)):
            fake, real = A.stop_gradient(round.fake)[half], round.real[half]
            # One product gives the counts of fake pairs less those of real ones.
            count_errors = A.concat([fake, real]).T @ A.concat([probabilities[half], -real])
            errors.append(count_errors * (1 / A.maximum(A.count(real, 0), 1)))
        pair_shares = np.outer(encoding.group_shares, encoding.group_shares)
        weights = _is_earlier(encoding) / (pair_shares + _PAIR_SHARE_FLOOR) / len(encoding.columns) ** 2
        return loss + A.sum(errors[0] * errors[1] * (2 * _PAIR_LOSS_WEIGHT * weights))
