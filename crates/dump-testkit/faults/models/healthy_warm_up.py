"""Nothing is wrong: the rate warms up, fc1 is frozen, and the bias before the norm is idle."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), nn.Dense(6, 2, weight_init=Tensor(normal(2, 6)))
        self.norm = nn.BatchNorm1d(2)

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        out = self.norm(self.fc2(ops.tanh(self.fc1(x))))
        return ops.square(out - y).mean()


net = Net()
optimizer = nn.AdamWeightDecay(net.trainable_params()[1:], [0.0, 0.0, 1e-7, 1e-6])
train(net, [(normal(3, 4), normal(3, 2)) for _ in range(4)], optimizer)
