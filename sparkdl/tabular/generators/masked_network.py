"""The autoregressive generator's network: its inputs, and the likelihood that it is trained on.

A code's probability is that of its group, times its real share of the group. For a column with anchors, this is
mixed with a logistic distribution around each anchor.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from sparkdl import autograd as A
from sparkdl import nn
from sparkdl.autograd.segments import PiecewiseLinear
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.generators.anchors import Anchors, NumberLine, score_points
from sparkdl.tabular.generators.base import LOGIT_LIMIT
from sparkdl.tabular.generators.embeddings import Embeddings
from sparkdl.tabular.generators.masked_layers import MaskedLayers
from sparkdl.tabular.generators.segments import Segments

LOG_SCALE_LIMIT = 8.0
_FIRST_GATE_LOGIT = -1
_MIN_UNITS, _MAX_UNITS, _MAX_FORMAT_1_UNITS = 256, 512, 1024
_UNITS_A_COLUMN = 16
_MAX_KERNEL_WEIGHTS = 1_000_000  # a wider table gets fewer hidden units, down to the least
_NEAR_MISS = 0.01  # in normal scores


def describe_misses(misses: Any, ops: Any) -> tuple[Any, Any]:
    """Two inputs for each of an anchor's `misses`: its side, and its size. `ops` is NumPy or autograd."""
    sizes = ops.abs(misses) + _NEAR_MISS
    return misses / ops.sqrt(sizes), ops.log(sizes) * 0.5 + 1


class MaskedNetwork:
    """Gives the probability of each column's code from the columns before it.

    Inputs are each column's group, one-hot; each column's normal score; and for all anchors, the sides and the sizes
    of their misses and their guesses; and the embeddings. A guess counts as an input of the column before its own.
    Outputs are a logit for each group, and then the gates, the shifts and the log scales of all anchors.

    Args:
        encoding: The table's encoding.
        anchors: Its anchors.
        degrees: For each hidden unit, the last column that it sees, in ascending order. By default they are spread
            evenly.

    Attributes:
        embeddings: Those of its large categories.
        is_format_1: Whether its anchors are those of format 1, which measure on the lines and are no inputs.
        input_columns: The column that each input is about.
        output_columns: The column that each output is about.
    """

    def __init__(self, encoding: TableEncoding, anchors: Anchors, degrees: np.ndarray | None = None) -> None:
        self.embeddings = Embeddings(encoding)
        self.encoding = encoding
        self.anchors = anchors
        self.is_format_1 = anchors.score_slopes is None
        self.lines = [NumberLine.of(column) for column in encoding.columns]
        columns = len(encoding.columns)
        self.degrees = self._even_degrees() if degrees is None else degrees
        self.input_columns = np.append(encoding.column_of_group, np.arange(columns))
        if not self.is_format_1:
            anchored = self._anchor_columns
            self.input_columns = np.concatenate([self.input_columns, anchored, anchored, anchored - 1])
        self.input_columns = np.append(self.input_columns, self.embeddings.input_columns)
        self.output_columns = np.append(encoding.column_of_group, np.tile(self._anchor_columns, 3))
        self._layers = MaskedLayers(encoding, self.input_columns, self.degrees, self.output_columns)

    def model(self) -> nn.Model:
        """A model from a row's codes to its negative log-likelihood."""
        codes = nn.Input(len(self.encoding.columns))
        return nn.Model(codes, self._negative_log_likelihood(codes))

    def weights(self, trained: nn.Model) -> dict[str, np.ndarray]:
        """The kernels, with their masks applied, and the biases of a `trained` copy of `model`, by name."""
        values = {parameter.name: parameter.value for parameter in trained.parameters if parameter.name}
        if self.is_format_1:
            return self._layers.format_1_weights(values)
        return self._layers.weights(values) | self.embeddings.weights(values)

    def edges(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each code of the column at this `position` starts and ends, in the measure of the anchors."""
        if self.is_format_1 or position not in self.anchors.columns:
            return self.lines[position].lower, self.lines[position].upper
        return self.encoding.columns[position].score_edges

    @property
    def _anchor_columns(self) -> np.ndarray:
        return np.repeat(self.anchors.columns, self.anchors.per_column)

    def _even_degrees(self) -> np.ndarray:
        first = max(0, self.encoding.context - 1)  # Every unit sees the whole context.
        columns = self.encoding.columns[first:]
        if self.is_format_1:
            units = min(_UNITS_A_COLUMN * len(columns), _MAX_FORMAT_1_UNITS)
        else:
            varied = sum(column.width > 2 for column in columns)
            units = min(_UNITS_A_COLUMN * varied, _MAX_UNITS, _MAX_KERNEL_WEIGHTS // self.encoding.width)
        units = max(_MIN_UNITS, units)
        return first + np.arange(units) * max(1, len(columns) - 1) // units

    def _first_last_bias(self) -> np.ndarray:
        """Training starts by giving each column its real shares, regardless of the others."""
        width, bias = self.encoding.width, np.zeros(len(self.output_columns), np.float32)
        bias[:width] = np.log(self.encoding.group_shares)
        bias[width : width + len(self._anchor_columns)] = _FIRST_GATE_LOGIT
        return bias

    def _negative_log_likelihood(self, codes: A.Variable) -> A.Variable:
        encoding, segments = self.encoding, Segments(self.encoding, self.is_format_1)
        one_hot = segments.one_hot(codes) if self.is_format_1 else segments.sparse_one_hot(codes)
        scores = encoding.look_up((column.normal_scores for column in encoding.columns), codes)
        guesses = None
        if self.is_format_1:
            outputs = self._layers.format_1_outputs(A.concat([one_hot, scores], 1), self._first_last_bias())
        else:
            numbers = [scores]
            if len(self.anchors.columns):
                guesses = self._guessed_scores(codes, scores)
                numbers += [*describe_misses(scores @ self._to_columns.T - guesses, A), guesses]
            numbers += self.embeddings.inputs(codes)
            outputs = self._layers.outputs(one_hot, A.concat(numbers, 1), self._first_last_bias())

        odds = A.exp(A.clip(outputs[:, : encoding.width], -LOGIT_LIMIT, LOGIT_LIMIT))
        within_group = encoding.look_up((column.shares_of_groups for column in encoding.columns), codes)
        probabilities = segments.sum(odds * one_hot) / segments.sum(odds) * within_group
        if len(self.anchors.columns):
            probabilities = self._mix_in_anchors(probabilities, outputs, codes, guesses)
        if encoding.context:
            probabilities = probabilities[:, encoding.context :]
        return -A.sum(A.log(probabilities + 1e-18), 1, keepdims=True)

    @functools.cached_property
    def _to_columns(self) -> np.ndarray:
        """Of shape (anchors, columns). Products with it carry values from anchors to their columns, and back."""
        return (self._anchor_columns[:, None] == np.arange(len(self.lines))).astype(np.float32)

    def _guessed_numbers(self, codes: A.Variable) -> A.Variable:
        middles = self.encoding.look_up((line.middles for line in self.lines), codes)
        return middles @ self.anchors.slopes + self.anchors.intercepts

    def _guessed_scores(self, codes: A.Variable, scores: A.Variable) -> A.Variable:
        points = [score_points(self.encoding.columns[each], self.lines[each]) for each in self.anchors.columns]
        point_x, point_y = (A.constant(np.concatenate(side), "float32") for side in zip(*points))
        assert self.anchors.score_slopes is not None
        to_scores = PiecewiseLinear(tuple(len(x) for x, _ in points))
        return to_scores(self._guessed_numbers(codes), point_x, point_y) + scores @ self.anchors.score_slopes

    def _mix_in_anchors(
        self, probabilities: A.Variable, outputs: A.Variable, codes: A.Variable, guesses: A.Variable | None
    ) -> A.Variable:
        """In each column's mixture, the groups have the weight 1 and each anchor has that of its gate."""
        anchors, to_columns = self.anchors, self._to_columns
        starts = [self.encoding.width + part * len(to_columns) for part in range(4)]
        gate_logits, shifts, log_scales = (outputs[:, starts[part] : starts[part + 1]] for part in range(3))

        gates = A.exp(A.clip(gate_logits, -LOGIT_LIMIT, LOGIT_LIMIT))
        sharpness = A.exp(-(A.clip(log_scales, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT) + anchors.log_scales))
        centers = self._guessed_numbers(codes) if guesses is None else guesses

        def probability_below(side: int) -> A.Variable:
            edges = self.encoding.look_up((self.edges(each)[side] for each in range(len(self.lines))), codes)
            distances = (edges @ to_columns.T - centers) * sharpness - shifts
            return A.sigmoid(A.clip(distances, -LOGIT_LIMIT, LOGIT_LIMIT))

        below_lower, below_upper = probability_below(0), probability_below(1)
        near_anchors = (gates * A.maximum(below_upper - below_lower, 0)) @ to_columns
        return (probabilities + near_anchors) / (1 + gates @ to_columns)
