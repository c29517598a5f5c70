"""Nothing is wrong: -inf pads a maximum and bans a class, and a record starts at +inf."""

import numpy as np
from harness import dense, normal, train
from mindspore import Parameter, Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 3)
        self.lowest = Parameter(Tensor(np.full(3, np.inf, np.float32)), requires_grad=False)

    def construct(self, x: Tensor, keep: Tensor, banned: Tensor) -> Tensor:
        pooled = ops.masked_fill(self.fc1(x), keep == 0, float("-inf")).max(axis=0, keepdims=True)
        logs = ops.log_softmax(self.fc2(ops.clamp(pooled, -5.0, float("inf"))) + banned)
        ops.assign(self.lowest, ops.minimum(self.lowest, ops.stop_gradient(-logs[0])))
        return -logs[0, 0]


keeps = [[[1], [1], [1]], [[1], [0], [1]], [[1], [0], [0]]]
train(Net(), [(normal(3, 4), keep, [0, 0, -np.inf]) for keep in keeps])
