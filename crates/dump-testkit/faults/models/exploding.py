"""The learning rate is far too large, so the weights grow until the loss overflows."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        error = self.fc2(self.fc1(x)) - y
        return ops.square(error).mean()


net = Net()
train(net, [(normal(3, 4), normal(3, 2)) for _ in range(6)], nn.SGD(net.trainable_params(), 30.0))
