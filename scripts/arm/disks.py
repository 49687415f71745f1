"""The guest's disks: a Debian system, and `/opt` with more Pythons and PyTorch."""

import shutil
from pathlib import Path

from . import debian
from .store import from_conda_forge, kept, run

PYTHON = "3.13"
"""The version in `debian.RELEASE`."""
PYTHONS = {"3.9": "python=3.9", "3.14": "python=3.14=*_cp314", "3.14t": "python=3.14=*_cp314t"}
"""Of tests/pythons.txt, with their packages on conda-forge."""
TORCH = "torch==2.10.0"
"""Its aarch64 wheel is for the CPU alone."""
TORCH_NEEDS = [
    "filelock",
    "fsspec",
    "jinja2",
    "networkx",
    "numpy",
    "setuptools",
    "sympy",
    "typing-extensions",
]
PACKAGES = [
    *[
        "base-files",
        "base-passwd",
        "bash",
        "coreutils",
        "dash",
        "findutils",
        "grep",
        "libc-bin",
        "mount",
        "sed",
    ],
    *["libc6", "libstdc++6", "libjemalloc-dev", "make", "procps", "python3", "sqlite3", "util-linux"],
    # For `--env cuda`.
    "binutils",
    # For `--run`.
    *["gdb-minimal", "strace"],
]


def host_python() -> Path:
    """It writes the guest's bytecode, which the guest would take minutes over."""
    return from_conda_forge("python", "linux-64", f"python={PYTHON}", "pip") / "bin/python"


def compile_bytecode(folder: Path, in_guest: str) -> None:
    # PyTorch's tests are never imported.
    options = ["-q", "-j0", "-x", "/testing/_internal/", "-d", in_guest]
    run(host_python(), "-W", "ignore", "-m", "compileall", *options, folder)


def write_image(folder: Path, label: str) -> None:
    files = folder / "files"
    size = sum(path.lstat().st_size + 4096 for path in files.rglob("*")) * 5 // 4 + (1 << 30)
    run("/sbin/mke2fs", "-q", "-t", "ext4", "-L", label, "-d", files, folder / "image", f"{size >> 10}k")


def system() -> Path:
    """A folder with `image`, and what it holds in `files`."""

    def make(folder: Path) -> None:
        files = folder / "files"
        debian.unpack_system(PACKAGES, files)
        for name in ("passwd", "group"):
            shutil.copy(files / f"usr/share/base-passwd/{name}.master", files / "etc" / name)
        (files / "etc/hosts").write_text("127.0.0.1 localhost arm\n")
        compile_bytecode(files / f"usr/lib/python{PYTHON}", f"/usr/lib/python{PYTHON}")
        write_image(folder, "system")

    return kept("system", (debian.RELEASE, PACKAGES), make)


def opt() -> Path:
    """A folder with `image`, which holds `pythons/VERSION` and a virtual environment `torch`."""

    def make(folder: Path) -> None:
        files = folder / "files"
        for version, package in PYTHONS.items():
            installed = from_conda_forge(f"pythons/{version}", "linux-aarch64", package)
            shutil.copytree(installed, files / "pythons" / version, symlinks=True)
        install_torch(files / "torch")
        write_image(folder, "opt")
        shutil.rmtree(files)

    return kept("opt", (PYTHONS, PYTHON, TORCH, TORCH_NEEDS), make)


def install_torch(environment: Path) -> None:
    (environment / "bin").mkdir(parents=True)
    (environment / "bin/python").symlink_to("/usr/bin/python3")
    (environment / "pyvenv.cfg").write_text("home = /usr/bin\n")
    site = f"lib/python{PYTHON}/site-packages"
    wheels = ["--only-binary=:all:", "--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64"]
    pip = [str(host_python()), "-m", "pip", "install", "-q", "--no-compile", "--root-user-action=ignore"]
    # With its dependencies, pip would go by the host's processor, and fetch CUDA.
    run(*pip, *wheels, "--target", environment / site, "--no-deps", TORCH)
    run(*pip, *wheels, "--target", environment / site, *TORCH_NEEDS)
    compile_bytecode(environment / site, f"/opt/torch/{site}")
