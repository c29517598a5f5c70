"""The second batch is all padding, so the mean over its tokens is 0/0."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, keep: Tensor) -> Tensor:
        losses = ops.square(self.fc2(ops.relu(self.fc1(x)))).sum(axis=1)
        total, tokens = (losses * keep).sum(), keep.sum()
        return total / tokens


train(Net(), [(normal(3, 4), keep) for keep in ([1, 1, 0], [0, 0, 0], [1, 0, 0])])
