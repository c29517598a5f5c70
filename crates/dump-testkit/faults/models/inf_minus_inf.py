"""A hand-written softmax subtracts the maximum of a row that is all mask."""

import numpy as np
from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, bias: Tensor) -> Tensor:
        scores = self.fc2(self.fc1(x)) + bias
        shifted = scores - ops.stop_gradient(scores.max(axis=1, keepdims=True))
        weights = ops.exp(shifted)
        return (weights[:, 0] / weights.sum(axis=1)).mean()


partly, wholly = [[0, -np.inf], [0, 0], [0, 0]], [[0, -np.inf], [-np.inf, -np.inf], [0, 0]]
train(Net(), [(normal(3, 4), bias) for bias in (partly, partly, wholly)])
