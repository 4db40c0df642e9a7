"""Running out of memory does no lasting harm, and running for long takes no more of it."""

import pytest
from support.processes import PRELUDE, in_fresh_process, linux_only

# QEMU ignores limits on memory.
pytestmark = [linux_only, pytest.mark.limits_memory, pytest.mark.slow]

MEASURING = f"""{PRELUDE}
import gc, traceback
from support.memory import cap_address_space, resident_bytes
from support.tflite_writer import Graph, Operator, Tensor, holding, ints, small_classifier, write

def growth(call, warming, count):
    sizes = []
    for turns in (range(warming), range(warming, warming + count)):
        for turn in turns:
            call(turn)
        gc.collect()
        sizes.append(resident_bytes())
    return sizes[1] - sizes[0]
"""
# glibc then maps each large array afresh, and cannot serve it from what it already holds.
UNPOOLED = {"MALLOC_MMAP_THRESHOLD_": "65536"}


def test_a_model_works_after_each_allocation_that_can_fail():
    """As the room grows, packing the weights fails, then the result, then the workspace."""
    code = """
        rows = Tensor((1, 1024), fields={"shape_signature": ints(-1, 1024)})
        square, wide, y = np.ones((1024, 1024), "f"), Tensor(), Tensor()
        steps = [
            Operator("FULLY_CONNECTED", [rows, holding(square)], [wide]),
            Operator("SOFTMAX", [wide], [y]),
        ]
        data, x = write(Graph([rows], [y], steps)), square[:512]
        armops.load(data)(x)
        for megabytes in (*range(1, 24, 2), 64):
            model = armops.load(data)
            gc.collect()
            cap_address_space(megabytes << 20)
            try:
                model(x)
                print("ran")
            except MemoryError as error:
                calls = [x.f_code.co_name for x, _ in traceback.walk_tb(error.__traceback__)]
                print("planning" if "plan_graph" in calls else "running")
            cap_address_space(None)
            assert (model(x) == 1 / 1024).all()
    """
    outcomes = in_fresh_process(code, MEASURING, ARMOPS_NUM_THREADS="1", **UNPOOLED)
    assert list(dict.fromkeys(outcomes)) == ["planning", "running", "ran"]


def test_results_are_right_when_threads_cannot_start():
    """A worker's stack is half a megabyte. Those that failed start once there is room."""
    code = """
        x = np.linspace(-4, 4, 1 << 20, dtype=np.float32)
        armops.set_num_threads(1)
        expected, out = armops.tanh(x), np.empty_like(x)
        armops.set_num_threads(4)
        for room in (300 << 10, 800 << 10, None):
            out[:] = 9
            cap_address_space(room)
            armops.tanh(x, out=out)
            cap_address_space(None)
            print(len(tasks() - at_first), np.array_equal(out, expected))
    """
    assert in_fresh_process(code, MEASURING) == ["0", "True", "1", "True", "3", "True"]


def test_memory_is_flat_over_many_calls():
    code = """
        model, x = armops.load(small_classifier("int8")), np.ones((1, 8, 8, 3), np.int8)
        print(growth(lambda _: model(x), 1000, 100_000))
        weight = np.ones((4, 8, 2, 2), np.int8)
        print(growth(lambda _: armops.conv2d(x, weight, out_scale=0.5), 1000, 100_000))
    """
    model_bytes, operator_bytes = map(int, in_fresh_process(code, MEASURING))
    assert (
        max(model_bytes, operator_bytes) < 200_000
    )  # a pointer for each call is twice that or more


@pytest.mark.parametrize(
    "call",
    [
        "model(x)",
        "armops.max_pool2d(x, 1)",
        "layer(x)",
        "armops.image.prepare(frame, x.shape[2:])",
        "armops.load(data)",
    ],
)
def test_memory_is_bounded_over_many_shapes_and_models(call):
    code = f"""
        layer, frame = armops.Conv(np.ones((4, 4, 1, 1), "f")), np.ones((9, 9, 3), np.uint8)
        model = armops.trace(layer, np.ones((1, 4, 3, 3), "f"))
        relu = Operator("RELU", [Tensor((64,))], [Tensor()])
        data = write(Graph(relu.inputs, relu.outputs, [relu]))

        def call(turn):
            x = np.ones((1, 4, 1 + turn % 41, 1 + turn % 43), "f")
            {call}

        print(growth(call, 500, 1200))
    """
    (grown,) = in_fresh_process(code, MEASURING)
    assert int(grown) < 1_000_000
