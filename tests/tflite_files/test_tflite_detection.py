"""Detection post-processing and non-maximum suppression against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from litert_peer import assert_agree, check, noise, one_operator, run_armops, run_litert
from support.tflite_writer import Tensor

import armops

SETTINGS = {
    "max_detections": 12,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.4,
    "num_classes": 4,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def detector(dtype="float32", columns=5, coordinates=4, **changes):
    inputs = [
        noise((1, 600, coordinates), dtype, -2, 2),
        noise((1, 600, columns), dtype, 0, 1),
        noise((600, 4), dtype, 0.2, 0.8),
    ]
    custom = bytes(flexbuffers.Dumps({**SETTINGS, **changes}))
    outputs = [Tensor() for _ in range(4)]
    return one_operator("TFLite_Detection_PostProcess", inputs, outputs, custom, fed=(0, 1))


def assert_same_detections(case, rows_each=1):
    """LiteRT leaves the rows past its count as it finds them; armops clears them."""
    *ours, count = run_armops(*case)
    *theirs, expected_count = run_litert(*case)
    assert_agree([count], [expected_count], tolerance=0)
    used = int(count[0]) * rows_each
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert_agree([x[:, :used] for x in ours], [x[:, :used] for x in theirs], tolerance=0)
    assert not any(x[:, used:].any() for x in ours)
    return count[0]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"columns": 4, "coordinates": 8},
        {"nms_iou_threshold": 0.05},  # few survive, so every candidate is looked at
        {"nms_score_threshold": 0.995, "max_detections": 40},
        {"detections_per_class": 2},
    ],
)
def test_post_process(dtype, regular, changes):
    assert assert_same_detections(detector(dtype, use_regular_nms=regular, **changes)) > 0


@pytest.mark.parametrize("regular", [False, True])
def test_nothing_is_detected(regular):
    assert assert_same_detections(detector(use_regular_nms=regular, nms_score_threshold=2.0)) == 0


def test_several_classes_for_each_detection():
    assert assert_same_detections(detector(max_classes_per_detection=3), rows_each=3) == 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"soft_nms_sigma": 0.5}, "soft_nms_sigma=0.5"),
        ({"num_classes": 2}, "2 classes"),
        ({"max_detections": 2**30}, "detections"),
        ({"nms_iou_threshold": 0.0}, "nms_iou_threshold"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(armops.ModelError, match=message):
        armops.load(detector(**changes)[0])


@pytest.mark.parametrize("limit", [5, 70])
@pytest.mark.parametrize("sigma", [None, 0.0, 0.3])
def test_non_max_suppression(limit, sigma):
    inputs = [noise((60, 4), low=0, high=1), noise((60,), low=0, high=1), limit, 0.4, 0.2]
    indices, count = Tensor((), np.int32), Tensor((), np.int32)
    if sigma is None:
        check("NON_MAX_SUPPRESSION_V4", inputs, [indices, count], fed=(0, 1))
    else:
        check("NON_MAX_SUPPRESSION_V5", [*inputs, sigma], [indices, Tensor(), count], fed=(0, 1))


def test_suppression_takes_only_floats():
    inputs = [noise((6, 4), "complex64"), noise((6,)), 5, 0.4, 0.2]
    data, _ = one_operator("NON_MAX_SUPPRESSION_V4", inputs, [Tensor((), np.int32)] * 2)
    with pytest.raises(armops.ModelError, match="must be float32, got complex64"):
        armops.load(data)
