"""Records sharded.tar.gz: one MLP in one process, and with its weights sharded over two CPU ranks.

Usage: python sharded.py OUTPUT.tar.gz, with MindSpore 2.7.1 and its `msrun` on the PATH.

| Run | Ranks | Fault |
|---|---|---|
| `single` | 1 | None |
| `sharded` | 2 | None |
| `unreduced` | 2 | `down` omits its all-reduce. |
| `swapped` | 2 | Each rank loads the other's shard of `up.weight`. |
"""

import json
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RANK_COUNTS = {"single": 1, "sharded": 2, "unreduced": 2, "swapped": 2}
ITERATION_COUNT = 2


def train(run_name: str) -> None:
    import mindspore as ms
    import numpy as np
    from mindspore import Parameter, Tensor, nn, ops
    from mindspore.communication import get_rank, init

    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
    rank_count, rank = RANK_COUNTS[run_name], 0
    if rank_count > 1:
        init()
        rank = get_rank()
    generator = np.random.default_rng(5)

    def sample_normal(*shape: int) -> np.ndarray:
        return generator.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)

    class Linear(nn.Cell):
        def __init__(self, weight: np.ndarray) -> None:
            super().__init__()
            self.weight = Parameter(Tensor(np.ascontiguousarray(weight)))
            self.matmul = ops.MatMul(transpose_b=True)

        def construct(self, inputs: Tensor) -> Tensor:
            return self.matmul(inputs, self.weight)

    class AllReduce(nn.Cell):
        """Sums over the ranks. Every rank has the whole gradient of the sum."""

        def __init__(self) -> None:
            super().__init__()
            self.all_reduce = ops.AllReduce()

        def construct(self, partial_sum: Tensor) -> Tensor:
            return self.all_reduce(partial_sum)

        def bprop(self, partial_sum: Tensor, output: Tensor, gradient: Tensor) -> tuple[Tensor]:
            return (gradient,)

    class Mlp(nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            up_index = 1 - rank if run_name == "swapped" else rank
            self.up = Linear(np.split(sample_normal(12, 5), rank_count, axis=0)[up_index])
            self.down = Linear(np.split(sample_normal(7, 12), rank_count, axis=1)[rank])
            self.head = Linear(sample_normal(3, 7))
            self.reduces = rank_count > 1 and run_name != "unreduced"
            self.reduce = AllReduce()

        def construct(self, inputs: Tensor, targets: Tensor) -> Tensor:
            hidden = self.down(ops.tanh(self.up(inputs)))
            if self.reduces:
                hidden = self.reduce(hidden)
            return ops.square(self.head(ops.sigmoid(hidden)) - targets).mean()

    network = Mlp()
    train_step = nn.TrainOneStepCell(network, nn.Momentum(network.trainable_params(), 0.05, 0.9))
    for _ in range(ITERATION_COUNT):
        train_step(Tensor(sample_normal(4, 5)), Tensor(sample_normal(4, 3)))


def find_free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def record_run(run_name: str, directory: Path) -> None:
    settings = {
        "op_debug_mode": 0,
        "dump_mode": 0,
        "path": str(directory / run_name),
        "net_name": "Mlp",
        "iteration": "all",
    }
    settings |= {
        "saved_data": "tensor",
        "input_output": 0,
        "kernels": [],
        "support_device": list(range(8)),
    }
    config_path = directory / "config.json"
    config_path.write_text(
        json.dumps(
            {
                "common_dump_settings": settings,
                "e2e_dump_settings": {"enable": True, "trans_flag": True},
            }
        )
    )
    launcher = [sys.executable]
    if (rank_count := RANK_COUNTS[run_name]) > 1:
        launcher = [
            "msrun",
            f"--worker_num={rank_count}",
            f"--local_worker_num={rank_count}",
            "--master_addr=127.0.0.1",
        ]
        launcher += [f"--master_port={find_free_port()}", "--join=True"]
    environment = os.environ | {"MINDSPORE_DUMP_CONFIG": str(config_path)}
    subprocess.run(
        [*launcher, "sharded.py", "--train", run_name], cwd=directory, env=environment, check=True
    )


def main() -> None:
    if sys.argv[1] == "--train":
        return train(sys.argv[2])
    with tempfile.TemporaryDirectory() as directory, tarfile.open(sys.argv[1], "w:gz") as archive:
        Path(directory, "sharded.py").write_text(Path(__file__).read_text())
        for run_name in RANK_COUNTS:
            record_run(run_name, Path(directory))
            archive.add(Path(directory, run_name), run_name)


if __name__ == "__main__":
    main()
