"""The right answers to arguments of the kinds that the fuzzers supply."""

import numpy as np
import pytest

import armops
from armops import shapes
from armops.image import to_input

pytestmark = pytest.mark.filterwarnings("error")

X, FRAME = np.ones((1, 2, 3, 3), np.float32), np.uint8([[0, 100, 255]])


def picture(dtype):
    return armops.TensorInfo("picture", (1, 1, 3, 1), np.dtype(dtype))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: armops.add(X, 10**400), ValueError, "float32's range"),
        (lambda: armops.add(X, -1e39), ValueError, "float32's range"),
        (lambda: armops.clamp(X, 10**400), ValueError, "min must be within"),
        (lambda: armops.pad(X, (1, 1), value=1e300), ValueError, "that float32 holds"),
        (lambda: armops.pad(X.astype("f2"), (1, 1), value=7e4), ValueError, "that float16 holds"),
        (lambda: shapes.row_sums_shape(np.ones(2, ">i8").data), TypeError, "must be an int"),
        (lambda: shapes.broadcast_shape((2, 1), (-1,)), ValueError, "b must be at least 0"),
        (lambda: shapes.broadcast_shape((2.5,), (1,)), TypeError, "a must be an int"),
        (lambda: shapes.pool_shape((1, 4, 4), 2, rank=0), ValueError, "rank must be at least 1"),
        (lambda: shapes.pool_shape((1, 4, 4), 2, rank=""), TypeError, "rank must be an int"),
        (lambda: to_input(FRAME, [picture("f4")]), TypeError, "one of a model's inputs, got list"),
        (lambda: to_input(FRAME, picture("?")), TypeError, "has dtype bool"),
        (lambda: to_input(FRAME, picture("f4"), std=1e-45), ValueError, "within float32"),
        (lambda: to_input(FRAME, picture("i1"), mean=1e300), ValueError, "within float32"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("number", [3.4028235e38, -np.inf])
def test_the_ends_of_float32_are_operands(number):
    assert (armops.multiply(X, number) == np.float32(number)).all()


def test_numpy_integers_do_not_overflow_in_shapes():
    assert shapes.broadcast_shape([np.int8(100), 1], (3,))[0] * 100 == 10_000
    assert shapes.conv_shape((400, 5), (100, 4, 1), groups=np.int8(100)) == (100, 5)


@pytest.mark.parametrize(
    ("dtype", "options", "expected"),
    [
        ("u2", {"mean": 100}, [0, 0, 155]),
        ("i2", {"mean": 100, "std": 1e-3}, [-(2**15), 0, 2**15 - 1]),
        ("i4", {"std": 1e-20}, [0, 2**31 - 1, 2**31 - 1]),
        ("i8", {"std": 1e-20}, [0, 2**63 - 1024, 2**63 - 1024]),
    ],
)
def test_wide_integer_pictures_saturate(dtype, options, expected):
    assert to_input(FRAME, picture(dtype), **options).ravel().tolist() == expected
