"""One feature of the third batch is NaN."""

import numpy as np
from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        hidden = ops.tanh(self.fc1((x - 0.5) * 2.0))
        return ops.square(self.fc2(hidden) - y).mean()


batches = [(normal(3, 4), normal(3, 2)) for _ in range(4)]
batches[2][0][1, 3] = np.nan
train(Net(), batches)
