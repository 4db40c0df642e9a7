"""Find objects in a picture with a YOLOX model, and draw their boxes.

    python examples/detect.py yolox_nano.onnx street.jpg boxes.png --labels coco.txt

The model may be any size of YOLOX, as ONNX or TFLite, exported without its own decoding.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

import armops

Array = NDArray[np.float32]

STRIDES = (8, 16, 32)
MAX_OVERLAP = 0.45


def decode(rows: Array, height: int, width: int) -> Array:
    """A row for each cell of three grids becomes (left, top, right, bottom) in input pixels."""
    cells = np.array(
        [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)],
        np.float32,
    )
    centres = (rows[:, :2] + cells[:, :2]) * cells[:, 2:]
    halves = np.exp(rows[:, 2:4]) * cells[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def best_boxes(boxes: Array, scores: Array, threshold: float) -> list[int]:
    """Those above `threshold` that no better box covers."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept: list[int] = []
    for index in np.argsort(-scores)[: np.count_nonzero(scores >= threshold)]:
        low = np.maximum(boxes[kept, :2], boxes[index, :2])
        high = np.minimum(boxes[kept, 2:], boxes[index, 2:])
        shared = np.maximum(high - low, 0).prod(axis=1)
        if (shared <= MAX_OVERLAP * (areas[kept] + areas[index] - shared)).all():
            kept.append(index)
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("picture")
    parser.add_argument("drawing", help="where to save the picture with its boxes")
    parser.add_argument("--labels", type=Path, help="a class's name on each line")
    parser.add_argument("--threshold", type=float, default=0.4)
    options = parser.parse_args()
    names = options.labels.read_text("utf-8-sig").splitlines() if options.labels else []

    model = armops.load(options.model)
    picture = ImageOps.exif_transpose(Image.open(options.picture)).convert("RGB")
    frame = np.asarray(picture)  # a camera's frame would do as well
    x = armops.image.to_input(frame, model.inputs[0], fit="letterbox", order="bgr", fill=114)
    size = x.shape[2:] if x.shape[1] == 3 else x.shape[1:3]
    rows = model(x)[0]

    scale_y, scale_x, top, left = armops.image.placement(frame.shape[:2], size, "letterbox")
    boxes = (decode(rows, *size) - (left, top) * 2) / ((scale_x, scale_y) * 2)
    boxes = boxes.clip(0, picture.size * 2)
    classes, scores = rows[:, 5:].argmax(axis=1), rows[:, 4] * rows[:, 5:].max(axis=1)

    pen = ImageDraw.Draw(picture)
    for index in best_boxes(boxes, scores, options.threshold):
        box, number = boxes[index].round().astype(int).tolist(), classes[index]
        name = names[number] if number < len(names) else f"class {number}"
        caption = f"{name} {scores[index]:.0%}"
        pen.rectangle(box, outline="lime", width=3)
        pen.rectangle(pen.textbbox((box[0] + 4, box[1] + 4), caption), fill="black")
        pen.text((box[0] + 4, box[1] + 4), caption, fill="lime")
        print(caption, box)
    picture.save(options.drawing)


if __name__ == "__main__":
    main()
