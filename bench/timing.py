"""Times commands, and prints the results as a Markdown table."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
PEERS = Path(__file__).parent / "peers"
HEADER = "| Job | Tool | Wall s | CPU s | Peak MiB | Note |\n|---|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Sample:
    wall_s: float
    cpu_s: float | None = None
    # Of the largest single process.
    peak_mib: float | None = None


@dataclass(frozen=True)
class Bench:
    binary: Path
    data: Path
    scale: float
    runs: int
    memory: str
    msprobe: Path | None
    # Another build of dumpscope, which is timed in turn with `binary` in the command-line jobs.
    baseline: Path | None

    @property
    def index(self) -> Path:
        return self.data / "index"

    @property
    def baseline_index(self) -> Path:
        return self.data / "baseline-index"

    def dumpscope(self, *arguments: str | Path) -> Command:
        return [self.binary, *arguments, "--index-dir", self.index, "--memory", self.memory]

    def forget(self) -> None:
        shutil.rmtree(self.index, ignore_errors=True)
        shutil.rmtree(self.baseline_index, ignore_errors=True)

    def dump(self, name: str, write: Callable[[Path], object]) -> Path:
        """The folder of a workload, which is written unless an earlier run left it whole."""
        path = self.data / f"{name}-x{self.scale:g}".replace(".", "_")
        if not path.exists():
            partial = self.data / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            write(partial)
            partial.rename(path)
            os.sync()
        return path

    def race(
        self,
        job: str,
        tools: Mapping[str, Command],
        before: Callable[[], None],
        runs: int | None = None,
    ) -> dict[str, Sample]:
        """Runs the tools in turn, and sets each beside the first."""
        # One run that is not counted brings the files into the page cache.
        first_command = next(iter(tools.values()))
        run(first_command)
        if self.baseline:
            paths: dict[str | Path, Path] = {
                self.binary: self.baseline,
                self.index: self.baseline_index,
            }
            tools = {**tools, "baseline": [paths.get(word, word) for word in first_command]}
            run(tools["baseline"])
        samples: dict[str, list[Sample]] = {tool: [] for tool in tools}
        for _ in range(runs or self.runs):
            for tool, command in tools.items():
                before()
                samples[tool].append(run(command))
        medians = {
            tool: sorted(taken, key=lambda sample: sample.wall_s)[len(taken) // 2]
            for tool, taken in samples.items()
        }
        ours = next(iter(medians.values()))
        for tool, sample in medians.items():
            report(job, tool, sample, "" if sample is ours else ratio(sample, ours))
        return medians


def peer(script: str, *arguments: str | Path) -> Command:
    return [sys.executable, PEERS / script, *arguments]


def run(command: Command) -> Sample:
    """Times a command, which may report a finding but may not fail."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    finds = any(word in ("compare", "diagnose", "check") for word in command[1:2])
    with tempfile.NamedTemporaryFile("r") as usage:
        # A direct child of this process would count this process's memory as its own.
        timed = ["time", "--quiet", "--format=%U %S %M", "--output", usage.name, *command]
        started = time.perf_counter()
        ended = subprocess.run(timed, env=environment, stdout=subprocess.DEVNULL, check=False)
        wall_s = time.perf_counter() - started
        if ended.returncode not in (0, int(finds)):
            raise subprocess.CalledProcessError(ended.returncode, command)
        user_s, system_s, peak_kib = map(float, usage.read().split())
    return Sample(wall_s, user_s + system_s, peak_kib / 1024)


def ratio(theirs: Sample, ours: Sample) -> str:
    return f"{theirs.wall_s / ours.wall_s:.1f}x dumpscope's time"


def report(job: str, tool: str, sample: Sample, note: str = "") -> None:
    cpu = "" if sample.cpu_s is None else f"{sample.cpu_s:.2f}"
    peak = "" if sample.peak_mib is None else f"{sample.peak_mib:.0f}"
    print(f"| {job} | {tool} | {sample.wall_s:.3f} | {cpu} | {peak} | {note} |", flush=True)


def report_latency(job: str, tool: str, times_s: Sequence[float], note: str = "") -> None:
    p95 = statistics.quantiles(times_s, n=20, method="inclusive")[-1]
    spread = f"95th percentile of {len(times_s)}; median {statistics.median(times_s):.3f}"
    report(job, tool, Sample(p95), f"{spread}, worst {max(times_s):.3f}{note}")
