"""What the models share: seeded weights and batches, and the training loops."""

from collections.abc import Iterable

import mindspore as ms
import numpy as np
from mindspore import Tensor, amp, nn, ops
from numpy.typing import ArrayLike, NDArray

ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
rng = np.random.default_rng(3)

Batches = Iterable[tuple[ArrayLike, ...]]


def normal(*shape: int, std: float = 1.0) -> NDArray[np.float32]:
    return rng.normal(0, std, shape).astype(np.float32)


def dense(n_in: int, n_out: int) -> nn.Dense:
    weight = Tensor(normal(n_out, n_in, std=n_in**-0.5))
    return nn.Dense(n_in, n_out, weight_init=weight, has_bias=False)


def run(step: nn.Cell, batches: Batches) -> None:
    for iteration, batch in enumerate(batches):
        print(iteration, step(*(Tensor(np.asarray(part, np.float32)) for part in batch)))


def train(net: nn.Cell, batches: Batches, optimizer: nn.Optimizer | None = None) -> None:
    optimizer = optimizer or nn.Momentum(net.trainable_params(), 0.05, 0.9)
    run(nn.TrainOneStepCell(net, optimizer).set_train(), batches)


class Scaled(nn.Cell):
    """A training step that skips the update when the scaled gradients are not finite."""

    def __init__(self, net: nn.Cell, scale: float) -> None:
        super().__init__()
        self.net = net
        self.optimizer = nn.Momentum(net.trainable_params(), 0.05, 0.9)
        self.scaler = amp.DynamicLossScaler(scale, 64, 1000)
        self.gradient = ms.value_and_grad(self.forward, None, self.optimizer.parameters)

    def forward(self, *batch: Tensor) -> Tensor:
        return self.scaler.scale(self.net(*batch))

    def construct(self, *batch: Tensor) -> Tensor:
        loss, grads = self.gradient(*batch)
        loss, grads = self.scaler.unscale(loss), self.scaler.unscale(grads)
        finite = amp.all_finite(grads)
        if finite:
            loss = ops.depend(loss, self.optimizer(grads))
        return ops.depend(loss, self.scaler.adjust(finite))
