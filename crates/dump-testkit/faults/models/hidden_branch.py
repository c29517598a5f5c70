"""Select hides log(0) from the loss, but not from the gradient."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 2)

    def construct(self, x: Tensor, keep: Tensor) -> Tensor:
        rate = ops.sigmoid(self.fc(x)) * keep
        logs = ops.log(rate)
        return ops.select(rate > 0, logs, ops.zeros_like(logs)).mean()


train(Net(), [(normal(3, 4), keep) for keep in ([1, 1], [1, 0], [1, 1])])
