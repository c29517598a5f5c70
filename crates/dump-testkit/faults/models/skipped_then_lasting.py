"""A loss scaler skips the first step. Later a running average takes the root of a negative."""

import mindspore as ms
from harness import Scaled, dense, normal, run
from mindspore import Parameter, Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 2).to_float(ms.float16)
        self.spread = Parameter(Tensor([1.0]), requires_grad=False)

    def construct(self, x: Tensor, variance: Tensor) -> Tensor:
        deviation = ops.sqrt(variance)
        ops.assign(self.spread, 0.9 * self.spread + 0.1 * deviation)
        return ops.square(self.fc(x).astype(ms.float32)).mean()


run(Scaled(Net(), 2.0**19), [(normal(3, 4), [variance]) for variance in (1, 1, 1, -1, 1)])
