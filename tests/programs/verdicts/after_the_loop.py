# A test runner collects garbage after its last test. That allocates nothing, so the last step is seen late.
# run:
# expect: growing at=kept objects>=190
import time

RUNNER = """
def pytest_runtestloop(test):
    for _ in range(200):
        test()
"""
KEPT = []


def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def test():
    work(0.001)
    KEPT.append(bytearray(100_000))  # @kept


runner = {}
exec(compile(RUNNER, "/lib/site-packages/runner.py", "exec"), runner)
runner["pytest_runtestloop"](test)
work(0.2)
