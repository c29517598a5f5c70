"""One step of a deep model, as a statistic.csv file."""

import random
from pathlib import Path

from . import OP_TYPES, START_US, iteration_dir
from .tables import COUNT, HEADER

WIDE_SCOPE_CALL_COUNT = 5_000
MODULES_PER_LAYER = 20
MEAN_MODULE_CALL_COUNT = 50
# The distance to the source of a skip connection, and the fraction of calls that read one.
MAX_SKIP_LENGTH = 12
SKIP_FRACTION = 0.3


def list_scopes(call_count: int, rng: random.Random) -> list[str]:
    """Returns the scope of each call: layers of modules, then one scope without modules."""
    scopes: list[str] = []
    module_count = 0
    while len(scopes) < call_count - WIDE_SCOPE_CALL_COUNT:
        layer, module = divmod(module_count, MODULES_PER_LAYER)
        scope = f"layers-CellList_{layer}-Block_part{module}-Part{module}"
        scopes += [scope] * (MEAN_MODULE_CALL_COUNT + rng.randint(-30, 30))
        module_count += 1
    return scopes[: call_count - WIDE_SCOPE_CALL_COUNT] + ["wide-Wide"] * WIDE_SCOPE_CALL_COUNT


def write_model(call_count: int, run: Path) -> None:
    """Types and skip connections are random, so that no calls fold and no layout is reused."""
    rng, lines = random.Random(9), [HEADER]
    for index, scope in enumerate(list_scopes(call_count, rng)):
        op_type, sources = rng.choice(OP_TYPES), [index - 1]
        if rng.random() < SKIP_FRACTION:
            sources.append(index - rng.randint(2, MAX_SKIP_LENGTH))
        tensors = [(f"input,{slot}", source) for slot, source in enumerate(sources)]
        for port, producer in [*tensors, ("output,0", index)]:
            # The maximum identifies the producer.
            stats = f"{100 + producer},-1,0.5,{COUNT},1,{COUNT - 1},0,0,0,0"
            call = f"{op_type},Default_network-Net_{scope}_{op_type}-op{index},0,0"
            tensor = f'{START_US + len(lines)},{port},{4 * COUNT},float32,"(32,1024)"'
            lines.append(f"{call},{tensor},{stats}\n")
    (iteration_dir(run) / "statistic.csv").write_text("".join(lines))
