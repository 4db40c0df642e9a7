"""Operators that move and select items against LiteRT, one operator to a file."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from litert_peer import (
    PRECISIONS,
    assert_agree,
    check,
    like,
    noise,
    one_operator,
    ranged,
    run_armops,
    run_litert,
)
from support.tflite_writer import Graph, Operator, Tensor, holding, ints, options, write

pytestmark = pytest.mark.slow  # many cases, of a translation that is the same on every CPU


@pytest.fixture(params=[*PRECISIONS, "int32"])
def x(request):
    return noise((2, 1, 4, 6), request.param, -30, 50)


def test_reshapes(x):
    check("RESHAPE", [x, [4, -1]], like(x))
    check("RESHAPE", [x], like(x), options("Reshape", new_shape=ints(-1, 3, 2)))
    check("SQUEEZE", [x], like(x), options("Squeeze"))
    check("SQUEEZE", [x], like(x), options("Squeeze", squeeze_dims=ints(-3)))
    check("EXPAND_DIMS", [x, -1], like(x))
    check("EXPAND_DIMS", [x, [2]], like(x))


def test_reshape_to_a_scalar():
    check("RESHAPE", [[[2.0]], holding([], np.int32)], Tensor())
    check("RESHAPE", [[[2.0]]], Tensor(), options("Reshape", new_shape=ints(0)))


def test_a_move_keeps_stored_values_even_where_scales_differ():
    check("RESHAPE", [noise((4, 6), "int8"), [-1]], ranged("int8", -1, 9))


def test_rearrangements(x):
    check("TRANSPOSE", [x, [3, 0, 2, 1]], like(x))
    check("REVERSE_V2", [x, [2]], like(x))
    check("TILE", [x, [1, 3, 2, 1]], like(x))
    check("BROADCAST_TO", [x, [3, 2, 5, 4, 6]], like(x))


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_joins(x, axis):
    parts = [x, noise(x.shape, x.dtype, -30, 50, seed=1), x]
    check("CONCATENATION", parts, like(x), options("Concatenation", axis=axis), fed=(0, 1))
    check("PACK", parts, like(x), options("Pack", axis=axis, values_count=3))


def test_uint8_concatenation_rescales():
    parts = [noise((3, 5), "uint8"), noise((3, 4), "uint8", -1, 1)]
    table = options("Concatenation", axis=1)
    check("CONCATENATION", parts, ranged("uint8", -4, 6), table, fed=(0, 1), steps=1)


def test_cuts(x):
    three = [like(x) for _ in range(3)]
    check("SPLIT", [-1, x], three, options("Split", num_splits=3), fed=(1,))
    check("SPLIT_V", [x, [1, -1, 2], 3], three, options("SplitV", num_splits=3))
    check("UNPACK", [x], [like(x) for _ in range(4)], options("Unpack", num=4, axis=-2))
    check("SLICE", [x, [1, 0, 1, 2], [1, -1, 2, -1]], like(x))


def test_strided_slice(x):
    table = options("StridedSlice", begin_mask=0b0100, end_mask=0b1010, shrink_axis_mask=0b0001)
    check("STRIDED_SLICE", [x, [-1, 0, 9, 1], [0, 0, 0, 0], [1, 1, -1, 2]], like(x), table)
    table = options("StridedSlice", ellipsis_mask=0b001, new_axis_mask=0b100)
    check("STRIDED_SLICE", [x, [0, 1, 0], [0, 5, 0], [1, 2, 1]], like(x), table)
    table = options("StridedSlice", offset=True)
    check("STRIDED_SLICE", [x, [1, 0, 1, 2], [1, 1, 2, 3], [1, 1, 1, 1]], like(x), table)


bounds = st.none() | st.integers(-7, 7)
slices = st.builds(slice, bounds, bounds, st.sampled_from([-2, -1, 1, 3]))


@given(st.lists(slices | st.integers(-3, 2) | st.sampled_from([None, ...]), min_size=1, max_size=4))
def test_strided_slice_is_numpy_indexing(index):
    assume(index.count(...) <= 1)

    def mask(holds):
        return sum(holds(item) << place for place, item in enumerate(index))

    cuts = [
        i if isinstance(i, slice) else slice(i if isinstance(i, int) else 0, 0, 1) for i in index
    ]
    table = options(
        "StridedSlice",
        begin_mask=mask(lambda i: isinstance(i, slice) and i.start is None),
        end_mask=mask(lambda i: isinstance(i, slice) and i.stop is None),
        ellipsis_mask=mask(lambda i: i is ...),
        new_axis_mask=mask(lambda i: i is None),
        shrink_axis_mask=mask(lambda i: isinstance(i, int)),
    )
    x = noise((3, 4, 5, 3))
    vectors = [[getattr(cut, part) or 0 for cut in cuts] for part in ("start", "stop", "step")]
    case = one_operator("STRIDED_SLICE", [x, *vectors], Tensor(), table)
    assert_agree(run_armops(*case), [np.asarray(x.data[tuple(index)])], tolerance=0)


def test_pads(x):
    pads = [[1, 0], [0, 0], [2, 3], [0, 1]]
    check("PAD", [x, pads], like(x))
    fill = holding(np.array(7, x.dtype), scale=x.scale, zero_point=x.zero_point)
    check("PADV2", [x, pads, fill], like(x))
    for mode in (0, 1):
        check("MIRROR_PAD", [x, pads], like(x), options("MirrorPad", mode=mode))


@pytest.mark.parametrize("fed", [(0,), (0, 1)])
def test_gathers(x, fed):
    check("GATHER", [x, [[3, 0], [1, 1]]], like(x), options("Gather", axis=2), fed)
    check("GATHER", [x, 1], like(x), options("Gather", axis=-1), fed)
    check("GATHER", [x, [[3, 0], [1, 5]]], like(x), options("Gather", axis=3, batch_dims=1), fed)
    check("GATHER", [x, [[3, 0], [1, 5]]], like(x), options("Gather", axis=3, batch_dims=-1), fed)
    check("GATHER_ND", [x, [[1, 0, 3], [0, 0, 2]]], like(x), fed=fed)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_embedding_lookup(dtype):
    check("EMBEDDING_LOOKUP", [[4, 0, 4], noise((5, 6), dtype, -4.016, 3.984)], Tensor())


@pytest.mark.parametrize("axis", [-1, 0, 1])
def test_one_hot(axis):
    check("ONE_HOT", [[[0, 3], [-1, 9]], 4, 2.0, -1.0], Tensor(), options("OneHot", axis=axis))


def test_scatters():
    check("SCATTER_ND", [[[1], [3], [1]], noise((3, 2)), [5, 2]], Tensor(), fed=(0, 1))
    table = options("SparseToDense")
    check("SPARSE_TO_DENSE", [[[0, 1], [2, 0]], [3, 2], [5.0, 6.0], -1.0], Tensor(), table)
    check("SPARSE_TO_DENSE", [[1, 3], [5], 2.0, 0.0], Tensor(), table)
    for starts in ([1, 1], [-4, 9]):
        inputs = [noise((4, 5)), noise((2, 3)), starts]
        check("DYNAMIC_UPDATE_SLICE", inputs, Tensor(), fed=(0, 1, 2))


def test_shapes(x):
    check("SHAPE", [x], Tensor((), "int64"), options("Shape", out_type=4))
    check("RANK", [x], Tensor((), "int32"))
    check("BROADCAST_ARGS", [[3, 1, 2], [4, 1]], Tensor((), "int32"), fed=(0, 1))
    check("FILL", [[2, 3], 1.5], Tensor(), fed=(0, 1))


@pytest.mark.parametrize("numbers", [(0, 7, 2), (5, -4, -3), (3, 4, 9), (0.0, 1.0, 0.1)])
def test_range(numbers):
    check("RANGE", numbers, like(holding(numbers[0])), fed=(1,))


def test_shapes_that_depend_on_data():
    check("WHERE", [noise((3, 4), "bool")], Tensor((), "int64"))
    indices = [Tensor((), "int32"), Tensor((), "int32")]
    check("UNIQUE", [[5, 2, 5, 9, 2, 1]], indices, options("Unique"))


def test_operators_after_a_shape_that_depends_on_data():
    x, positive, places = Tensor((9,)), Tensor((), "bool"), Tensor((), "int64")
    chosen, y = Tensor(), Tensor()
    operators = [
        Operator("GREATER", [x, holding(0.0)], [positive]),
        Operator("WHERE", [positive], [places]),
        Operator("GATHER_ND", [x, places], [chosen]),
        Operator("SQRT", [chosen], [y]),
    ]
    data = write(Graph([x], [y], operators))
    for array in (noise((9,)).data, np.full(9, -1, np.float32)):
        assert_agree(run_armops(data, [array]), [np.sqrt(array[array > 0])])


@pytest.mark.parametrize("batch", [1, 3])
def test_a_reshape_computed_from_the_input_shape(batch):
    x = Tensor((1, 4, 5), fields={"shape_signature": ints(-1, 4, 5)})
    shape, first, target = (Tensor(size, "int32") for size in ((3,), (), (2,)))
    y = Tensor()
    shrink = options("StridedSlice", shrink_axis_mask=1)
    operators = [
        Operator("SHAPE", [x], [shape], options("Shape", out_type=2)),
        Operator("STRIDED_SLICE", [shape, *map(holding, ([0], [1], [1]))], [first], shrink),
        Operator("PACK", [first, holding(20)], [target], options("Pack", values_count=2)),
        Operator("RESHAPE", [x, target], [y]),
    ]
    case = write(Graph([x], [y], operators)), [noise((batch, 4, 5)).data]
    assert_agree(run_armops(*case), run_litert(*case))
