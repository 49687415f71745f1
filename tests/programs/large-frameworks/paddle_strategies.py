# Paddle's tensors on a device, under each of its allocator strategies. The last argument is the bytes in use.
# Paddle drops its devices at exit, and the buddy allocator then never gets the held blocks back.
# needs: module=paddle
# prepare: mkdir devices
# prepare: g++ -O1 -shared -fPIC -w -I$SITE/paddle/include -o devices/card.so $HERE/_paddle_device.cc
# expect: maybe failures kind=mismatched-free in=pir::
# run: FLAGS_allocator_strategy=naive_best_fit clean 120000
# expect: pools name~buddy reserved=16MiB in_use=120000
# expect: reachable pool~buddy at=weights bytes=80000 objects=20
# run: FLAGS_allocator_strategy=naive_best_fit keep 4080000
# expect: pools name~buddy reserved=16MiB in_use=4080000
# expect: growing pool~buddy at=result bytes=4000000 objects=100
# expect: growing at=result
# findings: 1
# text: held by: __main__.RESULTS
# run: FLAGS_allocator_strategy=auto_growth clean 122112
# expect: pools name~auto-growth in_use=122112
# run: FLAGS_allocator_strategy=auto_growth keep 4101120
# expect: pools name~auto-growth in_use=4101120
# expect: growing pool~auto-growth at=result bytes=4019200 objects=100
# expect: growing at=result
# findings: 1
# text: held by: __main__.RESULTS
import os
import sys

import numpy

os.environ["CUSTOM_DEVICE_ROOT"] = "devices"

import paddle

paddle.set_device("cpu")
card = paddle.CustomPlace("card", 0)
WEIGHTS = [paddle.to_tensor(numpy.ones(1000, "float32"), place=card) for _ in range(20)]  # @weights
RESULTS = []
for step in range(100):
    scores = numpy.sin(numpy.arange(200_000) + step)[:10_000].astype("float32")
    result = paddle.to_tensor(scores, place=card)  # @result
    if sys.argv[1] == "keep":
        RESULTS.append(result)

# Before version 3, Paddle counts nothing for such a device.
if int(paddle.version.major) >= 3:
    assert paddle.base.core.device_memory_stat_current_value("Allocated", 0) == int(sys.argv[2])
