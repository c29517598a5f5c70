"""A probability underflows to 0, so the entropy is 0 times log(0)."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, sharpness: Tensor) -> Tensor:
        p = ops.softmax(self.fc2(self.fc1(x)) * sharpness)
        surprise = ops.log(p)
        return -(p * surprise).sum()


train(Net(), [(normal(3, 4), sharpness) for sharpness in (1, 500, 1)])
