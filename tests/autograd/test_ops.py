"""One table of ops. Each row has a graph, its inputs' shapes, and NumPy's answer where NumPy has one."""

import inspect
import math

import numpy as np
import pytest

from sparkdl import autograd as A
from sparkdl import compiler, nn, spec
from sparkdl.autograd.elementwise import FORMULAS, PRIMITIVES
from sparkdl.autograd.grouped import GroupedProduct
from sparkdl.autograd.indexing import DenseGradient, OneHotArgmax
from sparkdl.autograd.interpolation import interpolate
from sparkdl.autograd.state import Pretrained
from sparkdl.autograd.variable import Op, walk
from sparkdl.errors import ShapeError
from tests.support import check_graph

ROW, TWO, IMAGE = [(None, 3)], [(None, 3), (3,)], (None, 5, 6, 2)
IDS = np.array([[2, 0], [2, 1]])


def correlate(x, kernel, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], (1, 2))[:, ::stride, ::stride]
    return np.einsum("nyxcij,ijcf->nyxf", windows, kernel)


def pooled(x, reduce):
    return reduce(x[:, :4].reshape(len(x), 2, 2, 3, 2, 2), (2, 4))


OPS = {
    "add": (lambda a, b: 2 + a + b, TWO, "same"),
    "subtract": (lambda a, b: 1 - a - b, TWO, "same"),
    "multiply": (lambda a, b: 3 * a * b, [(None, 1, 3), (2, 1)], "same"),
    "divide": (lambda a, b: 2 / b + a / b / 3, TWO, "same"),
    "segments": (
        lambda a: A.segments.SegmentSum((2, 1))(a * a),
        [(None, 3)],
        lambda a: np.add.reduceat(a * a, [0, 2], 1),
    ),
    "ones_at": (
        lambda a: a * A.cast(A.segments.OnesAt(3)(A.cast(a[:, :1] > 0, "int64")), a.dtype),
        [(None, 3)],
        lambda a: a * np.eye(3)[(a[:, 0] > 0).astype(int)],
    ),
    "piecewise_linear": (
        lambda a: a * A.segments.PiecewiseLinear((2,))(A.sign(a), A.constant([-2.0, 2.0]), A.constant([0.0, 4.0])),
        [(None, 3)],
        lambda a: a * (np.sign(a) + 2),
    ),
    "negative": (lambda a: -a, ROW, "same"),
    "abs": (lambda a: abs(a), ROW, "same"),
    "sign": (lambda a: A.sign(a) * a, ROW, np.abs),
    "sqrt": (lambda a: A.sqrt(a * a + 1), ROW, lambda a: np.sqrt(a * a + 1)),
    "square": (A.square, ROW, np.square),
    "power": (lambda a, b: abs(a) ** b + a**3 + 2**a, TWO, "same"),
    "exp": (A.exp, ROW, np.exp),
    "log": (lambda a: A.log(abs(a)) + A.log1p(abs(a)), ROW, lambda a: np.log(abs(a)) + np.log1p(abs(a))),
    "tanh": (A.tanh, ROW, np.tanh),
    "erf": (A.erf, ROW, np.vectorize(math.erf)),
    "sigmoid": (A.sigmoid, ROW, lambda a: 1 / (1 + np.exp(-a))),
    "softplus": (A.softplus, ROW, lambda a: np.logaddexp(0, a)),
    "softsign": (A.softsign, ROW, lambda a: a / (1 + abs(a))),
    "relu": (A.relu, ROW, lambda a: a.clip(min=0)),
    "leaky_relu": (A.leaky_relu, ROW, lambda a: np.maximum(a, 0.2 * a)),
    "maximum": (A.maximum, TWO, np.maximum),
    "minimum": (A.minimum, TWO, np.minimum),
    "clip": (lambda a: A.clip(a, -0.5, 1), ROW, lambda a: a.clip(-0.5, 1)),
    "compare": (lambda a, b: (a > b) * a + (a <= b) * b, TWO, np.maximum),
    "where": (lambda a, b: A.where(A.equal(a, a) * (a < 0), a, b), TWO, lambda a, b: np.where(a < 0, a, b)),
    "cast": (lambda a: A.cast(A.cast(a, "int32"), "float64") * a, ROW, lambda a: np.trunc(a) * a),
    "sum": (lambda a: A.sum(a, -1), [(None, 2, 3)], lambda a: a.sum(-1)),
    "sum of leading axes": (
        lambda a: A.sum(a, (0, 1), keepdims=True),
        [(None, 2, 3)],
        lambda a: a.sum((0, 1), keepdims=True),
    ),
    "mean": (A.mean, ROW, np.mean),
    "max": (lambda a: A.max(a, 1), ROW, lambda a: a.max(1)),
    "softmax": (A.softmax, ROW, lambda a: np.exp(a) / np.exp(a).sum(1, keepdims=True)),
    "log_softmax": (A.log_softmax, ROW, lambda a: a - np.log(np.exp(a).sum(1, keepdims=True))),
    "logsumexp": (lambda a: A.logsumexp(a, 0), ROW, lambda a: np.log(np.exp(a).sum(0))),
    "l2_normalize": (lambda a: A.l2_normalize(a, 1), ROW, lambda a: a / np.linalg.norm(a, axis=1, keepdims=True)),
    "matmul": (lambda a, b: a @ b, [(None, 3), (3, 2)], "same"),
    "matmul of stacks": (lambda a, b: a @ b, [(None, 2, 3), (3, 5)], "same"),
    "grouped product": (GroupedProduct(), [(None, 2, 3), (2, 3, 5)], lambda a, b: np.einsum("rgm,gmn->rgn", a, b)),
    "matmul of vectors": (lambda a, b: b @ a.T + a @ b, TWO, "same"),
    "gram": (lambda a: a @ a.T, ROW, "same"),
    "batch_dot": (A.batch_dot, ROW * 2, lambda a, b: (a * b).sum(1, keepdims=True)),
    "batch_dot of matrices": (lambda a, b: A.batch_dot(a, b, (2, 1)), [(None, 2, 3), (None, 3, 5)], np.matmul),
    "reshape": (lambda a: A.reshape(a, (None, -1)), [(None, 2, 3)], lambda a: a.reshape(len(a), 6)),
    "reshape of a view": (lambda a: A.reshape(a.T, -1), ROW, lambda a: a.T.ravel()),
    "transpose": (lambda a: A.transpose(a, (1, 2, 0)), [(None, 2, 3)], lambda a: a.transpose(1, 2, 0)),
    "squeeze": (lambda a: A.squeeze(A.expand_dims(a, -1)), [(None, 1, 3)], np.squeeze),
    "replicate": (lambda a: a.replicate(1, 2), ROW, lambda a: np.stack([a, a], 1)),
    "replicate of pairs": (lambda a: (a @ a[1:].T).replicate(0, 2), ROW, lambda a: np.stack([a @ a[1:].T] * 2)),
    "slices": (lambda a: a[1:, ::-2, None, -1], [(None, 5, 2)], "same"),
    "row": (lambda a: a[-2], ROW, "same"),
    "broadcast_to": (lambda a: A.broadcast_to(a, (2, 3)), [(3,)], lambda a: np.broadcast_to(a, (2, 3))),
    "concat": (lambda a, b: A.concat([a, b, a]), ROW * 2, lambda a, b: np.concatenate([a, b, a])),
    "stack": (lambda a, b: A.stack([a, b], -1), ROW * 2, lambda a, b: np.stack([a, b], -1)),
    "gather": (lambda a: A.gather(a, IDS, 1), [(None, 3, 2)], lambda a: a.take(IDS, 1)),
    "gather, dense gradient": (lambda a: A.gather(DenseGradient()(a), IDS), [(3, 2)], lambda a: a[IDS]),
    "one_hot": (lambda a: A.one_hot(A.constant(IDS), 3, "float64") * a, [(3,)], lambda a: np.eye(3)[IDS] * a),
    "interpolate": (
        lambda a: interpolate(a, np.tile([-1.0, 0.5, 0.5, 1], (3, 1)), np.tile([0.0, 1, 3, 7], (3, 1))),
        ROW,
        lambda a: np.interp(a, [-1, 0.5, 0.5, 1], [0, 1, 3, 7]),
    ),
    "one-hot argmax": (
        lambda a: OneHotArgmax((1, 2))(a, A.constant(np.eye(3, k=1))) * a,
        ROW,
        lambda a: a * np.c_[np.ones(len(a)), a[:, 1] + 1 > a[:, 2], a[:, 1] + 1 < a[:, 2]],
    ),
    "conv2d": (lambda x, k: A.conv2d(x, k, 2), [IMAGE, (3, 2, 2, 3)], lambda x, k: correlate(x, k, 2)),
    "conv2d, same": (
        lambda x, k: A.conv2d(x, k, 1, "same"),
        [IMAGE, (3, 4, 2, 3)],
        lambda x, k: correlate(np.pad(x, ((0, 0), (1, 1), (1, 2), (0, 0))), k, 1),
    ),
    "conv2d_transpose": (lambda x, k: A.conv2d_transpose(x, k, 2, "same"), [IMAGE, (4, 3, 3, 2)], None),
    "max_pool2d": (A.max_pool2d, [IMAGE], lambda x: pooled(x, np.max)),
    "average_pool2d": (A.average_pool2d, [IMAGE], lambda x: pooled(x, np.mean)),
    "pooling, same": (lambda x: A.max_pool2d(x, 3, 2, "same") + A.average_pool2d(x, 3, 2, "same"), [IMAGE], None),
    "upsample2d": (A.upsample2d, [IMAGE], lambda x: x.repeat(2, 1).repeat(2, 2)),
    "random": (lambda a: a * A.random_normal(a) + A.random_uniform((None, 1), "float64", batch=a), ROW, None),
    "stop_gradient": (lambda a: a * A.stop_gradient(A.sign(a)), ROW, np.abs),
    "in_training": (lambda a: A.in_training(a * 2, a * a), ROW, np.square),
    "marks": (lambda a: Pretrained()(nn.Activation("tanh")(a), A.sum(a)), ROW, np.tanh),
    "assign": (lambda a: A.after(a, A.assign(A.parameter(np.zeros(3)), a[0])) * a, ROW, np.square),
}


def build(name):
    function, shapes, _ = OPS[name]
    inputs = [A.placeholder(shape, "float64") for shape in shapes]
    return inputs, function(*inputs)


@pytest.mark.parametrize("name", OPS)
def test_op(name):
    function, shapes, reference = OPS[name]
    random = np.random.default_rng(3)
    arrays = [random.standard_normal([n or 4 for n in shape]) for shape in shapes]
    value, _ = check_graph(*build(name), arrays)
    if reference is not None:
        np.testing.assert_allclose(value, (function if reference == "same" else reference)(*arrays), rtol=1e-12)


def test_every_op_has_a_row():
    seen = set()
    for name in OPS:
        inputs, output = build(name)
        for node in walk([output, *A.grad(A.sum(output), inputs)]):
            seen |= {type(node.op), str(node.op)}
    ops = {cls for cls in spec.Spec.classes.values() if issubclass(cls, Op) and not inspect.isabstract(cls)}
    ours = {cls for cls in ops if cls.__module__.startswith("sparkdl.autograd")}
    ours -= {A.leaves.SparsePlaceholder, A.leaves.MultiHotPlaceholder}  # in tests/compiler/test_sparse.py
    missing = (ours | PRIMITIVES.keys() | FORMULAS.keys()) - seen
    assert not missing


def slope(function, at):
    x = A.placeholder((None,), "float64")
    return compiler.function([x], A.grad(A.sum(function(x)), [x])[0])(at).tolist()


def test_gradients_at_awkward_points():
    assert slope(abs, [0]) == [0]
    assert slope(lambda x: x**3 + x**1 + x**0, [0]) == [1]
    assert slope(lambda x: A.clip(x, 0, 1), [0, 0.5, 1]) == [0, 1, 0]
    assert slope(lambda x: A.maximum(x, 0), [0]) == [1] and slope(lambda x: A.maximum(0, x), [0]) == [0]
    assert slope(A.softplus, [-1000, 0, 1000]) == [0, 0.5, 1]
    assert slope(A.tanh, [1000]) == slope(A.sigmoid, [-1000]) == [0]
    assert slope(lambda x: x * A.stop_gradient(x), [3]) == [3]


@pytest.mark.parametrize("optimize", [False, True])
def test_nan_passes_through_maximum_and_clip(optimize):
    x = A.placeholder((1,))
    outputs = [2 * y for y in (A.maximum(x, 0), A.maximum(0, x), A.minimum(x, 0), A.clip(x, 0, 1), A.relu(x))]
    assert np.isnan(compiler.function([x], outputs, optimize=optimize)([np.nan])).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x + A.placeholder((2,)), r"\(None, 3\) and \(2,\)"),
        (lambda x: x @ x.T.T[:, :2].T.T.T[:, :1], "inner sizes"),
        (lambda x: A.sum(x, 2), "axis 2"),
        (lambda x: A.reshape(x, (None, 2)), "does not fit"),
        (lambda x: A.grad(x, [x]), "one number"),
        (lambda x: x[:, 3], "outside"),
        (lambda x: x[::0], "step cannot be 0"),
        (lambda x: A.slice(x, 1, 2, 2), "do not lie within axis 1"),
        (lambda x: A.slice(x, 1, -4, 1), "do not lie within axis 1"),
        (lambda x: A.slice(x, 1, 1, -2), "the length counts positions"),
        (lambda x: A.split_like(x, [x, x], 1), r"\[3, 3\] do not make up"),
        (lambda x: A.reshape(x, (-2, 3)), "whole numbers"),
        (lambda x: A.replicate(x, 1, -1), "whole numbers"),
        (lambda x: A.cast(x, bool), "dtype is one of"),
        (lambda x: A.batch_dot(x, x, 5), "axis 5"),
        (lambda x: A.conv2d(A.placeholder(IMAGE), x), "a kernel has"),
    ],
)
def test_shape_errors_come_as_the_node_is_made(make, message):
    with pytest.raises(ShapeError, match=message):
        make(A.placeholder((None, 3)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x[True], "indexed by integers"),
        (lambda x: x[1.5:], "indexed by integers"),
        (lambda x: A.sum(np.ones(3)), "takes Variables; got ndarray"),
        (lambda x: A.grad(A.sum(x), x), "a list of Variables"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(make, message):
    with pytest.raises(TypeError, match=message):
        make(A.placeholder((None, 3)))


@pytest.mark.parametrize("optimize", [False, True])
def test_integers_stay_exact_through_where_and_max_pooling(optimize):
    x, ids = A.placeholder((2,)), A.placeholder((2,), "int64")
    chosen = compiler.function([x, ids], A.where(x - 0.5, ids, 0) + 1, optimize=optimize)([0.75, 0.5], [2**24 + 2] * 2)
    assert chosen.dtype == np.int64 and chosen.tolist() == [2**24 + 3, 1]
    image = A.placeholder((1, 3, 3, 1), "int32")
    pool = compiler.function([image], A.max_pool2d(image, np.int64(2), padding="same"), optimize=optimize)
    assert pool(-1 - np.arange(9).reshape(image.shape)).ravel().tolist() == [-1, -3, -7, -9]


def test_a_gradient_has_the_dtype_of_its_variable():
    x, wide = A.placeholder((3,)), A.placeholder((3,), "float64")
    assert A.grad(x * x, [x], wide)[0].dtype == x.dtype


def test_gradients_that_move_rows_are_said_to_mix_them():
    x, y, ids = A.placeholder((None, 3)), A.placeholder((None, 3)), A.placeholder((None,), "int64")
    mixes = [A.mixes_rows(A.grad(A.sum(moved * y), [x])) for moved in (x[::-1], A.gather(x, ids), x[:, ::-1])]
    assert mixes == [True, True, False]


def test_roots_shapes_and_model():
    x, w = nn.Input(3), A.parameter(np.ones((3, 2), np.float32))
    y = A.exp(x @ w)
    assert y.roots == [x, w] and y.input_shape == y.output_shape == (None, 2) and A.epsilon() == 1e-7
    np.testing.assert_allclose(nn.Model(x, y).predict([[0, 0, 1]]), [[math.e] * 2], rtol=1e-6)


def test_tensorboard_reads_the_graph(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    A.to_tensorboard(A.tanh(nn.Input(3) @ A.parameter(np.ones((3, 2), np.float32), name="w")), tmp_path)
    nodes = EventAccumulator(str(tmp_path)).Reload().Graph().node
    assert [node.op for node in nodes] == ["Placeholder", "ParameterOp", "MatMul", "tanh"]
    assert list(nodes[2].input) == [nodes[0].name, "w_1"]
