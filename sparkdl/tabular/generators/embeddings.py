"""Inputs that tell apart the values of a large category, such as flight numbers, which share a group by cluster."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sparkdl import autograd as A
from sparkdl import nn
from sparkdl.autograd.indexing import DenseGradient
from sparkdl.nn.initializers import draw
from sparkdl.tabular.encoding.categories import CategoryEncoder
from sparkdl.tabular.encoding.table import TableEncoding

_SIZE = 32
_MAX_COLUMNS, _MAX_VALUES = 4, 4096
_MIN_ROWS = 20  # independent ones. A value with fewer gets no embedding, which would be a record of those rows
_SCALE = 4.0  # embeddings are stored divided by this, and so learn this much faster
_FIRST_SPREAD, _PRIOR = 0.02, 10


class Embeddings:
    """A learnt vector for each frequent value of each category that has clusters.

    Args:
        encoding: The table's encoding.

    Attributes:
        columns: The positions of those categories.
        input_columns: The column that each of the inputs is about.
    """

    def __init__(self, encoding: TableEncoding) -> None:
        self._encoding = encoding
        self.columns = [
            position
            for position, encoder in enumerate(encoding.encoders)
            if isinstance(encoder, CategoryEncoder) and encoder.clusters
        ][:_MAX_COLUMNS]
        self.input_columns = np.repeat(np.array(self.columns, int), _SIZE)

    @staticmethod
    def name(position: int) -> str:
        """The saved name of the vectors of the column at this `position`, which have a row for each code."""
        return f"embedding_{position}"

    def inputs(self, codes: A.Variable) -> list[A.Variable]:
        """For each of the columns, the vectors of a batch of `codes`."""
        inputs = []
        for position in self.columns:
            places, scales = self._places(position)
            first_value = np.zeros((places.max() + 1, _SIZE), np.float32)
            table = A.parameter(first_value, name=self.name(position), l2=_PRIOR / self._encoding.rows)
            draw(table, nn.initializers.RandomNormal(0, _FIRST_SPREAD))
            own_codes = codes[:, position]
            vectors = A.gather(DenseGradient()(table), A.gather(A.constant(places), own_codes))
            inputs.append(vectors * A.gather(A.constant(scales), own_codes))
        return inputs

    def weights(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The vectors by their saved names, from the `values` of the parameters of `inputs`."""
        weights = {}
        for position in self.columns:
            places, scales = self._places(position)
            weights[self.name(position)] = values[self.name(position)][places] * scales
        return weights

    def _places(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """For each code: its row in the learnt table, and that row's factor, which is 0 if it has none."""
        encoding, column = self._encoding, self._encoding.columns[position]
        worth = encoding.rows if encoding.effective_rows is None else encoding.effective_rows[position]
        rows = column.shares * worth * (column.shares_of_groups < 1)
        frequent = np.argsort(-rows, kind="stable")[: min(_MAX_VALUES, np.count_nonzero(rows >= _MIN_ROWS))]
        places, scales = np.zeros(len(column), np.int64), np.zeros((len(column), 1), np.float32)
        places[frequent], scales[frequent] = np.arange(len(frequent)), _SCALE
        return places, scales
