"""Runs that hold only statistic.csv files."""

from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from . import START_US, iteration_dir, operator

HEADER = (
    "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,"
    "Max Value,Min Value,Avg Value,Count,Negative Zero Count,Positive Zero Count,"
    "NaN Count,Negative Inf Count,Positive Inf Count,Zero Count\n"
)
COUNT = 32_768
ALL_NAN = f"nan,nan,nan,{COUNT},0,0,{COUNT},0,0,0"
MASKED = f"0,-inf,-inf,{COUNT},0,0,0,{COUNT // 2},0,{COUNT // 2}"


class Health(Enum):
    FINE = auto()
    ORIGIN = auto()
    # NaN arrives through the AllReduce.
    CARRIER = auto()
    # The weights were spoilt in an earlier iteration.
    SPOILT = auto()


@dataclass(frozen=True)
class Tables:
    """Each operator reads its predecessor's output and two weights. Every layer has a mask."""

    ranks: int
    iterations: int
    rows: int

    @property
    def fault(self) -> tuple[int, int, str]:
        """The rank, the iteration and the operator in which the NaN is born."""
        return self.ranks // 2, self.iterations * 3 // 4, operator(self.faulty_call, "Log")[1]

    @property
    def faulty_call(self) -> int:
        return self.rows // 8 // 64 * 64 + 10

    def health(self, rank: int, iteration: int) -> Health:
        if iteration == self.fault[1]:
            return Health.ORIGIN if rank == self.fault[0] else Health.CARRIER
        return Health.FINE if iteration < self.fault[1] else Health.SPOILT

    def write(self, run: Path) -> None:
        steps = [(run, r, i) for r in range(self.ranks) for i in range(self.iterations)]
        with Pool() as pool:
            pool.starmap(self.write_step, steps)

    def write_step(self, run: Path, rank: int, iteration: int) -> None:
        rng, calls = np.random.default_rng([rank, iteration]), self.rows // 4
        columns = zip(
            *rng.lognormal(0, 0.5, (2, self.rows)).tolist(),
            rng.normal(0, 0.01, self.rows).tolist(),
            rng.integers(0, COUNT, self.rows).tolist(),
            strict=True,
        )
        fresh = (
            f"{high:g},{-low:g},{mean:g},{COUNT},{negative},{COUNT - negative},0,0,0,0"
            for high, low, mean, negative in columns
        )
        special = {self.faulty_call: "Log", calls * 7 // 8: "AllReduce"}
        health = self.health(rank, iteration)
        nan_from = {
            Health.FINE: calls,
            Health.ORIGIN: self.faulty_call,
            Health.CARRIER: calls * 7 // 8,
            Health.SPOILT: 0,
        }[health]
        lines, flowing = [HEADER], next(fresh)
        for call in range(calls):
            op_type, op_name = operator(call, special.get(call))
            weights = [ALL_NAN if health is Health.SPOILT else next(fresh) for _ in range(2)]
            # The first Add of a layer applies the mask, and its Softmax absorbs it.
            if call % 64 == 4:
                op_type, op_name = operator(call, "Add")
                weights[0] = MASKED
            masked = f"{1 + call / calls:g}{MASKED[1:]}" if call % 64 == 4 else None
            made = ALL_NAN if call >= nan_from else masked or next(fresh)
            # A probability outside [0, 1] would be a finding.
            if op_type == "Softmax" and call < nan_from:
                made = f"{rng.random():g},0,0.001,{COUNT},0,{COUNT // 2},0,0,0,{COUNT // 2}"
            slots = ["input,0", "input,1", "input,2", "output,0"]
            for slot, stats in zip(slots, [flowing, *weights, made], strict=True):
                timestamp = START_US + iteration * 10_000_000 + len(lines)
                about = f'{4 * COUNT},float32,"(32,1024)"'
                lines.append(f"{op_type},{op_name},0,0,{timestamp},{slot},{about},{stats}\n")
            flowing = made
        (iteration_dir(run, iteration, rank) / "statistic.csv").write_text("".join(lines))
