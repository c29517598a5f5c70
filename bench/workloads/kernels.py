"""Runs whose outputs are the right results of their inputs, for `verify`."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import START_US, iteration_dir, operator

Array = NDArray[Any]


class KernelWriter:
    """Writes calls in MindSpore's kernel layout, with their settings in input slots."""

    def __init__(self, run: Path) -> None:
        self.directory = iteration_dir(run)
        self.call_indices = itertools.count()
        self.random = np.random.default_rng(6)

    def create_tensor(self, *shape: int, dtype: str = "float32") -> Array:
        return self.random.standard_normal(shape, dtype=np.float32).astype(dtype)

    def write_call(self, op_type: str, inputs: list[Any], output: Array) -> Array:
        index = next(self.call_indices)
        prefix = "{}.{}.0.0.{}".format(*operator(index, op_type), START_US + index)
        ports = [(f"input.{slot}", np.asarray(value)) for slot, value in enumerate(inputs)]
        for port, values in [*ports, ("output.0", output)]:
            name = f"{prefix}.{port}.DefaultFormat.{values.dtype.name}.npy"
            np.save(self.directory / name, np.asarray(values, order="C"))
        return output

    def write_dense(self, x: Array, width: int) -> Array:
        weight = (self.create_tensor(width, x.shape[1]) / x.shape[1] ** 0.5).astype(x.dtype)
        product = x.astype(np.float32) @ weight.astype(np.float32).T
        return self.write_call("MatMul", [x, weight, False, True], product.astype(x.dtype))


def write_products(run: Path, count: int, size: int, dtype: str) -> None:
    writer = KernelWriter(run)
    for _ in range(count):
        writer.write_dense(writer.create_tensor(size, size, dtype=dtype), size)


def write_layers(run: Path, count: int) -> None:
    """The forward kernels of `count` transformer layers with 1,024 tokens of width 1,024."""
    writer = KernelWriter(run)
    call, tokens, heads, width = writer.write_call, 1024, 8, 1024

    def normalize(x: Array) -> Array:
        squares = call("Square", [x], x * x)
        mean = call("ReduceMean", [squares, [-1], True], squares.mean(-1, keepdims=True))
        factor = call("Rsqrt", [mean], 1 / np.sqrt(mean))
        return call("Mul", [x, factor], x * factor)

    def split_heads(x: Array) -> Array:
        parts = call("Reshape", [x, [tokens, heads, -1]], x.reshape(tokens, heads, -1))
        return call("Transpose", [parts, [1, 0, 2]], parts.transpose(1, 0, 2))

    x = writer.create_tensor(tokens, width)
    for _ in range(count):
        normalized = normalize(x)
        query, key, value = (split_heads(writer.write_dense(normalized, width)) for _ in range(3))
        scores = call("BatchMatMul", [query, key, False, True], query @ key.transpose(0, 2, 1))
        scale = np.float32(query.shape[-1] ** -0.5)
        scores = call("Mul", [scores, scale], scores * scale)
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        weights = call("Softmax", [scores, [-1]], powers / powers.sum(-1, keepdims=True))
        mixed = call("BatchMatMul", [weights, value, False, False], weights @ value)
        mixed = call("Transpose", [mixed, [1, 0, 2]], mixed.transpose(1, 0, 2))
        mixed = call("Reshape", [mixed, [tokens, width]], mixed.reshape(tokens, width))
        update = writer.write_dense(mixed, width)
        x = call("Add", [x, update], x + update)
        normalized = normalize(x)
        gate, up = (writer.write_dense(normalized, 4 * width) for _ in range(2))
        gate = call("SiLU", [gate], gate / (1 + np.exp(-gate)))
        update = writer.write_dense(call("Mul", [gate, up], gate * up), width)
        x = call("Add", [x, update], x + update)


def write_transposes(run: Path, count: int) -> None:
    """The transposes of `count` weights and attention keys."""
    writer = KernelWriter(run)
    for _ in range(count):
        for shape, axes in [((4096, 4096), [1, 0]), ((2, 16, 2048, 128), [0, 1, 3, 2])]:
            x = writer.create_tensor(*shape, dtype="float16")
            writer.write_call("Transpose", [x, axes], x.transpose(axes))
