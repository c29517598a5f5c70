"""The job of fused.tar.gz, run with MindSpore 2.7.1. Usage: fused.py [offset|gain|floor]"""

import sys

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

ms.set_context(
    mode=ms.GRAPH_MODE,
    device_target="CPU",
    jit_config={"jit_level": "O1"},
    enable_graph_kernel=True,
)
rng = np.random.default_rng(8)


def create_dense(input_size: int, output_size: int) -> nn.Dense:
    weight = rng.normal(0, input_size**-0.5, (output_size, input_size)).astype(np.float32)
    return nn.Dense(input_size, output_size, weight_init=Tensor(weight), bias_init="zeros")


class Regressor(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = create_dense(6, 8), create_dense(8, 4)

    def construct(
        self, batch: Tensor, offset: Tensor, gain: Tensor, divisor: Tensor, floor: Tensor
    ) -> Tensor:
        hidden = self.up(batch)
        compressed = ops.log(hidden * hidden + offset)
        gate = ops.exp(hidden * gain)
        scaled = gate / divisor
        root = ops.sqrt(hidden * hidden * floor)
        mixed = compressed * scaled + root
        return self.down(mixed).square().mean()


model = Regressor()
step = nn.TrainOneStepCell(model, nn.Adam(model.trainable_params(), 1e-3))
for iteration in range(3):
    values = {"offset": 1.0, "gain": 0.5, "divisor": 2.0, "floor": 1.0}
    faults = {"offset": -0.1, "gain": 1000.0, "floor": 0.0}
    if iteration == 1:
        values |= {name: value for name, value in faults.items() if name in sys.argv}
    batch = Tensor(rng.normal(size=(4, 6)).astype(np.float32))
    print(
        iteration,
        step(batch, *(Tensor(np.full((4, 8), value, np.float32)) for value in values.values())),
    )
