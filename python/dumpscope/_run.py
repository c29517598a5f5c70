"""The queries and analyses of an opened dump."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from . import _native, schema
from ._arguments import (
    Strings,
    StrPath,
    convert_to_list,
    encode_arguments,
    remove_unset,
    resolve_dump_path,
    resolve_optional_path,
)
from ._decoding import decode_object
from ._reports import CheckReport, Comparison, Diagnosis, Verification
from ._statistics import Statistics
from ._tensor import Tensor
from .errors import UnreadableFileWarning

# The fields of a location, and the columns of a row, that identify a tensor.
_COORDINATES = (
    *("run", "execution", "rank", "iteration"),
    *("graph", "op_type", "op_name", "occurrence"),
    *("io", "slot", "item"),
)


class Run:
    """The dump under a path, as it was when `dumpscope.open` returned it.

    Attributes:
        path: The absolute path.
        names: The name of each run under the path. Usually there is one.
        ranks: The dumped ranks, in ascending order.
        iterations: The dumped iterations, in ascending order.
        problems: The files that cannot be read.
    """

    def __init__(self, engine: _native.Engine, path: Path) -> None:
        self._engine = engine
        self._volume = engine.open_volume(path)
        description = json.loads(self._volume.describe_runs())
        runs = description["runs"]
        self.path: Path = path
        self.names: list[str] = [run["summary"]["name"] for run in runs]
        self.ranks: list[int] = sorted({rank for run in runs for rank in run["ranks"]})
        self.iterations: list[int] = sorted({index for run in runs for index in run["iterations"]})
        self.problems: list[schema.FileError] = [
            decode_object(schema.FileError, fields) for fields in description["problems"]
        ]

    def query_stats(
        self,
        name: str | None = None,
        *,
        iteration: int | None = None,
        rank: int | None = None,
        execution: int | None = None,
        run: str | None = None,
        op_type: str | None = None,
        io: schema.Io | None = None,
        phase: schema.Phase | None = None,
        layer: int | None = None,
        non_finite: bool = False,
    ) -> Statistics:
        """Returns a row of statistics for each tensor that matches every given argument.

        Args:
            name: Words that the operator's name, module path or type must all contain, in any
                letter case, or a source line such as "train.py:44".
            layer: The index in the model's outermost list of layers.
            non_finite: Only tensors with a NaN, an Inf or an overflow record.
        """
        steps = {"iteration": iteration, "rank": rank, "execution": execution, "run": run}
        query = {"name": name, "op_type": op_type, "io": io, "phase": phase, "layer": layer}
        tensors = remove_unset({**query, "non_finite": True if non_finite else None})
        # Without a filter, the engine does not read the graph files.
        native = self._volume.query_stats(
            encode_arguments(steps), encode_arguments(tensors) if tensors else None
        )
        if self.problems:
            message = (
                f"the rows omit {len(self.problems)} unreadable file(s), such as "
                f"{self.problems[0].file!r}; Run.problems lists them"
            )
            warnings.warn(message, UnreadableFileWarning, stacklevel=2)
        return Statistics(native)

    def read_tensor(
        self,
        op_name: str | schema.TensorLocation | Mapping[str, Any],
        *,
        iteration: int | None = None,
        io: Literal["input", "output"] | None = None,
        slot: int | None = None,
        rank: int | None = None,
        execution: int | None = None,
        run: str | None = None,
        graph: int | None = None,
        op_type: str | None = None,
        occurrence: int | None = None,
        item: str | None = None,
    ) -> Tensor:
        """Opens the one tensor that matches. Its elements are read when it is indexed.

        An argument is needed only if several tensors would match without it.

        Args:
            op_name: The operator's exact name in the dump. A location in a report, such as
                `diagnosis.origin`, or a row of `query_stats` as a dict, gives every argument,
                and the explicit ones override it.
            io: "output" by default.
            slot: 0 by default.
            occurrence: The number of earlier calls with the same name, as in a loop.
            item: The path to the tensor inside a slot that holds a list.
        """
        lookup: dict[str, object] = {"io": "output", "slot": 0}
        lookup |= {"op_name": op_name} if isinstance(op_name, str) else _get_coordinates(op_name)
        if len(self.names) == 1:
            # A location in another run selects its counterpart in this one.
            lookup["run"] = None
        steps = {"run": run, "execution": execution, "rank": rank, "iteration": iteration}
        call = {"graph": graph, "op_type": op_type, "occurrence": occurrence}
        lookup |= remove_unset({**steps, **call, "io": io, "slot": slot, "item": item})
        return Tensor(self._volume.open_tensor(encode_arguments(lookup)))

    def diagnose(self) -> Diagnosis:
        """Finds where a NaN or an Inf originated."""
        return Diagnosis(self._volume.diagnose_runs())

    def compare(
        self,
        reference: Run | StrPath,
        *,
        only: Strings = (),
        ignore: Strings = (),
        map: StrPath | None = None,
        noise: Run | StrPath | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> Comparison:
        """Finds where this run first diverges from `reference`.

        Args:
            only: Only calls whose name or type matches a pattern: a regex, or text with *.
            ignore: Exclude the calls whose name or type matches a pattern.
            map: A TOML file of renamed scopes.
            noise: A second run of the reference, which sets each tensor's expected difference.
            rtol: Instead of rounding error, allow |value - reference| <= atol + rtol * |reference|.
                `rtol=0` allows no difference.
            atol: The absolute part of that tolerance. Whichever of the two is not given is 0.
        """
        options: dict[str, object] = {
            "only": convert_to_list(only),
            "ignore": convert_to_list(ignore),
            "name_map": resolve_optional_path(map),
            "noise": None if noise is None else _get_path(noise),
            "rtol": rtol,
            "atol": atol,
        }
        return Comparison(self._engine.compare_runs(self.path, _get_path(reference), options))

    def verify(
        self, *, only: Strings = (), ignore: Strings = (), full: bool = False
    ) -> Verification:
        """Recomputes each call from its inputs, to find a kernel or a device that is wrong.

        Args:
            only: Only calls whose name or type matches a pattern: a regex, or text with *.
            ignore: Exclude the calls whose name or type matches a pattern.
            full: Recompute every element of large products, instead of screening them.
        """
        native = self._volume.verify_runs(convert_to_list(only), convert_to_list(ignore), full)
        return Verification(native)

    def check(
        self,
        *,
        reference: Run | StrPath | None = None,
        rules: StrPath | None = None,
        only: Strings = (),
    ) -> CheckReport:
        """Checks the rules: vanishing gradients, dead weights, spikes and so on.

        Args:
            reference: A good run, as the baseline of the rule drift.
            rules: A TOML file that changes the built-in rules or adds to them.
            only: Check only the rules with these names, even if they are disabled.
        """
        baseline = None if reference is None else self._engine.open_volume(_get_path(reference))
        rules_file = resolve_optional_path(rules)
        return CheckReport(self._volume.check_rules(rules_file, convert_to_list(only), baseline))

    def __repr__(self) -> str:
        notes = [
            _describe_numbers("rank", self.ranks),
            _describe_numbers("iteration", self.iterations),
        ]
        if len(self.names) != 1:
            notes.insert(0, f"{len(self.names)} runs")
        if self.problems:
            notes.append(f"{len(self.problems)} unreadable file(s)")
        return f"<dumpscope.Run {str(self.path)!r}: {', '.join(notes)}>"


def _get_path(run: Run | StrPath) -> Path:
    return run.path if isinstance(run, Run) else resolve_dump_path(run)


def _get_coordinates(location: object) -> dict[str, object]:
    fields = vars(location) if isinstance(location, schema.TensorLocation) else location
    if not isinstance(fields, Mapping) or "op_name" not in fields:
        raise TypeError(
            "op_name must be a str, a TensorLocation or a row as a dict, "
            f"got {type(location).__name__}"
        )
    coordinates = {name: fields.get(name) for name in _COORDINATES}
    # pandas has NaN for null, and floats in a column of integers that has a null.
    for name, value in coordinates.items():
        if isinstance(value, float):
            coordinates[name] = int(value) if value.is_integer() else None
    return remove_unset(coordinates)


def _describe_numbers(noun: str, numbers: list[int]) -> str:
    if len(numbers) > 1:
        return f"{len(numbers)} {noun}s from {numbers[0]} to {numbers[-1]}"
    return f"{noun} {numbers[0]}" if numbers else f"no {noun}s"
