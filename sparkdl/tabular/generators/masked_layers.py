"""The layers of the autoregressive generator's network (MADE, Germain et al. 2015).

They are two hidden layers and a direct path, masked so that a column's outputs depend only on the columns before it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from sparkdl import autograd as A
from sparkdl import nn
from sparkdl.nn.initializers import draw
from sparkdl.tabular.encoding.table import TableEncoding
from sparkdl.tabular.generators.smoothing import Smoothing

# The precision of a normal prior on each kernel, by its saved name. It counts for less the more rows there are.
_PRIORS = {"first": 10, "second": 10, "last": 30, "direct": 30}
_MAX_DROPOUT, _DROPOUT_ROWS, _FORMAT_1_DROPOUT_ROWS = 0.2, 2500, 6000
# A table of more rows than this is harder to memorise, and gets only a share of those priors and that dropout.
_SMALL_ROWS, _LEAST_REGULARIZATION = 5000, 0.4
_MAX_DIRECT_WEIGHTS = 3_000_000  # in the path from inputs straight to outputs; a wider table goes without
_BLOCK_WIDTH = 192
_BIASES = ("first_bias", "second_bias", "last_bias")


class MaskedLayers:
    """Builds the layers for training, and gives their kernels in the whole form in which they are saved.

    Args:
        encoding: The table's encoding.
        input_columns: The column that each input is about. The first inputs are the groups.
        degrees: For each hidden unit, the last column that it sees, in ascending order.
        output_columns: The column that each output is about. The first outputs are the groups.
    """

    def __init__(
        self, encoding: TableEncoding, input_columns: np.ndarray, degrees: np.ndarray, output_columns: np.ndarray
    ) -> None:
        self._encoding, self._degrees = encoding, degrees
        self._input_columns, self._output_columns = input_columns, output_columns
        self._has_direct_path = len(input_columns) * len(output_columns) <= _MAX_DIRECT_WEIGHTS
        self._spreads = {"first": 1 / math.sqrt(len(encoding.columns)), "second": 1 / math.sqrt(len(degrees))}

        # A column such as the date of birth is worth few rows, however many repeat it. Scaling the weights that
        # touch it makes their prior as strong as in a table of that few rows, so that subjects are not memorised.
        worth = encoding.effective_rows
        self._fewest_rows = encoding.rows if worth is None else float(worth.min())
        self._scales = np.ones(len(encoding.columns)) if worth is None else np.sqrt(worth / encoding.rows)

    def outputs(self, one_hot: A.Variable, numbers: A.Variable, last_bias: np.ndarray) -> A.Variable:
        """The network's outputs.

        Args:
            one_hot: The inputs that are groups. Products read only those that are 1.
            numbers: The other inputs.
            last_bias: Its first value.
        """
        smoothing = Smoothing.of(self._encoding)
        masks = self._part_masks(smoothing)
        regularization = float(np.clip(_SMALL_ROWS / self._fewest_rows, _LEAST_REGULARIZATION, 1))
        dropout = nn.Dropout(min(_MAX_DROPOUT, regularization * _DROPOUT_ROWS / self._fewest_rows))

        def masked_product(x: A.Variable, name: str) -> A.Variable:
            products = [
                x[:, : len(mask)] @ self._masked_parameter(f"{name}_{start}", mask, regularization)
                for start, mask in _blocks(masks[name])
            ]
            return A.concat(products, 1) if len(products) > 1 else products[0]

        first_bias, second_bias, output_bias = self._biases(last_bias)
        first = masked_product(one_hot, "first_groups") + masked_product(numbers, "first_numbers") + first_bias
        if "first_shared" in masks:
            first += masked_product(one_hot @ smoothing.blends.T.copy(), "first_shared")
        hidden = A.relu(first)
        hidden = dropout(hidden + A.relu(masked_product(dropout(hidden), "second") + second_bias))
        outputs = masked_product(hidden, "last") + output_bias
        if "last_shared" in masks:
            outputs += masked_product(hidden, "last_shared") @ self._output_blends(smoothing)
        if self._has_direct_path:
            outputs += masked_product(one_hot, "direct_groups") + masked_product(numbers, "direct_numbers")
        return outputs

    def weights(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The kernels, with their masks applied, and the biases, from the `values` of the parameters of `outputs`."""
        smoothing = Smoothing.of(self._encoding)
        parts = {}
        for name, whole_mask in self._part_masks(smoothing).items():
            parts[name] = np.zeros_like(whole_mask)
            for start, mask in _blocks(whole_mask):
                parts[name][: len(mask), start : start + mask.shape[1]] = values[f"{name}_{start}"] * mask
        if "first_shared" in parts:
            parts["first_groups"] += smoothing.blends.T @ parts["first_shared"]
            parts["last"] += parts["last_shared"] @ self._output_blends(smoothing)

        kernels = {"first": np.vstack([parts["first_groups"], parts["first_numbers"]])}
        kernels |= {"second": parts["second"], "last": parts["last"]}
        if self._has_direct_path:
            kernels["direct"] = np.vstack([parts["direct_groups"], parts["direct_numbers"]])
        return kernels | {name: values[name].copy() for name in _BIASES}

    def format_1_outputs(self, inputs: A.Variable, last_bias: np.ndarray) -> A.Variable:
        """The graph that a checkpoint of format 1 was made with, on all `inputs` and with this first `last_bias`."""
        kernels = {name: self._masked_parameter(name, mask) for name, mask in self._masks().items()}
        first_bias = A.parameter(np.zeros(len(self._degrees), np.float32), name="first_bias")
        second_bias = A.parameter(np.zeros(len(self._degrees), np.float32), name="second_bias")
        dropout = nn.Dropout(min(_MAX_DROPOUT, _FORMAT_1_DROPOUT_ROWS / self._fewest_rows))
        hidden = A.relu(inputs @ kernels["first"] + first_bias)
        hidden = hidden + A.relu(dropout(hidden) @ kernels["second"] + second_bias)
        outputs = dropout(hidden) @ kernels["last"] + A.parameter(last_bias, name="last_bias")
        return outputs + inputs @ kernels["direct"] if self._has_direct_path else outputs

    def format_1_weights(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """As `weights`, from the `values` of the parameters of `format_1_outputs`."""
        kernels = {name: values[name] * mask for name, mask in self._masks().items()}
        return kernels | {name: values[name].copy() for name in _BIASES}

    def _masks(self, group_scales: np.ndarray | float = 1) -> dict[str, np.ndarray]:
        """The factor of each weight of the whole kernels, given one for the weights that touch each group."""
        inputs, outputs, degrees = self._input_columns, self._output_columns, self._degrees
        input_scales, output_scales = self._scales[inputs], self._scales[outputs]
        input_scales[: self._encoding.width] *= group_scales
        output_scales[: self._encoding.width] *= group_scales
        input_scales, output_scales = input_scales.astype(np.float32)[:, None], output_scales.astype(np.float32)
        masks = {
            "first": (inputs[:, None] <= degrees) * input_scales,
            "second": (degrees[:, None] <= degrees).astype(np.float32),
            "last": (degrees[:, None] < outputs) * output_scales,
        }
        if self._has_direct_path:
            is_learnt = outputs >= self._encoding.context
            masks["direct"] = ((inputs[:, None] < outputs) & is_learnt) * np.minimum(input_scales, output_scales)
        return masks

    def _part_masks(self, smoothing: Smoothing) -> dict[str, np.ndarray]:
        """As `_masks`, with the groups apart from the other inputs, and with the weights that groups share."""
        masks = self._masks(smoothing.own_scales)
        for name in ("first", "direct") if self._has_direct_path else ("first",):
            masks[f"{name}_groups"], masks[f"{name}_numbers"] = np.split(masks.pop(name), [self._encoding.width])
        if len(smoothing.blends):
            columns = self._encoding.column_of_group[smoothing.blends.argmax(1)]
            scales = self._scales[columns].astype(np.float32)
            masks["first_shared"] = (columns[:, None] <= self._degrees) * scales[:, None]
            masks["last_shared"] = (self._degrees[:, None] < columns) * scales
        return masks

    def _output_blends(self, smoothing: Smoothing) -> np.ndarray:
        return np.pad(smoothing.blends, [(0, 0), (0, len(self._output_columns) - self._encoding.width)])

    def _masked_parameter(self, name: str, mask: np.ndarray, regularization: float = 1) -> A.Variable:
        layer = name.partition("_")[0]
        l2 = regularization * _PRIORS[layer] / self._encoding.rows
        parameter = A.parameter(np.zeros(mask.shape, np.float32), name=name, l2=l2)
        spread = 0 if "shared" in name else self._spreads.get(layer, 0)
        draw(parameter, nn.initializers.RandomNormal(0, spread))
        return parameter * mask

    def _biases(self, last_bias: np.ndarray) -> list[A.Variable]:
        zeros = np.zeros(len(self._degrees), np.float32)
        return [A.parameter(value.copy(), name=name) for name, value in zip(_BIASES, (zeros, zeros, last_bias))]


def _blocks(mask: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Cut a mask into blocks of outputs, each with its first output and only the inputs up to the last that it sees.

    A mask is about triangular, so this saves up to half of the weights, and of the work.
    """
    outputs = mask.shape[1]
    width = math.ceil(outputs / max(1, round(outputs / _BLOCK_WIDTH)) / 16) * 16
    blocks = []
    for start in range(0, outputs, width):
        block = mask[:, start : start + width]
        last_seen = np.flatnonzero(block.any(1)).max(initial=0)
        blocks.append((start, np.ascontiguousarray(block[: last_seen + 1])))
    return blocks
