"""A gain amplifies the activations, and a float16 product overflows two calls later."""

import mindspore as ms
from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, gain: Tensor) -> Tensor:
        loud = self.fc1(x) * gain
        keys = ops.relu(loud).astype(ms.float16)
        scores = ops.matmul(keys, keys.T)
        return ops.softmax(scores.astype(ms.float32))[:, 0].mean()


net = Net()
train(net, [(normal(3, 4), gain) for gain in (1, 1, 900)], nn.SGD([net.fc1.weight], 0.05))
