# Paddle under Python. Its CPU tensors come from malloc, so they are found without a pool.
# needs: module=paddle
# json: no
# run:
# findings: 1
# text: ^Leak of .*\n(\t.*\n)*\t.* <module> .*paddle_tensors.py:\d+\n(\t.*\n)*  growing: 7\.\d MiB
import ctypes

import paddle

mark = getattr(ctypes.CDLL(None), "gpuleak_mark", lambda label: None)
kept = []
for _ in range(30):
    kept.append(paddle.ones([256, 256]))
    mark(b"step")
