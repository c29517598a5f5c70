"""The gradient of `prod` splits the step into graphs, and the log of a padding box crosses them.

That Inf is masked. The last batch has a box of negative size, which is not.
"""

import numpy as np
from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(3, 2)

    def construct(self, x: Tensor, boxes: Tensor, real: Tensor) -> Tensor:
        logs = self.fc(x)
        sizes = ops.exp(logs)
        overlap = ops.minimum(sizes, boxes).prod(1)
        iou = overlap / (sizes.prod(1) + boxes.prod(1) - overlap + 1e-6)
        target = ops.log(boxes)
        error = ops.abs(logs - target).sum(1)
        return ops.where(real > 0, 1 - iou + error, ops.zeros_like(error)).sum()


last_two = [[[1.3, 0.7], [0.9, 1.1]], [[1.3, 0.7], [0, 0]], [[-0.3, 0.7], [0, 0]]]
train(Net(), [(normal(3, 3), np.array([[0.6, 1.7], *two]), [1, 1, 0]) for two in last_two])
