"""An empty sequence in the third batch leaves LogSoftmax a row with nothing to attend to."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(4, 6), dense(6, 2)

    def construct(self, x: Tensor, keep: Tensor) -> Tensor:
        hidden = self.fc1(x)
        scores = ops.masked_fill(ops.matmul(hidden, hidden.T), keep == 0, float("-inf"))
        weights = ops.exp(ops.log_softmax(scores))
        return ops.square(self.fc2(ops.matmul(weights, hidden))).mean()


causal, empty = [[1, 0, 0], [1, 1, 0], [1, 1, 1]], [[1, 0, 0], [0, 0, 0], [1, 1, 1]]
train(Net(), [(normal(3, 4), keep) for keep in (causal, causal, empty)])
