"""A sparse input gives what its dense form gives, and stays sparse wherever zeros stay zeros."""

import numpy as np
import pytest
import scipy.sparse

from sparkdl import autograd as A
from sparkdl import compiler, nn
from sparkdl.compiler.specialize import widest_dense_row
from sparkdl.errors import ConfigError, ShapeError

WIDTH = 50
RANDOM = np.random.default_rng(0)
SCALES = RANDOM.uniform(1, 2, WIDTH)
STAYS_SPARSE = {
    "as it is": lambda x: x,
    "columns": lambda x: x[:, 5:][:, :40],
    "flattened and cast": lambda x: A.cast(A.cast(A.reshape(x, (None, -1)), "float64"), "float32"),
    "signed logarithm": lambda x: A.sign(x) * A.log1p(A.abs(x)),
    "scaled": lambda x: A.leaky_relu(x * SCALES / 3),
    "binary": lambda x: x > 0,
    "normalised": lambda x: A.l2_normalize(x, 1),
    "two stretches multiplied": lambda x: x[:, :4] * x[:, 4:8],
}
BECOMES_DENSE = {
    "shifted": lambda x: x + 1,
    "exp": A.exp,
    "reversed": lambda x: x[:, ::-1],
    "inverse": lambda x: 1 / (x + 9),
}


@pytest.mark.parametrize("name", STAYS_SPARSE | BECOMES_DENSE)
@pytest.mark.parametrize("rows", [1, 7])
def test_values_and_gradients_are_those_of_the_dense_matrix(name, rows):
    matrix = RANDOM.standard_normal((rows, WIDTH)) * (RANDOM.random((rows, WIDTH)) < 0.4)
    matrix[1:2] = 0
    x = A.placeholder((None, WIDTH))
    transformed = (STAYS_SPARSE | BECOMES_DENSE)[name](x)
    kernel = A.parameter(np.float32(RANDOM.standard_normal((transformed.shape[1], 3))))
    y = transformed @ kernel
    outputs = [y, *A.grad(A.sum(y * y), [kernel])]
    expected = compiler.function([x], outputs, optimize=False)(matrix)
    for got, wanted in zip(compiler.function([x], outputs)(scipy.sparse.coo_matrix(matrix)), expected):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4)
    assert (widest_dense_row({x: (7, WIDTH)}, [y], [x]) < 10) == (name in STAYS_SPARSE)


def test_rows_are_selected_and_matrices_are_joined():
    dense = RANDOM.integers(3, size=(6, 5)) * (RANDOM.random((6, 5)) < 0.5)
    sparse = A.SparseMatrix.of_dense(dense)
    for rows in (slice(2, 5), slice(0, 0), np.array([5, 0, 0]), dense[:, 0] == 0):
        np.testing.assert_array_equal(sparse[rows].to_dense(), dense[rows])
    joined = A.SparseMatrix.side_by_side([sparse.columns(3, 5), sparse])
    np.testing.assert_array_equal(joined.to_dense(), np.c_[dense[:, 3:], dense])


@pytest.mark.parametrize(("pooling", "divisor"), [("sum", 1), ("mean", 3), ("sqrtn", 5**0.5)])
def test_pooled_embeddings_take_lists_of_any_length_in_a_saved_model_too(pooling, divisor):
    model = nn.Sequential(nn.MultiHotInput(9), nn.PooledEmbedding(2, pooling)).copy()
    table = model.parameters[0].value
    expected = [(2 * table[8] + table[1]) / divisor, [0, 0], table[0]]
    np.testing.assert_allclose(model.predict([[8, 1, 8], [], [0]]), expected, atol=1e-7)
    with pytest.raises(ShapeError, match="9 is outside 0 to 8"):
        model.predict([[9]])


def test_pooling_refuses_an_input_of_plain_ids():
    with pytest.raises(ConfigError, match="MultiHotInput"):
        nn.PooledEmbedding(2)(nn.Input(5, "int64"))


def test_ones_at_given_positions_are_never_made_dense():
    positions, kernel = A.placeholder((None, 2), "int64"), A.parameter(np.float32(RANDOM.standard_normal((WIDTH, 3))))
    y = A.segments.OnesAt(WIDTH)(positions) @ kernel
    function = compiler.function([positions], [y, *A.grad(A.sum(y), [kernel])])
    sums, gradient = function([[0, 7], [7, 49]])
    np.testing.assert_allclose(sums, kernel.value[[0, 7]] + kernel.value[[7, 49]])
    assert gradient[:, 0].tolist() == np.bincount([0, 7, 7, 49]).tolist()
    computed = [node for each in compiler.Plan({positions: (7, 2)}, [y]).instructions for node in each.nodes]
    assert [str(node.op) for node in computed] == ["SparseOnesAt", "SparseProduct"]
    with pytest.raises(ShapeError, match="index 50"):
        function([[0, WIDTH]])
