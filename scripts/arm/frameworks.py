"""The frameworks' aarch64 wheels, against which the pools' hooks are checked."""

from dataclasses import dataclass
from pathlib import Path

from .disks import PYTHON, host_python
from .store import ROOT, from_conda_forge, kept, run


@dataclass(frozen=True)
class Environment:
    packages: list[str]
    programs: list[str]
    """Patterns for files under tests/programs."""

    def paths(self) -> list[Path]:
        return [path for each in self.programs for path in sorted(ROOT.glob(f"tests/programs/{each}"))]


ENVIRONMENTS = {
    "arrow": Environment(["pyarrow==27.0.0", "numpy==2.6.0"], ["frameworks/arrow_*"]),
    "onnxruntime": Environment(["onnxruntime==1.32.0", "onnx==1.24.0"], ["frameworks/onnxruntime_*"]),
    "paddle": Environment(["paddlepaddle==3.2.2", "setuptools==84.2.1"], ["frameworks/paddle_*"]),
    "cupy": Environment(["cupy-cuda13x==14.2.0"], ["large-frameworks/cupy_*"]),
    "cuda": Environment(
        ["torch==2.16.0", "jax-cuda13-pjrt==0.12.1", "rmm-cu13==26.10.0"], ["large-frameworks/cuda_builds.py"]
    ),
}


@dataclass(frozen=True)
class Installed:
    """Two virtual environments with the same packages. The host's only tells the compiler where they are."""

    folder: Path

    @property
    def host_python(self) -> Path:
        return self.folder / "bin/python"

    @property
    def guest_python(self) -> Path:
        return self.folder / "guest/bin/python"


def install(name: str) -> Installed:
    packages = ENVIRONMENTS[name].packages

    def make(folder: Path) -> None:
        uv, installed = from_conda_forge("uv", "linux-64", "uv") / "bin/uv", Installed(folder)
        run(uv, "venv", "-q", "--python", host_python(), folder)
        options = ["--python-platform=aarch64-manylinux_2_39", "--only-binary=:all:", "--compile-bytecode"]
        run(uv, "pip", "install", "-q", "--python", installed.host_python, *options, *packages)
        installed.guest_python.parent.mkdir(parents=True)
        installed.guest_python.symlink_to("/usr/bin/python3")
        (folder / "guest/pyvenv.cfg").write_text("home = /usr/bin\n")
        (folder / "guest/lib").symlink_to("../lib")

    return Installed(kept(f"frameworks/{name}", (PYTHON, packages), make))
