"""Keeping a sparse input sparse.

A sparse input enters a specialised graph as `ToDense(input)`, so that any op can take it. Each rewrite here moves
that `ToDense` past one op, or drops it. Where none applies, it stays, and the result is still right.
"""

from __future__ import annotations

import numpy as np

from sparkdl.autograd.elementwise import Elementwise
from sparkdl.autograd.leaves import ConstantVariable
from sparkdl.autograd.linalg import MatMul
from sparkdl.autograd.shaping import ReshapeLike, Sum, Transpose
from sparkdl.autograd.slicing import Slice
from sparkdl.autograd.variable import Variable
from sparkdl.compiler.sparse import ops


def kept_sparse(node: Variable) -> Variable | None:
    """`node` computed from a sparse matrix that one of its inputs stands for, if it can be. Otherwise `None`."""
    op = node.op
    if isinstance(op, MatMul):
        return _product(*node.inputs)
    if isinstance(op, Elementwise):
        return _on_entries(op, node)
    sparse = _sparse_form(node.inputs[0])
    if sparse is None:
        return None
    if isinstance(op, ReshapeLike) and node.shape == sparse.shape:
        return node.inputs[0]
    if isinstance(op, Sum) and op.axes == (1,):
        return ops.RowSums()(sparse)
    if isinstance(op, Slice):
        rows, columns = slice(*op.ranges[0]), range(sparse.shape[1])[slice(*op.ranges[1])]
        if rows == slice(None) and columns.step == 1 and columns:
            is_whole = node.shape == sparse.shape
            return node.inputs[0] if is_whole else ops.ToDense()(ops.ColumnRange(columns.start, columns.stop)(sparse))
    return None


def _sparse_form(node: Variable) -> Variable | None:
    return node.inputs[0] if isinstance(node.op, ops.ToDense) else None


def _product(left: Variable, right: Variable) -> Variable | None:
    if right.ndim != 2:
        return None
    if (sparse := _sparse_form(left)) is not None:
        return ops.SparseProduct()(sparse, right)
    if left.op == Transpose((1, 0)) and (sparse := _sparse_form(left.inputs[0])) is not None:
        return ops.TransposedProduct()(sparse, right)
    return None


def _on_entries(op: Elementwise, node: Variable) -> Variable | None:
    forms = [_sparse_form(x) if x.shape == node.shape else None for x in node.inputs]
    patterns = [_pattern(form) for form in forms if form is not None]
    if not patterns:
        return None
    operands = [
        form if form is not None and _pattern(form) is patterns[0] else x for form, x in zip(forms, node.inputs)
    ]
    return ops.ToDense()(ops.OnEntries(op)(*operands)) if _keeps_zeros(op, operands) else None


def _pattern(sparse: Variable) -> Variable:
    """The node that decides in which positions a sparse node has entries."""
    while isinstance(sparse.op, ops.OnEntries):
        sparse = next(filter(ops.is_sparse, sparse.inputs))
    return sparse


def _keeps_zeros(op: Elementwise, operands: list[Variable]) -> bool:
    """Whether the op gives 0 wherever its sparse operands are 0."""
    if op.name == "multiply" or (op.name == "divide" and not ops.is_sparse(operands[1])):
        return True
    values = []
    for x in operands:
        if ops.is_sparse(x):
            values.append(np.zeros((), x.dtype))
        elif isinstance(x, ConstantVariable) and not x.ndim:
            values.append(x.value)
        else:
            return False
    result = np.empty((), op.dtype)
    with np.errstate(all="ignore"):
        op.run(result, *values)
    return bool(result == 0)
