"""Nothing is wrong: a decoder returns logits in which all but the likeliest are -inf."""

from harness import dense, normal, run
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fc = dense(4, 6)

    def construct(self, x: Tensor, allowed: Tensor) -> Tensor:
        logits = self.fc(x) + ops.log(allowed)
        return ops.masked_fill(logits, logits < ops.topk(logits, 2)[0][:, 1:], float("-inf"))


run(Net(), [(normal(2, 4), [1, 1, 0, 1, 1, 1]) for _ in range(3)])
