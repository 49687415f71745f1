# The fast unwinder agrees with libgcc on every allocation of CPython.
# text: \b\d{6,} stacks were compared with libgcc's, and 0 differed
# run: GPULEAK_CHECK_UNWINDER=1 PYTHONMALLOC=malloc
import decimal
import json
import threading


def work():
    for number in range(500):
        json.loads(json.dumps({"a": [str(decimal.Decimal(number) / 7)] * 20}))


threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
