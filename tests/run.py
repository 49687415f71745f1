#!/usr/bin/env python3
"""Run programs with known answers under gpuleak. See docs/testing.md."""

import sys

from runner.cli import main

if __name__ == "__main__":
    sys.exit(main())
