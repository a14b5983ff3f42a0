"""The autoregressive generator: a masked network gives the odds of each column from the columns before it."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkdl import optim, train
from sparkdl.tabular.encoding.randomness import Randomness
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.generators.anchors import Anchors, find_anchors, score_points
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
from sparkdl.tabular.generators.masked_network import LOG_SCALE_LIMIT, MaskedNetwork, describe_misses

_LEARNING_RATE, _FORMAT_1_LEARNING_RATE, _WARMUP_STEPS = 6e-3, 3e-3, 50
_VALIDATIONS, _PATIENCE = 20, 8
_TOLERANCE = 0.01  # of likelihood for each column: within it, later weights are better, having settled at a lower rate
_CALIBRATION_DAMPINGS = (1.5, 2, 3)
_ANCHOR = "anchor_"  # starts the saved name of each field of the anchors
_RARE_SHARE, _MIN_RARE_GROUPS = 0.003, 16
_TILE_ROWS = 64
_ROW_PADDING = 16  # keeps rows of an array that lie a power of two apart from crowding the same sets of the cache


@dataclass(frozen=True)
class _Layer:
    """A part of a layer, for values of shape (units, rows). It reads only as many units as its kernel is wide."""

    kernel: np.ndarray
    bias: np.ndarray | None = None

    @staticmethod
    def of(kernel: np.ndarray, bias: np.ndarray | None = None) -> _Layer:
        return _Layer(kernel.T.copy(), None if bias is None else bias[:, None].copy())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        (units, depth), rows = self.kernel.shape, values.shape[1]
        out = np.empty((units, rows), np.float32)
        # The product goes in tiles so small that BLAS need not pack them first.
        tile = math.gcd(rows, _TILE_ROWS)
        tiled_values = values[:depth].reshape(depth, rows // tile, tile).swapaxes(0, 1)
        tiled_out = out.reshape(units, rows // tile, tile).swapaxes(0, 1)
        np.matmul(self.kernel, tiled_values, tiled_out)
        return out if self.bias is None else np.add(out, self.bias, out=out)


@dataclass(frozen=True)
class _InputLayer:
    """A part of a layer that reads the inputs. Rare groups are nearly always 0, so they stay out of the product."""

    common: _Layer
    rare_kernel: np.ndarray

    def __call__(self, inputs: np.ndarray, rare_hits: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        out = self.common(inputs)
        for rows, rare_groups in rare_hits:
            out[:, rows] += self.rare_kernel[rare_groups].T
        return out


@dataclass(frozen=True)
class _ColumnStep:
    """The parts of the network that draw one column, and that can be computed once it is drawn."""

    last: _Layer
    direct: _InputLayer | None
    inputs: slice  # the column's own, when inputs are ordered by column: common groups, score, and any other numbers
    is_rare: np.ndarray  # for each of its groups
    places: np.ndarray  # of each group: among the column's own inputs, or among the rare groups of all columns
    units: slice  # the hidden units for which this is the last column that they see
    first: _InputLayer
    second: _Layer


@dataclass(frozen=True)
class _AnchorMixture:
    """A logistic distribution around each of a column's anchors. Each array has the shape (anchors, rows)."""

    gate_logits: np.ndarray
    guesses: np.ndarray
    shifts: np.ndarray
    scales: np.ndarray

    def redraw(self, codes: np.ndarray, number_codes: np.ndarray, upper: np.ndarray, random: Randomness) -> None:
        """In each row whose gates choose an anchor, replace the code with one that is drawn around that anchor."""
        choices = draw_from_logits(np.vstack([self.gate_logits, np.zeros_like(self.gate_logits[:1])]), random)
        is_redrawn = choices < len(self.gate_logits)  # the last choice is to keep the code
        chosen = choices[is_redrawn], np.flatnonzero(is_redrawn)
        drawn = self.guesses[chosen] + self.scales[chosen] * (self.shifts[chosen] + random.logistic(is_redrawn))
        codes[is_redrawn] = number_codes[upper[number_codes[:-1]].searchsorted(drawn)]

    def mix(self, probabilities: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """The probability of the code between these edges in each row, given what the groups alone give it."""
        gates = np.exp(self.gate_logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT))
        below_lower, below_upper = (
            np.tanh(((edges - self.guesses) / self.scales - self.shifts) / 2) / 2 for edges in (lower, upper)
        )
        return (probabilities + (gates * (below_upper - below_lower)).sum(0)) / (1 + gates.sum(0))


class AutoregressiveGenerator(TableGenerator):
    """Draws a column at a time, so each hidden unit and each output is computed once, from just what it may see.

    Args:
        encoding: The table's encoding.
        state: The network's weights, the `degrees` of its hidden units, and each field of its anchors.
    """

    def __init__(self, encoding: TableEncoding, state: Mapping[str, Any]) -> None:
        anchors = Anchors(**{name.removeprefix(_ANCHOR): state[name] for name in state if name.startswith(_ANCHOR)})
        self._network = MaskedNetwork(encoding, anchors, state["degrees"])
        self._anchored = set(anchors.columns.tolist())
        self._weights = state

    @staticmethod
    def default_steps(rows: int, as_format_1: bool = False) -> int:
        """Fourteen times the root of the `rows`, from 500 to 6,000; or, `as_format_1`, what that format's runs took."""
        factor, most = (17, 10_000) if as_format_1 else (14, 6000)
        return int(np.clip(factor * math.sqrt(rows), 500, most))

    @staticmethod
    def training(data: TrainingData, optimizer: optim.Updater | None, steps: int, seed: int) -> GeneratorTraining:
        """Set up a run on the `data`, with this `optimizer`, `steps` and `seed`.

        It stops early if held-out rows become less likely."""
        encoding = data.encoding
        anchors = find_anchors(encoding, data.sample, data.as_format_1)
        network = MaskedNetwork(encoding, anchors)
        rate = _FORMAT_1_LEARNING_RATE if data.as_format_1 else _LEARNING_RATE
        optimizer = optimizer or optim.Adam(optim.Warmup(optim.Poly(rate, 1, steps), _WARMUP_STEPS))
        task = train.SupervisedTask(network.model(), None, optimizer, seed=seed)

        def saved_state(_: train.Progress) -> dict[str, Any]:
            saved_anchors = {_ANCHOR + name: array for name, array in vars(anchors).items() if array is not None}
            state = network.weights(task.network) | {"degrees": network.degrees} | saved_anchors
            calibrate(data, AutoregressiveGenerator(encoding, state), _CALIBRATION_DAMPINGS)
            return state

        if not data.has_held_out_rows:
            return GeneratorTraining(task, saved_state)
        interval, tolerance = max(1, steps // _VALIDATIONS), _TOLERANCE * len(encoding.columns)
        return GeneratorTraining(task, saved_state, train.Validation(interval, _PATIENCE, tolerance=tolerance))

    def shift_logits(self, shifts: np.ndarray) -> None:
        """Add `shifts`, which has a number for each group, to the last bias."""
        self._weights["last_bias"][: len(shifts)] += shifts
        vars(self).pop("_steps", None)

    def draw(self, given: np.ndarray, random: Randomness, evidence: Evidence | None = None) -> np.ndarray:
        """Draw rows from `random`, with the `given` codes of the first columns and any `evidence` on the others."""
        network, columns, rows = self._network, self._network.encoding.columns, random.rows
        ends = np.cumsum([self._steps[-1].inputs.stop, len(network.degrees), len(network.degrees)])
        # With whole tiles only, BLAS gives a row the same result whatever the size of its batch.
        tiled_rows = math.ceil(rows / _TILE_ROWS) * _TILE_ROWS
        activations = np.empty((ends[-1], tiled_rows + _ROW_PADDING), np.float32)[:, :tiled_rows]
        inputs, first, hidden = np.split(activations, ends[:-1])
        all_codes = np.empty((len(columns), rows), np.intp)
        guesses = None
        rare_hits: list[tuple[np.ndarray, np.ndarray]] = []

        for position, (step, column) in enumerate(zip(self._steps, columns)):
            if position < len(given):
                codes = given[position]
            else:
                outputs = step.last(hidden)
                if step.direct:
                    outputs += step.direct(inputs, rare_hits)
                codes = self._draw_column(position, outputs[:, :rows], guesses, random, evidence)
            all_codes[position] = codes

            scores = column.normal_scores[codes]
            misses = () if guesses is None else describe_misses(scores - guesses, np)
            guesses = self._guesses(position + 1, all_codes) if position + 1 in self._anchored else None
            groups = column.groups[codes]
            is_rare = step.is_rare[groups]
            if is_rare.any():
                rare_hits.append((np.flatnonzero(is_rare), step.places[groups[is_rare]]))
            own_inputs, score_place = inputs[step.inputs], np.count_nonzero(~step.is_rare)
            own_inputs[:] = 0
            own_inputs[np.where(is_rare, score_place, step.places[groups]), np.arange(rows)] = 1
            own_inputs[score_place, :rows] = scores  # This overwrites what the rare groups have just set.
            numbers = [*misses, *([] if guesses is None else [guesses])]
            if position in network.embeddings.columns:
                numbers.append(self._weights[network.embeddings.name(position)][codes].T)
            if numbers:
                own_inputs[score_place + 1 :, :rows] = np.vstack(numbers)
            np.maximum(step.first(inputs, rare_hits), 0, out=first[step.units])
            np.add(np.maximum(step.second(first), 0), first[step.units], out=hidden[step.units])
        return all_codes

    def _draw_column(
        self,
        position: int,
        outputs: np.ndarray,
        guesses: np.ndarray | None,
        random: Randomness,
        evidence: Evidence | None,
    ) -> np.ndarray:
        network, column = self._network, self._network.encoding.columns[position]
        logits = outputs[: column.width]
        allowed_logits = evidence.allowed(position, column, logits) if evidence else logits
        groups = draw_from_logits(allowed_logits, random)
        codes = column.draw_within(groups, random, None if network.is_format_1 else logits).astype(np.intp)
        mixture = None
        if guesses is not None:
            gate_logits, shifts, log_scales = outputs[column.width :].reshape(3, len(guesses), -1)
            usual_log_scales = network.anchors.log_scales[network.anchors.own(position), None]
            scales = np.exp(log_scales.clip(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT) + usual_log_scales)
            mixture = _AnchorMixture(gate_logits, guesses, shifts, scales)
            mixture.redraw(codes, np.flatnonzero(column.is_number), network.edges(position)[1], random)
        if evidence is None:
            return codes
        known = evidence.codes[position]
        probabilities = probability_of(known, column, logits)
        if mixture:
            probabilities = mixture.mix(probabilities, *(edges[known] for edges in network.edges(position)))
        return evidence.apply(position, codes, probabilities)

    def _guesses(self, position: int, all_codes: np.ndarray) -> np.ndarray:
        """Where the anchors of a column lie, of shape (anchors, rows), from the codes of the columns before it."""
        network, anchors, columns = self._network, self._network.anchors, self._network.encoding.columns
        own = anchors.own(position)
        guesses = np.zeros((anchors.per_column, all_codes.shape[1]))
        for other in np.flatnonzero(anchors.slopes[:, own].any(1)):
            guesses += anchors.slopes[other, own, None] * network.lines[other].middles[all_codes[other]]
        guesses += anchors.intercepts[own, None]
        if anchors.score_slopes is None:
            return guesses
        guesses = np.interp(guesses, *score_points(columns[position], network.lines[position]))
        for other in np.flatnonzero(anchors.score_slopes[:, own].any(1)):
            guesses += anchors.score_slopes[other, own, None] * columns[other].normal_scores[all_codes[other]]
        return guesses

    @functools.cached_property
    def _steps(self) -> list[_ColumnStep]:
        network, weights, encoding = self._network, self._weights, self._network.encoding
        rare_by_column = [column.group_shares < _RARE_SHARE for column in encoding.columns]
        rare_by_column = [is_rare & (is_rare.sum() >= _MIN_RARE_GROUPS) for is_rare in rare_by_column]
        rare = np.flatnonzero(np.concatenate(rare_by_column))
        input_order = np.argsort(network.input_columns, kind="stable")
        common = input_order[~np.isin(input_order, rare)]
        borders = np.arange(len(network.lines) + 1)
        input_starts, rare_starts = (network.input_columns[each].searchsorted(borders) for each in (common, rare))
        unit_starts = network.degrees.searchsorted(borders)

        def input_layer(kernel: np.ndarray, columns: int, bias: np.ndarray | None = None) -> _InputLayer:
            common_layer = _Layer.of(kernel[common[: input_starts[columns]]], bias)
            return _InputLayer(common_layer, kernel[rare[: rare_starts[columns]]])

        steps = []
        for position, is_rare in enumerate(rare_by_column):
            inputs = slice(input_starts[position], input_starts[position + 1])
            places = np.where(is_rare, rare_starts[position] + np.cumsum(is_rare), np.cumsum(~is_rare)) - 1
            units = slice(unit_starts[position], unit_starts[position + 1])
            outputs = network.output_columns == position
            direct = input_layer(weights["direct"][:, outputs], position) if "direct" in weights else None
            last = _Layer.of(weights["last"][: units.start, outputs], weights["last_bias"][outputs])
            first = input_layer(weights["first"][:, units], position + 1, weights["first_bias"][units])
            second = _Layer.of(weights["second"][: units.stop, units], weights["second_bias"][units])
            steps.append(_ColumnStep(last, direct, inputs, is_rare, places, units, first, second))
        return steps
