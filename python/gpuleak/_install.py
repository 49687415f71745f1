"""Where the rest of this installation is."""

import functools
import os
import shutil
from pathlib import Path

_PACKAGE = Path(__file__).absolute().parent


def get_include() -> str:
    """The folder that has `gpuleak.h`, for a compiler's `-I`."""
    return str(_PACKAGE / "include")


@functools.cache
def executable() -> str:
    """The `gpuleak` that was installed with this module, or else the one on PATH."""
    # It is slow to import, and most programs only take marks.
    from importlib import metadata

    packages = metadata.distributions(name="gpuleak", path=[str(_PACKAGE.parent)])
    files = (file for package in packages for file in package.files or [])
    recorded = [str(file.locate()) for file in files if file.name == "gpuleak"]
    # `pip install --target` moves the scripts, and doesn't record where.
    for candidate in [*recorded, str(_PACKAGE.parent / "bin/gpuleak"), "gpuleak"]:
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise FileNotFoundError("the gpuleak command is neither installed with this module nor on PATH")
