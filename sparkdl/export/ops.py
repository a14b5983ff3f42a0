"""The rules for arithmetic, shapes, products and lookups."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkdl.autograd import Variable, indexing, segments, shaping, slicing
from sparkdl.autograd.convolution import Patches
from sparkdl.autograd.elementwise import Elementwise
from sparkdl.autograd.grouped import GroupedProduct
from sparkdl.autograd.interpolation import FindKnot
from sparkdl.autograd.linalg import MatMul
from sparkdl.autograd.random import Random
from sparkdl.export.graph import OnnxGraph, Tensor, integers
from sparkdl.export.images import pool
from sparkdl.export.translator import Translator, rule, unsupported

_ARITHMETIC = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "sign": "Sign",
    "abs": "Abs",
    "sqrt": "Sqrt",
    "power": "Pow",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "maximum": "Max",
    "minimum": "Min",
}
_COMPARISONS = {"greater": "Greater", "greater_equal": "GreaterOrEqual", "equal": "Equal"}
_LAST = np.iinfo(np.int64).max
_LOG1P_IS_LINEAR = 1e-8  # below it, log(1 + x) equals x to eight digits


def elementwise(graph: OnnxGraph, op: Elementwise, xs: Sequence[Tensor]) -> Tensor:
    """Add to a `graph` the nodes that apply an `op` to `xs`."""
    if op.name in _ARITHMETIC:
        result = graph.op(_ARITHMETIC[op.name], *xs)
    elif op.name in _COMPARISONS:
        result = graph.test(_COMPARISONS[op.name], *xs)
    elif op.name == "copy":
        result = xs[0]
    elif op.name == "where":
        result = graph.where(graph.cast(xs[0], bool), xs[1], xs[2])
    elif op.name == "erf":
        result = graph.op("Erf", graph.cast(xs[0], np.float32))  # ONNX Runtime has it for no other type
    elif op.name == "log1p":
        x = graph.cast(xs[0], np.float64)
        is_tiny = graph.test("Less", graph.op("Abs", x), _LOG1P_IS_LINEAR)
        result = graph.where(is_tiny, x, graph.op("Log", graph.op("Add", x, 1)))
    else:
        raise unsupported(op)
    return graph.cast(result, op.dtype)


@rule(Elementwise)
def _elementwise(known: Translator, node: Any, *xs: Variable) -> Tensor:
    return elementwise(known.graph, node.op, [known[x] for x in xs])


@rule(shaping.ReshapeTo)
def _reshape(known: Translator, node: Any, x: Variable) -> Tensor:
    return known.graph.reshape(known[x], node.shape)


@rule(shaping.ReshapeLike)
def _reshape_like(known: Translator, node: Any, x: Variable, like: Variable) -> Tensor:
    return known.graph.op("Reshape", known[x], known.shape(like), allowzero=1)


@rule(shaping.AddOrDropAxes)
def _add_or_drop_axes(known: Translator, node: Any, x: Variable) -> Tensor:
    dropped = [axis for axis in range(x.ndim) if axis not in node.op.axes]
    added = [position for position, axis in enumerate(node.op.axes) if axis is None]
    squeezed = known.graph.op("Squeeze", known[x], integers(dropped)) if dropped else known[x]
    return known.graph.op("Unsqueeze", squeezed, integers(added)) if added else squeezed


@rule(shaping.Transpose)
def _transpose(known: Translator, node: Any, x: Variable) -> Tensor:
    is_in_order = list(node.op.axes) == sorted(node.op.axes)
    return known[x] if is_in_order else known.graph.op("Transpose", known[x], perm=node.op.axes)


@rule(shaping.BroadcastLike)
def _broadcast(known: Translator, node: Any, x: Variable, like: Variable) -> Tensor:
    return known.graph.op("Expand", known[x], known.shape(like))


@rule(shaping.Sum, shaping.Max)
def _reduce(known: Translator, node: Any, x: Variable) -> Tensor:
    if isinstance(x.op, Patches):
        return pool(known, node, x)
    kind = "ReduceSum" if isinstance(node.op, shaping.Sum) else "ReduceMax"
    return known.graph.op(kind, known[x], integers(node.op.axes)) if node.op.axes else known[x]


@rule(shaping.Count)
def _count(known: Translator, node: Any, x: Variable) -> Tensor:
    sizes = known.graph.op("Gather", known.shape(x), integers(node.op.axes))
    return known.graph.cast(known.graph.op("ReduceProd", sizes, keepdims=0), node.dtype)


@rule(slicing.Slice)
def _slice(known: Translator, node: Any, x: Variable) -> Tensor:
    starts, stops, steps = [], [], []
    for start, stop, step in node.op.ranges:
        is_backwards = step is not None and step < 0
        starts.append((-1 if is_backwards else 0) if start is None else start)
        stops.append((-_LAST if is_backwards else _LAST) if stop is None else stop)
        steps.append(step or 1)
    return known.graph.op("Slice", known[x], *map(integers, (starts, stops, range(len(steps)), steps)))


@rule(slicing.Select)
def _select(known: Translator, node: Any, x: Variable) -> Tensor:
    return known.graph.op("Gather", known[x], integers([node.op.position]), axis=node.op.axis)


@rule(slicing.Concat)
def _concat(known: Translator, node: Any, *xs: Variable) -> Tensor:
    return known.graph.op("Concat", *(known[x] for x in xs), axis=node.op.axis)


@rule(MatMul)
def _matmul(known: Translator, node: Any, left: Variable, right: Variable) -> Tensor:
    return known.graph.op("MatMul", known[left], known[right])


@rule(GroupedProduct)
def _grouped_product(known: Translator, node: Any, x: Variable, matrices: Variable) -> Tensor:
    graph, groups_first = known.graph, (1, 0, 2)
    products = graph.op("MatMul", graph.op("Transpose", known[x], perm=groups_first), known[matrices])
    return graph.op("Transpose", products, perm=groups_first)


@rule(indexing.Gather)
def _gather(known: Translator, node: Any, table: Variable, indices: Variable) -> Tensor:
    return known.graph.take(known[table], known[indices])


@rule(indexing.OneHotArgmax)
def _one_hot_argmax(known: Translator, node: Any, x: Variable, *couplings: Variable) -> Tensor:
    graph, scores = known.graph, known[x]
    one_hots = []
    for start, stop in _spans(node.op.lengths):
        chosen = graph.op("ArgMax", graph.columns(scores, start, stop), axis=1, dtype=np.int64)
        one_hots.append(graph.cast(graph.test("Equal", chosen, integers(range(stop - start))), node.dtype))
        for matrix in couplings:
            rows = graph.reshape(graph.op("Add", chosen, start), [None])
            scores = graph.op("Add", scores, graph.op("Gather", known[matrix], rows))
    return graph.join(one_hots)


@rule(segments.SegmentSum)
def _segment_sum(known: Translator, node: Any, x: Variable) -> Tensor:
    parts = [known.graph.columns(known[x], start, stop) for start, stop in _spans(node.op.lengths)]
    return known.graph.join([known.graph.op("ReduceSum", part, integers([1])) for part in parts])


@rule(segments.OnesAt)
def _ones_at(known: Translator, node: Any, positions: Variable) -> Tensor:
    graph = known.graph
    each_alone = graph.op("Unsqueeze", known[positions], integers([2]))
    is_there = graph.test("Equal", each_alone, integers(range(node.op.width)))
    return graph.op("ReduceSum", graph.cast(is_there, node.dtype), integers([1]), keepdims=0)


@rule(segments.SegmentRepeat)
def _segment_repeat(known: Translator, node: Any, x: Variable) -> Tensor:
    lengths = node.op.lengths
    return known.graph.op("Gather", known[x], integers(np.repeat(range(len(lengths)), lengths)), axis=1)


@rule(segments.PiecewiseLinear)
def _piecewise_linear(known: Translator, node: Any, x: Variable, point_x: Variable, point_y: Variable) -> Tensor:
    """The first point's y, plus each piece's rise as far as x has come along that piece."""
    graph, width = known.graph, x.shape[1] // len(node.op.lengths)

    def pick(points: Variable, start: int, stop: int) -> Tensor:
        return graph.cast(graph.op("Gather", known[points], integers(range(start, stop))), node.dtype)

    blocks = []
    for block, (start, stop) in enumerate(_spans(node.op.lengths)):
        values = graph.op("Unsqueeze", graph.columns(known[x], block * width, (block + 1) * width), integers([2]))
        left = pick(point_x, start, stop - 1)
        run = graph.op("Max", graph.op("Sub", pick(point_x, start + 1, stop), left), np.finfo(node.dtype).tiny)
        rise = graph.op("Sub", pick(point_y, start + 1, stop), pick(point_y, start, stop - 1))
        share = graph.op("Min", graph.op("Max", graph.op("Div", graph.op("Sub", values, left), run), 0), 1)
        risen = graph.op("ReduceSum", graph.op("Mul", share, rise), integers([2]), keepdims=0)
        blocks.append(graph.op("Add", risen, pick(point_y, start, start + 1)))
    return graph.join(blocks)


def _spans(lengths: Sequence[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(itertools.accumulate(lengths, initial=0)))


@rule(FindKnot)
def _find_knot(known: Translator, node: Any, x: Variable, knots: Variable) -> Tensor:
    """A binary search, with a round for each bit of the position."""
    graph = known.graph
    columns, count = knots.shape
    flat_knots = graph.reshape(known[knots], [None])
    first = np.arange(columns, dtype=np.int64) * count
    found = graph.op("Expand", first, known.shape(x))
    for bit in reversed(range((count - 1).bit_length())):
        candidate = graph.op("Min", graph.op("Add", found, 1 << bit), first + count - 1)
        is_reached = graph.test("LessOrEqual", graph.op("Gather", flat_knots, candidate), known[x])
        found = graph.where(is_reached, candidate, found)
    return found


@rule(Random)
def _random(known: Translator, node: Any, like: Variable) -> Tensor:
    zeros = known.graph.op("Expand", np.zeros((), node.dtype), known.shape(like))
    return known.graph.op("RandomNormalLike" if node.op.normal else "RandomUniformLike", zeros)
