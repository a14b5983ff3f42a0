"""The ops that the generators of tables need. Here, a new worker knows them before it reads a graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparkdl.autograd.variable import Computed, Gradients, Type, Variable
from sparkdl.errors import ShapeError


@dataclass(frozen=True)
class SegmentSum(Computed):
    """The sum of each segment of a row.

    Args:
        lengths: The length of each segment, at least 1. Together they make up a row.
    """

    lengths: tuple[int, ...]

    def infer(self, x: Variable) -> Type:
        if x.shape[1:] != (sum(self.lengths),):
            raise ShapeError(f"SegmentSum: segments of {self.lengths} do not make up a row of {x.shape}")
        return (x.shape[0], len(self.lengths)), x.dtype

    def run(self, out: np.ndarray, x: np.ndarray) -> None:
        np.add.reduceat(x, np.cumsum([0, *self.lengths[:-1]]), 1, out=out)

    def vjp(self, g: Variable, y: Variable, x: Variable) -> Gradients:
        return (SegmentRepeat(self.lengths)(g),)


@dataclass(frozen=True)
class SegmentRepeat(Computed):
    """The adjoint of `SegmentSum`: each element of a row, repeated to fill a segment.

    Args:
        lengths: The length of each segment.
    """

    lengths: tuple[int, ...]

    def infer(self, x: Variable) -> Type:
        if x.shape[1:] != (len(self.lengths),):
            raise ShapeError(
                f"SegmentRepeat: a row of {x.shape} has no element for each of {len(self.lengths)} segments"
            )
        return (x.shape[0], sum(self.lengths)), x.dtype

    def run(self, out: np.ndarray, x: np.ndarray) -> None:
        x.take(np.repeat(np.arange(len(self.lengths)), self.lengths), 1, out=out, mode="clip")

    def vjp(self, g: Variable, y: Variable, x: Variable) -> Gradients:
        return (SegmentSum(self.lengths)(g),)


@dataclass(frozen=True)
class OnesAt(Computed):
    """Rows of zeros, with a 1 at each of the positions in a row of the input, which all differ. It has no gradient.

    The compiler treats the result as a sparse matrix.

    Args:
        width: The length of a row.
    """

    width: int

    def infer(self, positions: Variable) -> Type:
        return (positions.shape[0], self.width), np.dtype(np.float32)

    def run(self, out: np.ndarray, positions: np.ndarray) -> None:
        out.fill(0)
        np.put_along_axis(out, positions, 1, 1)


@dataclass(frozen=True)
class PiecewiseLinear(Computed):
    """`np.interp` on each of several blocks of columns, with points of its own for each block. It has no gradient.

    The inputs are the values, and then the x and the y of all points, end to end.

    Args:
        lengths: How many points each block has. The blocks are equally wide.
    """

    lengths: tuple[int, ...]

    def infer(self, x: Variable, point_x: Variable, point_y: Variable) -> Type:
        return x.shape, x.dtype

    def run(self, out: np.ndarray, x: np.ndarray, point_x: np.ndarray, point_y: np.ndarray) -> None:
        width, start = x.shape[1] // len(self.lengths), 0
        for block, length in enumerate(self.lengths):
            columns, points = slice(block * width, (block + 1) * width), slice(start, start + length)
            out[:, columns] = np.interp(x[:, columns], point_x[points], point_y[points])
            start += length
