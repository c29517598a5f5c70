"""The network every config is tried on: four operators, six iterations."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Dense(3, 4, weight_init="ones", has_bias=False)
        self.relu = nn.ReLU()
        self.fc2 = nn.Dense(4, 2, weight_init="ones", has_bias=False)

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanh(self.fc2(self.relu(self.fc1(x))))


net = Net()
for it in range(6):
    net(Tensor(np.full((2, 3), it, np.float32))).asnumpy()
print("finished")
