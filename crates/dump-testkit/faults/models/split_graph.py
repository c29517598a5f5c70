"""The gradient of prod splits the graph, and a NaN crosses to a later part as an argument."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 2)

    def construct(self, x: Tensor, size: Tensor) -> Tensor:
        out = self.fc(x)
        guess = ops.exp(out)
        overlap = ops.minimum(guess, size).prod(1)
        share = overlap / (guess.prod(1) + size.prod(1) - overlap + 1e-6)
        distance = ops.abs(out - ops.log(size)).sum(1)
        return (1 - share + distance).mean()


sizes = [abs(normal(3, 2)) + 0.5 for _ in range(2)]
sizes[1][1, 0] = -0.3
train(Net(), [(normal(3, 4), size) for size in sizes])
