"""`python -m gpuleak`, for an environment whose scripts are not on PATH."""

import os
import signal
import sys

from ._install import executable

if __name__ == "__main__":
    # Python ignores these, and the traced program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(executable(), ["gpuleak", *sys.argv[1:]])
    except OSError as error:
        print(f"gpuleak: {error}", file=sys.stderr)
        sys.exit(2)
