"""A tensor-parallel MLP, as kernel dumps of any number of ranks."""

from itertools import count
from pathlib import Path

import numpy as np

from . import START_US, iteration_dir
from .tensors import Array

TOKEN_COUNT = HIDDEN_SIZE = 256
# The inner size grows with the job, so that a rank has the same number of bytes in every job.
INNER_SIZE_PER_SHARD = 512


def write_mlp(
    run: Path, layer_count: int, shard_count: int, rank_count: int, is_reversed: bool = False
) -> None:
    """`rank_count` is 1 or `shard_count`. `is_reversed` changes the order of each reduction."""
    generator, timestamps_us = np.random.default_rng(9), count(START_US)

    def write_call(rank: int, name: str, inputs: list[Array], output: Array) -> Array:
        stem = f"{name}.0.0.{next(timestamps_us)}"
        ports = {f"input.{slot}": values for slot, values in enumerate(inputs)}
        for port, values in (ports | {"output.0": output}).items():
            path = iteration_dir(run, rank=rank) / f"{stem}.{port}.DefaultFormat.Float32.npy"
            np.save(path, np.ascontiguousarray(values))
        return output

    def sample_normal(*shape: int) -> Array:
        return generator.standard_normal(shape, dtype=np.float32) * np.float32(shape[1] ** -0.5)

    hidden = sample_normal(TOKEN_COUNT, HIDDEN_SIZE)
    inner_size = shard_count * INNER_SIZE_PER_SHARD
    for layer in range(layer_count):
        scope = f"Default_network-Net_layers-CellList_{layer}-Block"
        up_shards = np.split(sample_normal(inner_size, HIDDEN_SIZE), rank_count)
        down_shards = np.split(sample_normal(HIDDEN_SIZE, inner_size), rank_count, axis=1)
        partials = []
        for rank, (up, down) in enumerate(zip(up_shards, down_shards, strict=True)):
            name = f"MatMul.{scope}_up-Dense_MatMul-op0"
            inner = write_call(rank, name, [hidden, up], hidden @ up.T)
            inner = write_call(rank, f"Tanh.{scope}_Tanh-op0", [inner], np.tanh(inner))
            name = f"MatMul.{scope}_down-Dense_MatMul-op0"
            partials.append(write_call(rank, name, [inner, down], inner @ down.T))
        hidden = np.sum(partials[::-1] if is_reversed else partials, axis=0)
        if rank_count > 1:
            for rank, partial in enumerate(partials):
                write_call(rank, f"AllReduce.{scope}_AllReduce-op0", [partial], hidden)
