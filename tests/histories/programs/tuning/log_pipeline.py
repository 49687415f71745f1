# A shell pipeline counts the errors in a log, with this script as one filter. The filter prints the line
# before each error, and remembers the last 50 lines for that, or all of them.
# run: last
# gate: 0
# run: all
# gate: 1
# first: context
import collections
import random
import shlex
import subprocess
import sys

if len(sys.argv) > 2:
    context = collections.deque(maxlen=50 if sys.argv[1] == "last" else None)
    for line in sys.stdin:
        if "status=500" in line and context:
            print(context[-1])
        context.append(line.rstrip())  # @context
else:
    rng = random.Random(14)
    with open("access.log", "w") as log:
        for _ in range(15000):
            status = rng.choice([200] * 9 + [500])
            log.write(f"/page/{rng.randrange(40)} status={status} cookie={rng.randbytes(300).hex()}\n")
    stage = shlex.join([sys.executable, __file__, sys.argv[1], "filter"])
    pipeline = f"grep -v /page/0 access.log | {stage} | cut -d' ' -f1 | sort | uniq -c | sort -rn | tail -3"
    subprocess.run(pipeline, shell=True, check=True)
