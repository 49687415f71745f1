# pytest keeps a little for each test, and has work of its own after the last one.
# needs: module=pytest
# run: empty
# run: keeps
# expect: growing at=kept objects>=390
import contextlib
import io
import os
import sys

import pytest

KEPT = []


@pytest.mark.parametrize("number", range(400))
def test_step(number):
    if sys.argv[1] == "keeps":
        KEPT.append(bytearray(100_000))  # @kept


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):
        sys.exit(pytest.main(["-p", "no:cacheprovider", "-c", os.devnull, "--noconftest", __file__]))
