"""Seeded synthetic dumps."""

from pathlib import Path

OP_TYPES = ("MatMul", "Add", "Mul", "Cast", "ReLU", "Softmax", "LayerNorm", "Transpose")
START_US = 1_700_000_000_000_000


def operator(index: int, op_type: str | None = None) -> tuple[str, str]:
    """The type and the name of the operator at this place in the graph."""
    op_type = op_type or OP_TYPES[index % len(OP_TYPES)]
    return op_type, f"Default_network-Net_layers-CellList_{index // 64}-Block_{op_type}-op{index}"


def iteration_dir(run: Path, iteration: int = 0, rank: int = 0) -> Path:
    path = run / f"rank_{rank}" / "Net" / "0" / str(iteration)
    path.mkdir(parents=True, exist_ok=True)
    return path
