"""The analyses give the command's results."""

import dataclasses
import html
import json
import math
import shutil

import numpy as np
import pytest

import dumpscope
from workloads import iteration_dir

# The run, the call of its method, and the same as a command.
ANALYSES = {
    "diagnose": ("nan", lambda run: run.diagnose(), ["diagnose"]),
    "clean": ("healthy", lambda run: run.diagnose(), ["diagnose"]),
    "volume": (".", lambda run: run.diagnose(), ["diagnose"]),
    "compare": ("perturbed", lambda run: run.compare("healthy"), ["compare", "{dumps}/healthy"]),
    "tolerance": (
        "perturbed",
        lambda run: run.compare(dumpscope.open("healthy"), rtol=0.5, atol=1, ignore=["Softmax"]),
        ["compare", "{dumps}/healthy", "--rtol=0.5", "--atol=1", "--ignore=Softmax"],
    ),
    "verify": ("nan", lambda run: run.verify(only="MatMul"), ["verify", "--only=MatMul"]),
    "check": ("nan", lambda run: run.check(), ["check"]),
    "drift": (
        "nan",
        lambda run: run.check(reference="healthy", only="drift"),
        ["check", "--reference={dumps}/healthy", "--only=drift"],
    ),
}


@pytest.mark.parametrize("case", ANALYSES)
def test_a_result_equals_the_commands_in_every_format(case, dumps, run_command, monkeypatch):
    monkeypatch.chdir(dumps)
    name, analyze, (command, *options) = ANALYSES[case]
    result = analyze(dumpscope.open(name))
    arguments = [command, dumps / name, *(option.format(dumps=dumps) for option in options)]

    table = run_command(*arguments)
    assert result.status == ["success", "finding", "incomplete"][table.returncode]
    assert repr(result).startswith(table.stdout.decode().rstrip())
    assert result.to_dict() == json.loads(run_command(*arguments, "--format=json").stdout)
    page = run_command(*arguments, "--format=html", "--language=zh-CN").stdout.decode()
    assert result.to_html("zh-CN") == page
    assert result.to_dict().keys() <= dataclasses.asdict(result).keys()


def test_a_result_has_typed_attributes(nan_run, dumps):
    diagnosis = nan_run.diagnose()
    assert isinstance(diagnosis.origin, dumpscope.schema.TensorLocation)
    assert (diagnosis.verdict, diagnosis.origin.op_type) == ("harmed", "Exp")
    assert "exp" in diagnosis.origin.source.code
    assert isinstance(diagnosis.origin.elements.ranges[0], tuple)
    # The JSON has these as strings.
    errors = [sink.error for sink in nan_run.compare(dumps / "healthy").sinks]
    assert not all(map(math.isfinite, errors))
    with pytest.raises(dataclasses.FrozenInstanceError):
        diagnosis.verdict = "clean"


def test_a_name_from_the_dump_stays_text(tmp_path):
    name = '<img src=x onerror="alert(1)">\x1b[31m'
    directory = iteration_dir(tmp_path)
    for timestamp, (io, value) in enumerate([("input", 100), ("output", np.inf)], 1):
        np.save(directory / f"Exp.{name}.0.0.{timestamp}.{io}.0.DefaultFormat.npy", [value])
    diagnosis = dumpscope.open(tmp_path).diagnose()

    assert diagnosis.origin.op_name == name
    assert "\x1b" not in repr(diagnosis)
    frame = diagnosis._repr_html_()
    page = html.unescape(frame.split('srcdoc="')[1].split('"')[0])
    assert page == diagnosis.to_html()
    assert "&lt;img" in page
    assert "<img" not in page + frame


def test_an_unreadable_file_makes_a_result_incomplete(dumps, tmp_path):
    path = shutil.copytree(dumps / "healthy", tmp_path / "healthy")
    damaged_file = next(path.rglob("MatMul*.npy"))
    damaged_file.write_bytes(b"damaged")
    run = dumpscope.open(path)

    assert [path / problem.file for problem in run.problems] == [damaged_file]
    diagnosis = run.diagnose()
    assert diagnosis.status == "incomplete"
    assert damaged_file.name in repr(diagnosis)
    with pytest.warns(dumpscope.UnreadableFileWarning, match="1 unreadable file"):
        run.query_stats()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.check(only="no_such_rule"), "no_such_rule"),
        (lambda run: run.check(rules="missing.toml"), "missing.toml"),
        (lambda run: run.compare(run, rtol=-1), "rtol"),
        (lambda run: run.compare(run, map="missing.toml"), "missing.toml"),
        (lambda run: run.verify(only="("), "regular expression"),
        (lambda run: run.diagnose().to_text("fr"), "language"),
        (lambda run: dumpscope.open(run.path, memory="lots"), "memory"),
    ],
)
def test_an_invalid_argument_is_named(nan_run, call, message):
    with pytest.raises(dumpscope.InvalidArgumentError, match=message):
        call(nan_run)


@pytest.mark.parametrize("name", [".", "missing"])
def test_a_path_without_a_dump_is_not_found(tmp_path, name):
    with pytest.raises(dumpscope.DumpNotFoundError, match=tmp_path.name):
        dumpscope.open(tmp_path / name)
