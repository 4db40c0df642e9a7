"""Moves a 1x1 convolution ahead of an enlargement, where it has fewer pixels to work on."""

from armops.graph import Tensor
from armops.graph.products import Conv, channel_axis, spatial_sizes
from armops.graph.resampling import Resample
from armops.graph.tensor import FLOAT
from armops.passes.rewriting import Uses, remade

_LEAST_CHANNELS = 16  # fewer would not repay the separate pass that an activation then needs


def convolve_before_enlarging(conv: Tensor, uses: Uses) -> Tensor | None:
    """Both are linear, and a resize's weights add up to 1, so it keeps the bias too."""
    op, large = conv.op, conv.inputs[0]
    if not (isinstance(op, Conv) and isinstance(large.op, Resample) and uses[large] == 1):
        return None
    (small,), channels = large.inputs, channel_axis(conv)
    if (
        conv.dtype != FLOAT
        or op.transposed
        or op.groups > 1
        or {*op.window.kernel, *op.window.stride} != {1}
        or op.window.is_padded
        or {0, channels} & {axis for axis, _ in large.op.positions}
        or small.shape[channels] < _LEAST_CHANNELS
        or not 0 < 2 * small.size <= large.size
    ):
        return None
    shape = [*small.shape[:channels], conv.shape[channels], *small.shape[channels + 1 :]]
    window = op.window._replace(output=spatial_sizes(conv, small))
    op = op._replace(window=window, work_scale=large.size / small.size)
    moved = Tensor(op, [small, *conv.inputs[1:]], tuple(shape), FLOAT)
    moved.label = conv.label
    return remade(conv, large.op, [moved])
