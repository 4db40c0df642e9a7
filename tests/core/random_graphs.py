"""Seeded networks of armops operators, which run eagerly or under `armops.trace` alike."""

import random
from functools import partial

import numpy as np
from support.sampling import with_values

import armops

ACTIVATIONS = ("relu", "relu6", "hardswish", "silu", "sigmoid", "tanh", "leaky_relu", "gelu")
CHANNELS = (1, 3, 4, 7, 8, 16, 19, 24, 32, 48, 64)
EXACT_SCALE = 1 / 32


def moved(x, change):
    """Stand-ins and arrays have the same moves, but a Quantized has none."""
    return with_values(x, change) if isinstance(x, armops.Quantized) else change(x)


class Network:
    """Grows by running each new layer eagerly, so `expected` owes nothing to the whole graph.

    A layer is made by a method that looks at an example and gives a function, or None.
    """

    def __init__(self, seed, dtype, channels_last, sides, layered=False):
        """A `layered` network is mostly plain runs of convolutions, which the planner fuses."""
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.dtype, self.last, self.layered = np.dtype(dtype), channels_last, layered
        self.is_float = self.dtype.kind == "f"
        self.channel_axis = 3 if channels_last else 1
        self.axes = (1, 2) if channels_last else (2, 3)
        self.longest = 2 * sides[1]
        shape = [self.choice(1, 1, 2), self.random.randint(*sides), self.random.randint(*sides)]
        shape.insert(self.channel_axis, self.choice(*CHANNELS[:8]))
        self.example, self.other_input = (self.noise(shape, self.input_zero()) for _ in range(2))
        self.values, self.layers, self.recipe = [self.example], [], []
        makers = [self.conv, self.conv, self.pointwise, self.pointwise, self.depthwise]
        makers = 4 * makers if layered else makers
        makers += [self.pool, self.pool, self.pad, self.activation, self.affine]
        if not layered:
            makers += [self.resize, self.cut, self.transpose, self.shuffle, self.fold, self.upconv]
        self.makers = makers
        tip = 0
        for _ in range(self.random.randint(3, 8)):
            tip = self.diamond(tip) if self.random.random() < 0.25 else self.extend(tip)
        self.outputs = [tip, *self.random.sample(range(tip), min(tip, self.choice(0, 0, 1, 2)))]
        self.expected = [self.values[index] for index in self.outputs]

    def __call__(self, x):
        values = [x]
        for layer, sources in self.layers:
            values.append(layer(*(values[index] for index in sources)))
        return tuple(values[index] for index in self.outputs)

    def __str__(self):
        return "\n".join([f"0: {self.dtype} {self.example.shape}", *self.recipe, f"{self.outputs}"])

    def choice(self, *options):
        return self.random.choice(options)

    def append(self, layer, *sources):
        self.values.append(layer(*(self.values[index] for index in sources)))
        self.layers.append((layer, sources))
        name = getattr(layer, "func", layer).__qualname__
        options = {k: getattr(v, "shape", v) for k, v in getattr(layer, "keywords", {}).items()}
        self.recipe.append(f"{len(self.layers)}: {name}{sources} {options} {self.values[-1].shape}")
        return len(self.layers)

    def extend(self, tip):
        while (layer := self.choice(*self.makers)(self.values[tip])) is None:
            pass
        return self.append(layer, tip)

    def diamond(self, tip):
        """Two branches that keep the picture's size, and their sum, product or concatenation."""
        channels, ends = self.values[tip].shape[self.channel_axis], [tip, tip]
        for side, least in enumerate((0, 1)):
            for _ in range(self.random.randint(least, 2)):
                maker = self.choice(self.conv, self.pointwise, self.depthwise)
                ends[side] = self.append(maker(self.values[ends[side]], channels), ends[side])
        if self.random.random() < 0.2:  # squeeze and excite
            pool = partial(armops.global_avg_pool2d, channels_last=self.last)
            gate = self.append(
                partial(armops.sigmoid, **self.scaling()), self.append(pool, ends[1])
            )
            return self.append(partial(armops.multiply, **self.scaling()), ends[0], gate)
        self.random.shuffle(ends)
        if self.random.random() < 0.35 and channels <= 64:
            options = {"axis": self.choice(*[self.channel_axis] * 3, *self.axes), **self.scaling()}
            return self.append(lambda *parts: armops.concatenate(parts, **options), *ends)
        operator = self.choice(armops.add, armops.add, armops.subtract, armops.multiply)
        return self.append(partial(operator, **self.epilogue()), *ends)

    # Values stay near unit size, so that no layer saturates and hides the faults before it.

    def input_zero(self):
        return 0 if self.is_float else int(np.iinfo(self.dtype).min) + 120

    def noise(self, shape, zero_point):
        real = self.generator.standard_normal(shape, np.float32)
        return real if self.is_float else armops.quantize(real, 0.03, zero_point, dtype=self.dtype)

    def scaling(self):
        if self.is_float:
            return {}
        zero_point = self.input_zero() + self.random.randint(-30, 30)
        scale = self.choice(EXACT_SCALE, self.random.uniform(0.02, 0.04))
        return {"out_scale": scale, "out_zero_point": zero_point}

    def epilogue(self):
        names = ACTIVATIONS if self.is_float else ACTIVATIONS[:2]
        return {"activation": self.choice(None, self.choice(*names)), **self.scaling()}

    def parameters(self, x, shape, outputs, axis=0):
        weight = self.generator.standard_normal(shape, np.float32)
        weight *= 1.3 * (outputs / weight.size) ** 0.5
        bias = self.generator.standard_normal(outputs, np.float32) * 0.2
        if self.is_float:
            return {"weight": weight, "bias": bias}
        scale = float(np.abs(weight).max()) / 127
        if self.dtype == np.uint8:
            weight = armops.quantize(weight, scale, self.random.randint(118, 138), dtype=np.uint8)
        else:
            scales = scale * self.generator.uniform(1, 2, shape[axis])
            weight = armops.quantize(weight, scales, axis=axis)
        return {"weight": weight, "bias": np.rint(bias / (scale * x.scale)).astype(np.int32)}

    def sizes(self, x):
        return [x.shape[axis] for axis in self.axes]

    def walk(self, x, kernel, keeps_size):
        dilation = self.choice(1, 1, 1, 1, 2)
        if keeps_size:
            return {"padding": "same", "dilation": dilation}
        pairs = [(self.random.randint(0, k), self.random.randint(0, k)) for k in kernel]
        fits = min(self.sizes(x)) > dilation * max(kernel)
        padding = self.choice("same", "same_lower", *([0, pairs] if fits else []))
        stride = self.choice(1, 1, 1, 1, 2, 2, (2, 1), (1, 3))
        return {"stride": stride, "padding": padding, "dilation": dilation}

    def convolution(self, x, kernel, groups, outputs, walk):
        shape = (outputs, x.shape[self.channel_axis] // groups, *kernel)
        options = self.parameters(x, shape, outputs) | walk | self.epilogue()
        return partial(armops.conv2d, groups=groups, channels_last=self.last, **options)

    def conv(self, x, outputs=None):
        kernel = self.choice((3, 3), (3, 3), (3, 3), (1, 1), (2, 2), (1, 3), (5, 2))
        walk, outputs = self.walk(x, kernel, outputs), outputs or self.choice(*CHANNELS)
        halves = not (x.shape[self.channel_axis] % 2 or outputs % 2) and self.random.random() < 0.15
        return self.convolution(x, kernel, 1 + halves, outputs, walk)

    def pointwise(self, x, outputs=None):
        return self.convolution(x, (1, 1), 1, outputs or self.choice(*CHANNELS), {})

    def depthwise(self, x, outputs=None):
        kernel, channels = self.choice((3, 3), (3, 3), (5, 5), (2, 3)), x.shape[self.channel_axis]
        walk = self.walk(x, kernel, outputs)
        multiplier = self.choice(1, 1, 1, 2) if channels < 32 else 1
        return self.convolution(x, kernel, channels, outputs or channels * multiplier, walk)

    def upconv(self, x):
        if 2 * max(self.sizes(x)) > self.longest:
            return None
        kernel, outputs = self.choice(2, 3), self.choice(*CHANNELS[:6])
        shape = (x.shape[self.channel_axis], outputs, kernel, kernel)
        options = self.parameters(x, shape, outputs, axis=1) | self.epilogue()
        return partial(armops.conv_transpose2d, stride=2, channels_last=self.last, **options)

    def pool(self, x):
        kernel = self.choice(2, 3)
        if min(self.sizes(x)) < kernel:
            return None
        options = {"stride": self.choice(1, 2), "padding": self.choice(0, 1)}
        options |= {"ceil_mode": self.choice(False, True), "channels_last": self.last}
        return partial(
            self.choice(armops.max_pool2d, armops.avg_pool2d), kernel_size=kernel, **options
        )

    def resize(self, x):
        """The layout decides which axis is blended first, so 8-bit blends must be exact ones."""
        can_blend = self.is_float or x.scale == EXACT_SCALE
        mode = self.choice("nearest", "bilinear", "bilinear") if can_blend else "nearest"
        factors = (0.5, 1.3, 2) if self.is_float or mode == "nearest" else (1, 2)
        size = [max(round(n * self.choice(*factors)), 1) for n in self.sizes(x)]
        if max(size) > self.longest:
            return None
        return partial(armops.resize, size=size, mode=mode, channels_last=self.last)

    def pad(self, x):
        pairs = [(0, 0)] * 4
        for axis in self.choice(self.axes, self.axes, self.axes, [self.channel_axis]):
            pairs[axis] = (self.random.randint(0, 2), self.random.randint(0, 2))
        if self.random.random() < 0.2:
            return partial(armops.pad, pad=pairs, mode="replicate")
        return partial(armops.pad, pad=pairs, value=self.choice(None, None, 0.5))

    def activation(self, x):
        return partial(getattr(armops, self.choice(*ACTIVATIONS)), **self.scaling())

    def affine(self, x):
        shape = [1] * 4
        shape[self.channel_axis] = self.choice(1, x.shape[self.channel_axis])
        b = self.generator.uniform(0.5, 1.5, shape).astype(np.float32)
        b = b if self.is_float else armops.quantize(b, 0.02)
        operator = self.choice(armops.add, armops.subtract, armops.multiply, armops.divide)
        return partial(operator, b=b, **self.scaling())

    def cut(self, x):
        axis = self.random.randint(1, 3)
        start = self.random.randint(0, x.shape[axis] // 3)
        cut = self.choice(
            np.s_[start:], np.s_[: x.shape[axis] - start], np.s_[start::2], np.s_[::-1]
        )
        return partial(sliced, key=(*[slice(None)] * axis, cut))

    def transpose(self, x):
        axes = list(range(4))
        first, second = self.axes if max(x.shape) > 64 else self.random.sample(range(1, 4), 2)
        axes[first], axes[second] = second, first
        return partial(rearranged, shape=x.shape, axes=axes, result=[x.shape[a] for a in axes])

    def shuffle(self, x):
        """ShuffleNet's channel shuffle."""
        axis, shape, axes = self.channel_axis, list(x.shape), list(range(5))
        if shape[axis] % 2:
            return None
        shape[axis : axis + 1], axes[axis : axis + 2] = (2, -1), (axis + 1, axis)
        return partial(rearranged, shape=shape, axes=axes, result=x.shape)

    def fold(self, x):
        """Read the same items with the height and width exchanged."""
        shape, (first, second) = list(x.shape), self.axes
        shape[first], shape[second] = shape[second], shape[first]
        return partial(rearranged, shape=shape, axes=range(4), result=shape)


def sliced(x, key):
    return moved(x, lambda array: array[key])


def rearranged(x, shape, axes, result):
    return moved(x, lambda array: array.reshape(*shape).transpose(*axes).reshape(*result))
