"""A normalisation with no epsilon meets a constant image, in a network with BatchNorm and AdamW."""

from harness import dense, normal, train
from mindspore import Tensor, nn, ops


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 2, pad_mode="valid", weight_init=Tensor(normal(2, 1, 2, 2)))
        self.norm, self.fc = nn.BatchNorm2d(2), dense(8, 2)

    def construct(self, x: Tensor) -> Tensor:
        centred = x - x.mean(axis=(2, 3), keep_dims=True)
        scale = ops.rsqrt(ops.square(centred).mean(axis=(2, 3), keep_dims=True))
        features = ops.relu(self.norm(self.conv(centred * scale)))
        return ops.square(self.fc(features.reshape(2, 8))).mean()


net, batches = Net(), [(normal(2, 1, 3, 3),) for _ in range(3)]
batches[1][0][0] = 0
train(net, batches, nn.AdamWeightDecay(net.trainable_params()))
