# One variable is one finding, whichever lines fill it. Two variables are two, though one line fills both.
# json: no
# result: leaks
# run: one_variable
# findings: 1
# text: held by: __main__\.VERSIONS \(dict, 40 items\) → Model\.
# text: (?s)from 2 lines:.*faults\.py:\d+.*faults\.py:\d+
# run: two_variables
# findings: 2
# text: held by: __main__\.INPUTS
# text: held by: __main__\.OUTPUTS
# text: (?m)^\t@ python make .*\n\t +return bytearray\(size\)\n\t@ python <module> .*\n\t +INPUTS\.append
# run: untouched
# findings: 1
# text: held by: __main__\.INPUTS \(Spy, 40 items\)
import sys


class Model:
    def __init__(self):
        self.weights = bytearray(400_000)
        self.bias = bytearray(100_000)


class Spy(list):
    """The search must run none of this."""

    def __getattribute__(self, name):
        print("looked up", name)
        return super().__getattribute__(name)

    def __repr__(self):
        print("printed")
        return ""

    def __len__(self):
        print("measured")
        return 0


def make(size):
    return bytearray(size)


VERSIONS, OUTPUTS = {}, []
INPUTS = Spy() if sys.argv[1] == "untouched" else []
for step in range(40):
    sum(range(300_000))
    if sys.argv[1] == "one_variable":
        VERSIONS[step] = Model()
    else:
        INPUTS.append(make(300_000))
    if sys.argv[1] == "two_variables":
        OUTPUTS.append(make(200_000))
