"""Simpler or faster ways to the same result, chosen once shapes are known. An unoptimised plan uses none."""

from __future__ import annotations

import math

import numpy as np

from sparkdl.autograd.convolution import Conv, ConvToImage, ConvToKernel
from sparkdl.autograd.elementwise import Elementwise
from sparkdl.autograd.leaves import ConstantVariable
from sparkdl.autograd.linalg import MatMul
from sparkdl.autograd.segments import OnesAt
from sparkdl.autograd.shaping import BroadcastLike, ReshapeLike, Sum, Transpose, reshape
from sparkdl.autograd.variable import Computed, Variable, View
from sparkdl.compiler.sparse.ops import SparseOnesAt, ToDense
from sparkdl.compiler.views import changes_nothing
from sparkdl.compiler.winograd import winograd

FOLD_LIMIT = 1 << 16  # elements; a larger constant is cheaper to recompute than to keep


def folded(node: Variable) -> Variable | None:
    """`node` as a constant, if it reads only constants and is small enough to keep. Otherwise `None`."""
    reads = node.op.reads(node.inputs)
    values = [x.value for x in reads if isinstance(x, ConstantVariable)]
    if not reads or len(values) < len(reads):
        return None
    if isinstance(node.op, BroadcastLike) or math.prod(node.shape) > FOLD_LIMIT:  # as a view, a broadcast is free
        return None
    if isinstance(node.op, View):
        return ConstantVariable(node.op.view(values[0], node.shape).copy())
    assert isinstance(node.op, Computed)
    out = np.empty(node.shape, node.dtype)
    with np.errstate(all="ignore"):
        node.op.run(out, *values)
    return ConstantVariable(out)


def simpler(node: Variable) -> Variable | None:
    """`node` without an op that changes nothing, or with two views merged into one. Otherwise `None`."""
    op, x = node.op, node.inputs[0]
    if isinstance(op, View) and changes_nothing(node):
        return x
    if isinstance(op, ReshapeLike) and isinstance(x.op, ReshapeLike):
        return op(x.inputs[0], node.inputs[1])
    if isinstance(op, ReshapeLike) and isinstance(x.op, BroadcastLike) and not x.inputs[0].ndim:
        return x.op(x.inputs[0], node.inputs[1])  # a scalar can be broadcast straight to the final shape
    if isinstance(op, Transpose) and isinstance(x.op, Transpose):
        combined_order = tuple(x.op.axes[axis] for axis in op.axes)
        return Transpose(combined_order)(x.inputs[0])
    if isinstance(op, Elementwise) and op.name in ("multiply", "divide"):
        y = node.inputs[1]
        if _is_one(y) and x.shape == node.shape:
            return x
        if _is_one(x) and y.shape == node.shape and op.name == "multiply":
            return y
    return None


def faster(node: Variable) -> Variable | None:
    """`node` computed by a faster algorithm, if there is one for its shapes. Otherwise `None`."""
    op, inputs = node.op, node.inputs
    if isinstance(op, MatMul) and inputs[0].shape[-1] == 1:
        return inputs[0] * inputs[1]  # an outer product, which then fuses with its neighbours
    if isinstance(op, OnesAt):
        return ToDense()(SparseOnesAt(op.width)(*inputs))  # which the ops that follow then keep sparse
    if isinstance(op, Sum):
        return _sum_as_product(op, inputs[0])
    if isinstance(op, Conv | ConvToImage | ConvToKernel):
        return winograd(op, inputs)
    return None


def _is_one(node: Variable) -> bool:
    return isinstance(node, ConstantVariable) and node.value.size == 1 and node.value.item() == 1


def _sum_as_product(op: Sum, x: Variable) -> Variable | None:
    """A sum over leading or trailing axes as a product with ones: NumPy's own is slow when rows are short."""
    shape, _ = op.infer(x)
    summed = math.prod(x.shape[axis] for axis in op.axes)
    kept = math.prod(shape)
    if summed == 1:
        return x
    if x.dtype.kind != "f" or isinstance(x.op, View) or kept < 2 or not summed:
        return None
    leading_axes = tuple(range(len(op.axes)))
    trailing_axes = tuple(range(x.ndim - len(op.axes), x.ndim))
    if op.axes == leading_axes:
        return reshape(np.ones((1, summed)) @ reshape(x, (summed, kept)), shape)
    if op.axes == trailing_axes:
        return reshape(reshape(x, (kept, summed)) @ np.ones((summed, 1)), shape)
    return None
