"""Box decoding and non-maximum suppression."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common import layout
from armops.formats.common.elementwise import cast
from armops.formats.common.ordering import non_max_suppression
from armops.formats.tflite.node import Node, number, operator
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT, require_dtype

MAX_DETECTIONS = 1 << 20
_FIRST_ROUND_CANDIDATES = 8  # for each detection wanted


class Detector(NamedTuple):
    """Gives a row for each result: its box, class and score, and how many boxes were found."""

    scales: tuple[float, float, float, float]
    least_score: float
    max_overlap: float
    max_detections: int
    classes_per_detection: int
    detections_per_class: int | None  # None to suppress across classes

    def detect(self, encodings: Array, scores: Array, anchors: Array, ranks: Array) -> Array:
        """Boxes compete within each column of `ranks`: a class's scores, or each box's best."""
        rows = np.zeros((self.max_detections, self.classes_per_detection, 7), np.float32)
        if self.detections_per_class is None:
            chosen, _ = self._select(encodings, ranks, anchors)
            classes = np.argsort(-scores[chosen], kind="stable")[:, : self.classes_per_detection]
            found = rows[: len(chosen), : classes.shape[1]]
        else:
            chosen, classes = self._select(encodings, ranks, anchors)
            classes, found = classes[:, None], rows.reshape(-1, 1, 7)[: len(chosen)]
        found[..., :4] = self._decode(encodings[chosen], anchors[chosen])[:, None]
        found[..., 4], found[..., 5] = classes, scores[chosen[:, None], classes]
        rows[..., 6] = len(chosen)
        return rows.reshape(-1, 7)

    def _decode(self, encodings: Array, anchors: Array) -> Array:
        """(y, x, height, width) relative to anchors of that form, as corners."""
        relative = encodings.astype(np.float64) / self.scales
        centres = (relative[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        halves = (0.5 * np.exp(relative[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.hstack([centres - halves, centres + halves])

    def _select(self, encodings: Array, scores: Array, anchors: Array) -> tuple[Array, Array]:
        """The best boxes that survive within a column of `scores`, and their columns.

        No box can suppress a better one, so a round among the best few that finds enough is final.
        """
        limit = min(self.detections_per_class or self.max_detections, self.max_detections)
        for candidates in self._rounds(scores.ravel()):
            boxes, columns = np.divmod(candidates, scores.shape[1])
            corners, ranks = self._decode(encodings[boxes], anchors[boxes]), scores[boxes, columns]
            survivors = [np.empty(0, np.intp)]
            for column in np.unique(columns):
                (rivals,) = np.nonzero(columns == column)
                best = non_max_suppression(corners[rivals], ranks[rivals], limit, self.max_overlap)
                survivors.append(rivals[best])
            kept = np.concatenate(survivors)
            if len(kept) >= self.max_detections:
                break
        kept = kept[np.argsort(-ranks[kept], kind="stable")[: self.max_detections]]
        return boxes[kept], columns[kept]

    def _rounds(self, scores: Array) -> Iterator[Array]:
        """Ever larger sets of the best scores' positions, ending with all that are high enough."""
        (passing,) = np.nonzero(scores >= np.float32(self.least_score))
        values = scores[passing]
        count = _FIRST_ROUND_CANDIDATES * self.max_detections
        while count < len(values):
            yield passing[values >= np.partition(values, -count)[-count]]
            count *= 4
        yield passing


@operator("TFLite_Detection_PostProcess")
def detection_post_process(
    node: Node,
    encodings: Tensor,
    scores: Tensor,
    anchors: Tensor,
    *,
    max_detections: int = 0,
    max_classes_per_detection: int = 0,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
    nms_score_threshold: float = 0.0,
    nms_iou_threshold: float = 0.0,
    num_classes: int = 0,
    y_scale: float = 0.0,
    x_scale: float = 0.0,
    h_scale: float = 0.0,
    w_scale: float = 0.0,
) -> list[Tensor]:
    """Boxes, classes, scores and their number. Rows past that number are zeros."""
    count = anchors.shape[0]
    background = scores.shape[-1] - check.integer("num_classes", int(num_classes), 1)
    suits_anchors = encodings.shape[:-1] == scores.shape[:-1] == (1, count)
    if not suits_anchors or anchors.shape != (count, 4) or encodings.shape[-1] < 4:
        raise ValueError(f"shapes {encodings.shape} and {scores.shape} do not suit {anchors.shape}")
    if background not in (0, 1):
        raise ValueError(f"scores of shape {scores.shape} do not suit {num_classes} classes")
    if not 0 < nms_iou_threshold <= 1:
        raise ValueError(f"nms_iou_threshold must be in (0, 1], got {nms_iou_threshold}")
    with np.errstate(over="ignore"):  # TFLite reads these as float32
        numbers = np.array([y_scale, x_scale, h_scale, w_scale, nms_score_threshold], np.float32)
    y, x, h, w, least_score = numbers.tolist()
    detector = Detector(
        (y, x, h, w),
        least_score,
        nms_iou_threshold,
        check.integer("max_detections", int(max_detections), 1),
        check.integer("max_classes_per_detection", int(max_classes_per_detection), 1),
        check.integer("detections_per_class", int(detections_per_class), 1)
        if use_regular_nms
        else None,
    )
    length = _result_length(detector.max_detections * detector.classes_per_detection)
    inputs = [
        layout.squeeze(graph.sliced(encodings, {2: slice(4)}), [0]),  # key points may follow
        layout.squeeze(graph.sliced(scores, {2: slice(background, None)}), [0]),
        anchors,
    ]
    for operand in inputs:
        require_dtype("an input without a scale", operand, FLOAT)
    inputs.append(inputs[1] if use_regular_nms else graph.reduce("max", inputs[1], [1]))
    rows = graph.host("DetectionPostProcess", detector.detect, inputs, (length, 7), FLOAT)
    boxes, classes, best_scores, counts = layout.split(rows, [4, 1, 1, 1], 1)
    return [
        graph.reshape(boxes, (1, length, 4)),
        graph.reshape(classes, (1, length)),
        graph.reshape(best_scores, (1, length)),
        graph.reshape(graph.sliced(counts, {0: slice(1)}), (1,)),
    ]


def _result_length(count: int) -> int:
    if not 0 <= count <= MAX_DETECTIONS:
        raise ValueError(f"there may be 0 to {MAX_DETECTIONS} detections, got {count}")
    return count


def _soft_suppression(
    boxes: Array, scores: Array, limit: Array, max_overlap: Array, least: Array, sigma: Array
) -> Array:
    """Indices, then scores, then their number. With `sigma`, lesser overlaps lower a score."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(axis=1)
    result, found = np.zeros((2, limit.item())), 0
    (waiting,) = np.nonzero(scores > least)
    ranks = scores[waiting]
    while waiting.size and found < limit:
        place = ranks.argmax()
        best = waiting[place]
        result[:, found] = best, ranks[place]
        found += 1
        sides = np.minimum(high[waiting], high[best]) - np.maximum(low[waiting], low[best])
        shared = np.maximum(sides, 0).prod(axis=1)
        overlap = np.nan_to_num(shared / (areas[waiting] + areas[best] - shared))
        if sigma > 0:
            ranks = ranks * np.exp(-0.5 / sigma * overlap * overlap)
        stays = (overlap < max_overlap) & (ranks > least) & (waiting != best)
        waiting, ranks = waiting[stays], ranks[stays]
    return np.append(result, found)


@operator("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def suppress(
    node: Node,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    max_overlap: Tensor,
    least_score: Tensor,
    sigma: Tensor | None = None,
) -> list[Tensor]:
    if scores.ndim != 1 or boxes.shape != (scores.size, 4):
        raise ValueError(f"boxes of shape {boxes.shape} do not suit scores of shape {scores.shape}")
    length = _result_length(check.integer("max_output_size", number(limit)))
    settings = limit, max_overlap, least_score, sigma or graph.constant(0, FLOAT)
    for operand in (boxes, scores, *settings[1:]):
        require_dtype("boxes, scores and thresholds", operand, FLOAT)
    inputs = [boxes, scores, *(graph.reshape(setting, ()) for setting in settings)]
    packed = graph.host("NonMaxSuppression", _soft_suppression, inputs, (2 * length + 1,), float)
    indices, kept_scores, count = layout.split(packed, [length, length, 1], 0)
    indices, count = cast(indices, np.int32), cast(graph.reshape(count, ()), np.int32)
    return [indices, cast(kept_scores, FLOAT), count] if sigma else [indices, count]
