"""From the second step the loss is NaN. The loss scaler skips each update, and cannot cure it."""

from harness import Scaled, dense, normal, run
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 2)

    def construct(self, x: Tensor, reach: Tensor) -> Tensor:
        angle = ops.acos(ops.tanh(self.fc(x)) * reach)
        return angle.mean()


run(Scaled(Net(), 2.0**10), [(normal(3, 4), reach) for reach in (0.9, 4, 4)])
