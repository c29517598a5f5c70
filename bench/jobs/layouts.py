"""`compare` across parallel layouts, beside a comparison of one layout with as many bytes."""

import subprocess
from pathlib import Path

from timing import Bench
from workloads.layouts import write_mlp


def count_bytes(*dumps: Path) -> int:
    return sum(path.stat().st_size for dump in dumps for path in dump.rglob("*.npy"))


def compare_layouts(bench: Bench) -> None:
    """Time that is linear in the number of ranks doubles from one job to the next."""

    def get_dump(
        layer_count: int, shard_count: int, rank_count: int, is_reversed: bool = False
    ) -> Path:
        name = f"mlp-{layer_count}-{shard_count}-{rank_count}-{is_reversed}"
        return bench.dump(
            name, lambda run: write_mlp(run, layer_count, shard_count, rank_count, is_reversed)
        )

    layer_count = max(1, int(8 * bench.scale))
    for rank_count in (8, 16, 32, 64):
        sharded, single = (get_dump(layer_count, rank_count, count) for count in (rank_count, 1))
        byte_count = count_bytes(sharded, single)
        tools = {"dumpscope": bench.dumpscope("compare", sharded, single)}
        if rank_count == 8:
            same_layer_count = round(layer_count * byte_count / (2 * count_bytes(sharded)))
            runs = [get_dump(same_layer_count, 8, 8, is_reversed) for is_reversed in (True, False)]
            title = f"dumpscope, 8 ranks against 8, {count_bytes(*runs) / 1e6:,.0f} MB"
            tools[title] = bench.dumpscope("compare", *runs)
        job = f"`compare`, {rank_count} ranks against one, {byte_count / 1e6:,.0f} MB"
        bench.race(f"{job}, empty index", tools, bench.forget)
        for command in tools.values():
            subprocess.run(command, capture_output=True, check=True)
        bench.race(f"{job}, full index", tools, lambda: None)
