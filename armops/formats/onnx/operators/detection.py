"""Operators on boxes."""

import math
from functools import partial
from typing import Literal

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common import ordering
from armops.formats.common.indexing import require_indices
from armops.formats.onnx.operators.operands import number, require_rank
from armops.formats.onnx.signatures import Table
from armops.graph import Array, Tensor

operator = Table()

MAX_SAMPLES_PER_SIDE = 1 << 12  # of one region


def _corners(boxes: Array, centred: bool) -> Array:
    """Low corner then high corner, from any two opposite ones or from a centre and a size."""
    first, second = boxes[..., :2], boxes[..., 2:]
    if centred:
        return np.concatenate([first - second / 2, first + second / 2], -1)
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


@operator("NonMaxSuppression", on_values=True)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    max_overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: bool = False,
) -> Tensor:
    require_rank("scores", scores, 3, 3)
    if boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ValueError(f"boxes of shape {boxes.shape} do not fit scores of shape {scores.shape}")
    most = number("max_output_boxes_per_class", limit) if limit else 0
    overlap = number("iou_threshold", max_overlap) if max_overlap else 0.0
    eligible = scores.value > (number("score_threshold", least_score) if least_score else -math.inf)
    corners = _corners(boxes.value, center_point_box)
    selected = []
    for item, kind in np.argwhere(eligible.any(axis=2)).tolist():
        (candidates,) = eligible[item, kind].nonzero()
        ranked = scores.value[item, kind, candidates]
        kept = ordering.non_max_suppression(corners[item, candidates], ranked, most, overlap)
        selected += [(item, kind, box) for box in candidates[kept].tolist()]
    return graph.constant(np.array(selected, np.int64).reshape(-1, 3))


def _bin_weights(start: float, length: float, bins: int, samples: int, size: int) -> Array:
    """(bins, size): each bin's mean of evenly spaced, linearly interpolated samples."""
    samples = samples or max(math.ceil(length / bins), 1)
    if bins * samples > MAX_SAMPLES_PER_SIDE:
        raise ValueError(
            f"a region may have {MAX_SAMPLES_PER_SIDE} samples a side, got {bins * samples}"
        )
    positions = start + (np.arange(bins * samples)[:, None] + 0.5) * length / (bins * samples)
    weights = np.maximum(1 - np.abs(positions.clip(0, size - 1) - np.arange(size)), 0)
    weights *= (positions >= -1) & (positions <= size)
    return np.asarray(weights.reshape(bins, samples, size).mean(axis=1), np.float32)


def _align_regions(
    x: Array, regions: Array, items: Array, sizes: Array, least_side: Array
) -> Array:
    rows, columns, samples = sizes.tolist()
    result = np.zeros((len(regions), x.shape[1], rows, columns), x.dtype)
    for index, (left, top, right, bottom) in enumerate(regions.tolist()):
        height, width = (max(side, float(least_side)) for side in (bottom - top, right - left))
        if samples or min(height, width) > 0:
            down = _bin_weights(top, height, rows, samples, x.shape[2])
            across = _bin_weights(left, width, columns, samples, x.shape[3])
            ys, xs = down.any(axis=0), across.any(axis=0)  # most of the picture takes no part
            result[index] = down[:, ys] @ x[items[index]][:, ys][:, :, xs] @ across[:, xs].T
    return result


@operator("RoiAlign", since=16)
def roi_align(
    x: Tensor,
    regions: Tensor,
    items: Tensor,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    require_rank("the input", x, 4, 4)
    require_indices(items)
    if regions.shape != (*items.shape, 4) or items.ndim != 1:
        raise ValueError(f"rois of shape {regions.shape} do not fit indices of shape {items.shape}")
    if items.size and not x.size:
        raise ValueError(f"an empty input of shape {x.shape} has no regions")
    bins = check.integers("the output size", (output_height, output_width), 1)
    sizes = graph.constant((*bins, check.integer("sampling_ratio", sampling_ratio, 0)))
    shift, least_side = (
        (0.5, -math.inf) if coordinate_transformation_mode == "half_pixel" else (0.0, 1.0)
    )
    scaled = graph.subtract(graph.multiply(regions, spatial_scale), shift)
    inputs = [x, scaled, items, sizes, graph.constant(least_side)]
    return graph.host("RoiAlign", _align_regions, inputs, (items.size, x.shape[1], *bins), x.dtype)


operator("RoiAlign")(partial(roi_align, coordinate_transformation_mode="output_half_pixel"))
