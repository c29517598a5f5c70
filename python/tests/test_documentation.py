"""The manual's examples run, and the types describe the module."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dumpscope

WORKSPACE = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*WORKSPACE.glob("*.md"), *WORKSPACE.glob("docs/*.md")]


def list_examples(page):
    examples = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return examples if any("import dumpscope" in example for example in examples) else []


@pytest.mark.parametrize("page", [*filter(list_examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, dumps, tmp_path):
    """As in the tests of the commands, the directory `dumps` holds the demo."""
    (tmp_path / "dumps").symlink_to(dumps)
    script = "\n".join(list_examples(page))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_packages_docstring_runs():
    assert doctest.testmod(dumpscope) == (0, 3)


def test_the_schema_is_generated_from_the_current_api():
    script = "import generate_schema as g; assert g.generate_module() == g.MODULE_PATH.read_text()"
    result = subprocess.run([sys.executable, "-c", script], cwd=WORKSPACE / "python", check=False)
    assert result.returncode == 0, "run target/python-test/bin/python python/generate_schema.py"


def test_the_stub_describes_the_extension_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "dumpscope._native"]
    subprocess.run(command, cwd=tmp_path, check=True)
