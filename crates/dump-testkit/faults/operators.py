"""Records operators.tar.gz: PyTorch's results for the operators that have many forms.

Usage: python operators.py OUTPUT.tar.gz, with PyTorch 2.13 and msprobe 26.2.0.
Step 0 is in float32 and step 1 in bfloat16. Each has the forward and the backward calls.
"""

import json
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import torch
from msprobe.pytorch import PrecisionDebugger
from torch.nn import functional


def list_calls(dtype: torch.dtype) -> list[partial[torch.Tensor]]:
    def create(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=dtype, requires_grad=True)

    def create_probabilities(*shape: int) -> torch.Tensor:
        return torch.rand(shape).clamp(0.05, 0.95).to(dtype).requires_grad_()

    resize = partial(partial, functional.interpolate)
    return [
        partial(functional.conv1d, create(2, 4, 9), create(6, 2, 3), create(6), 2, 3, 2, 2),
        partial(functional.conv2d, create(2, 3, 7, 6), create(4, 3, 3, 2), None, (2, 1), (1, 0)),
        partial(functional.conv3d, create(1, 2, 4, 4, 5), create(2, 2, 2, 3, 3), None, 1, 1),
        partial(functional.conv_transpose2d, create(1, 3, 4, 4), create(3, 2, 3, 3), None, 2, 1),
        partial(functional.max_pool2d, create(1, 2, 7, 7), 3, 2, 1),
        partial(functional.avg_pool2d, create(1, 2, 7, 7), 3, 2, 1, count_include_pad=False),
        partial(functional.adaptive_avg_pool2d, create(1, 2, 7, 6), (3, 2)),
        resize(create(1, 2, 5, 4), scale_factor=2),
        resize(create(1, 2, 5, 4), size=(7, 3), mode="nearest-exact"),
        resize(create(1, 2, 5), size=13, mode="linear", align_corners=True),
        resize(create(1, 2, 5, 4), scale_factor=1.7, mode="bilinear"),
        resize(create(1, 2, 5, 4), size=(8, 3), mode="bicubic"),
        resize(create(1, 2, 7, 5), size=(3, 3), mode="area"),
        partial(functional.pad, create(2, 3, 5), (2, 3), "reflect"),
        partial(functional.pad, create(2, 3, 5), (2, 3), "replicate"),
        partial(torch.roll, create(3, 4, 5), (-2, 1), (1, 2)),
        partial(torch.index_copy, create(5, 3), 0, torch.tensor([4, 1]), create(2, 3)),
        partial(torch.masked_select, create(3, 4), torch.tensor([True, False, True, True])),
        partial(torch.cat, [create(0), create(2, 3)], -2),
        partial(torch.Tensor.to, create(2, 3).exp(), dtype),
        partial(torch.Tensor.long, create(2, 3) * 5),
        partial(torch.eye, 3, 4),
        partial(torch.einsum, "bik, bkj -> bij", create(2, 3, 4), create(2, 4, 5)),
        partial(
            torch.einsum, "...ax,dab->b...d", create(2, 3, 2).detach(), create(2, 3, 4).detach()
        ),
        partial(functional.prelu, create(2, 3, 4), create(3)),
        partial(functional.selu, create(3, 4)),
        partial(functional.glu, create(3, 4)),
        partial(functional.logsigmoid, create(3, 4)),
        partial(functional.normalize, create(3, 4).detach(), dim=-1),
        partial(functional.cosine_similarity, create(3, 4).detach(), create(1, 4).detach()),
        partial(functional.instance_norm, create(2, 3, 6), weight=create(3), bias=create(3)),
        partial(functional.huber_loss, create(3, 4), create(3, 4), delta=0.5),
        partial(functional.smooth_l1_loss, create(3, 4), create(3, 4), beta=0.5),
        partial(
            functional.kl_div,
            create(3, 4).detach(),
            create_probabilities(3, 4).detach(),
            reduction="batchmean",
        ),
        partial(functional.binary_cross_entropy, create_probabilities(9), create_probabilities(9)),
    ]


def record_steps(directory: Path) -> None:
    selection = {"scope": [], "list": [], "data_mode": ["all"]}
    settings = {"task": "tensor", "dump_path": str(directory), "level": "L1", "risk_level": "ALL"}
    config_path = directory / "config.json"
    config_path.write_text(json.dumps({**settings, "tensor": selection}))
    debugger = PrecisionDebugger(config_path=str(config_path))
    torch.manual_seed(0)
    for dtype in torch.float32, torch.bfloat16:
        debugger.start()
        for call in list_calls(dtype):
            result = call()
            if result.requires_grad:
                result.backward(torch.empty_like(result).normal_())
        debugger.stop()
        debugger.step()


def filter_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Drops the owner, and the files with absolute paths."""
    if member.name.endswith(("stack.json", "config.json")):
        return None
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, tarfile.open(sys.argv[1], "w:gz") as archive:
        record_steps(Path(directory))
        archive.add(directory, "operators", filter=filter_member)
