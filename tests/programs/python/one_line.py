# Many stacks, with several ways to allocate, are one finding at the script's line.
# pythons: all
# run: clean
# run: keep
# expect: growing in=handle at=keep bytes>=4000000
# findings: 1
# text: @ python handle .*one_line\.py:\d+\n
# text: held by: __main__\.history
# text: growing: .* beneath this line
import copy
import sys
import time

history = []


def handle(request):
    history.append((copy.deepcopy(request), bytes(20_000)))  # @keep


def by_another_way(request):
    handle(request)


for step in range(300):
    (handle if step % 2 else by_another_way)({"parts": [bytearray(10_000)]})
    if sys.argv[1] == "clean":
        history.clear()
    time.sleep(0.004)
