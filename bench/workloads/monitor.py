"""Runs of msprobe's monitor, which writes every step of a rank into one directory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

KINDS = ("grad_unreduced", "grad_reduced", "param_origin", "param_updated")
HEADER = "vpp_stage,name,step,norm,min,max,mean,nans,zeros,shape,dtype\n"
WEIGHT_COUNT = 200
ROWS_PER_STEP = len(KINDS) * WEIGHT_COUNT


@dataclass(frozen=True)
class MonitorRun:
    step_count: int
    # The monitor's `step_count_per_record`.
    steps_per_file: int

    def write(self, run: Path) -> None:
        for step in range(self.step_count):
            self.append_step(run, step)

    def append_step(self, run: Path, step: int) -> None:
        directory = run / "Jan03_09-39-51-rank0-726c0094"
        directory.mkdir(parents=True, exist_ok=True)
        rng, first = np.random.default_rng(step), step - step % self.steps_per_file
        for kind in KINDS:
            lines = [HEADER] if step == first else []
            for layer, norm in enumerate(rng.lognormal(0, 0.05, WEIGHT_COUNT).tolist()):
                stats = f"{norm:.6f},{-norm / 9:.6f},{norm / 8:.6f},{norm / 999:.6f},0,0.0"
                lines.append(f'0,layers.{layer}.weight,{step},{stats},"[32, 8]",torch.float32\n')
            path = directory / f"{kind}_{first}-{first + self.steps_per_file - 1}.csv"
            with path.open("a") as file:
                file.writelines(lines)
