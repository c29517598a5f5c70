"""The loss is finite, but the distance between two equal rows has no gradient."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 6)

    def construct(self, a: Tensor, b: Tensor) -> Tensor:
        squares = ops.square(self.fc(a) - self.fc(b)).sum(axis=1)
        distance = ops.sqrt(squares)
        return distance.mean()


batches = [(normal(3, 4), normal(3, 4)) for _ in range(3)]
batches[1][0][2] = batches[1][1][2]
train(Net(), batches)
