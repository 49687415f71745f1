# A leak, or one large request, ends in `MemoryError` under `ulimit -v`. Near the limit, recording may stop first.
# status: 1
# json: no
# run: buffers
# text: ^gpuleak: 1 leak, .*, out of memory: .*\n.*\n  Why: a leak
# run: large
# text: ^gpuleak: no leaks, out of memory: .*\n.*\(ulimit -v\).\n  Why: one large request, for 2.0 GiB at <module> memory_error.py:
import resource
import sys

resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
frames = []
while sys.argv[1] == "buffers":
    frames.append(bytes(1 << 20))
bytes(2 << 30)
