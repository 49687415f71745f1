# A forked child has a trace of its own, and copies the code that it runs again.
# run: clean
# run: keep
# expect: growing in=handle at=keep bytes>=10000000 process.main=false
import multiprocessing
import sys
import time

history = []


def handle():
    history.append(bytearray(100_000))  # @keep


def serve():
    for _ in range(250):
        if sys.argv[1] == "clean":
            history.clear()
        handle()
        time.sleep(0.004)


handle()
worker = multiprocessing.get_context("fork").Process(target=serve)
worker.start()
worker.join()
sys.exit(worker.exitcode)
