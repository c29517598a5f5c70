"""The input of ReLU is always negative."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        out = self.fc2(ops.relu(self.fc1(x) - 20))
        return ops.square(out - y).mean()


train(Net(), [(normal(3, 4), normal(3, 2)) for _ in range(3)])
