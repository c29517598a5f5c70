"""Nothing is wrong: a hand-written loss scaler skips the first step of a net with BatchNorm.

The compiler numbers the divisions by the scale one way in the graph, and another in the files.
"""

import mindspore as ms
from harness import normal, run
from mindspore import Parameter, Tensor, nn, ops


class Step(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 3, weight_init=Tensor(normal(2, 1, 3, 3)))
        self.norm = nn.BatchNorm2d(2)
        self.head = nn.Conv2d(2, 3, 1, weight_init=Tensor(normal(3, 2, 1, 1)))
        self.optimizer = nn.Momentum(self.trainable_params(), 0.05, 0.9)
        self.scale = Parameter(Tensor(2.0**26), name="loss_scale", requires_grad=False)
        self.gradient = ms.value_and_grad(self.forward, None, self.optimizer.parameters)

    def forward(self, x: Tensor) -> Tensor:
        half = self.head(self.norm(self.conv(x))).astype(ms.float16)
        return ops.sigmoid(half).astype(ms.float32).mean() * self.scale

    def construct(self, x: Tensor) -> Tensor:
        loss, grads = self.gradient(x)
        loss, grads = loss / self.scale, tuple([grad / self.scale for grad in grads])
        if ops.stack([ops.isfinite(grad).all() for grad in grads]).all():
            self.optimizer(grads)
        else:
            ops.assign(self.scale, self.scale / 65536)
        return loss


run(Step().set_train(), [(normal(2, 1, 3, 3),) for _ in range(3)])
