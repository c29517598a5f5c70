import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import dumpscope


@pytest.fixture(scope="session", autouse=True)
def index_directory(tmp_path_factory):
    os.environ["DUMPSCOPE_INDEX_DIR"] = str(tmp_path_factory.mktemp("index"))


@pytest.fixture(scope="session")
def dumps(index_directory):
    return dumpscope.unpack_demo()


@pytest.fixture(scope="session")
def nan_run(dumps):
    return dumpscope.open(dumps / "nan")


@pytest.fixture(scope="session")
def program():
    return Path(sysconfig.get_path("scripts")) / "dumpscope"


@pytest.fixture(scope="session")
def run_command(program):
    return lambda *arguments: subprocess.run(
        [program, *arguments], capture_output=True, check=False
    )


@pytest.fixture
def huge_file(tmp_path):
    """A sparse file of 256 GiB of zeros, with a 7 at [5, 3], which takes minutes to read."""
    path = tmp_path / "huge.npy"
    values = np.lib.format.open_memmap(path, "w+", np.float32, (1 << 18, 1 << 18))
    values[5, 3] = 7
    del values
    yield path
    path.unlink()
