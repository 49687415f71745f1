"""Builds for aarch64 on the host."""

import os
from pathlib import Path

from .store import TARGET, from_conda_forge, run

RUST = "1.89"
TRIPLE = "aarch64-unknown-linux-gnu"


def build_gpuleak() -> Path:
    rust = from_conda_forge("rust", "linux-64", f"rust={RUST}", f"rust-std-{TRIPLE}={RUST}")
    variables = {
        "PATH": f"{rust / 'bin'}:{os.environ['PATH']}",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc",
        # Another compiler's build scripts would displace those of the ordinary build.
        "CARGO_TARGET_DIR": str(TARGET / "arm"),
    }
    run(rust / "bin/cargo", "build", "--release", "--locked", "--target", TRIPLE, variables=variables)
    return TARGET / "arm" / TRIPLE / "release/gpuleak"
