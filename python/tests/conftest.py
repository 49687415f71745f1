"""These tests need the installed wheel and `pytest --gpuleak`. tests/tests/packages.rs runs them."""

import ctypes
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session")
def leaky(tmp_path_factory):
    library = tmp_path_factory.mktemp("leaky") / "libleaky.so"
    source = Path(__file__).with_name("leaky.c")
    subprocess.run(["cc", "-g", "-shared", "-fPIC", "-pthread", source, "-o", library], check=True)
    return ctypes.CDLL(str(library))
