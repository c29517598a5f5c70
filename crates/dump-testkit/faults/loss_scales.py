"""The jobs of loss_scales.tar.gz, run on CPU with msprobe 26.2.0. Usage: loss_scales.py NAME

NAME is DTYPE-SCALE, optionally followed by -halved (a wrong backward function), -doubled (a factor
in the loss) or -unreverted (no unscaling). The archive omits the stack files.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from msprobe.pytorch import PrecisionDebugger
from torch import Tensor, nn

name = sys.argv[1]
dtype, scale, *faults = name.split("-")
selection = {"scope": [], "list": [], "data_mode": ["all"]}
config = {"task": "tensor", "dump_path": name, "level": "mix", "risk_level": "ALL"}
Path("config.json").write_text(json.dumps({**config, "tensor": selection}))
debugger = PrecisionDebugger(config_path="config.json")


class Identity(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, hidden: Tensor) -> Tensor:
        return hidden.clone()

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        return gradient * (0.5 if "halved" in faults else 1.0)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down, self.loss = nn.Linear(8, 8), nn.Linear(8, 4), nn.CrossEntropyLoss()

    def forward(self, batch: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.down(Identity.apply(torch.tanh(self.up(batch)))), labels)


torch.manual_seed(0)
model = Classifier()
optimizer = torch.optim.SGD(model.parameters(), 0.05)
scaler = torch.amp.GradScaler("cpu", init_scale=int(scale), enabled=scale != "1")
for _ in range(2):
    batch, labels = torch.randn(8, 8), torch.randint(0, 4, (8,))
    debugger.start(model=model)
    with torch.autocast("cpu", torch.float16, enabled=dtype == "float16"):
        loss = model(batch, labels)
    scaler.scale(loss * 2 if "doubled" in faults else loss).backward()
    if "unreverted" in faults:
        optimizer.step()
    else:
        scaler.step(optimizer)
        scaler.update()
    optimizer.zero_grad()
    debugger.stop()
    debugger.step()
