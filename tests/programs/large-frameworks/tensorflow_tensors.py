# TensorFlow's BFC allocator, which it can use on the CPU too.
# expect: pools name~XLA in_use>=0
# run: TF_CPU_ALLOCATOR_USE_BFC=true TF_ENABLE_ONEDNN_OPTS=0 clean
# run: TF_CPU_ALLOCATOR_USE_BFC=true TF_ENABLE_ONEDNN_OPTS=0 kept
# expect: growing pool~XLA at=step bytes>=290MiB bytes<=400MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
# run: TF_CPU_ALLOCATOR_USE_BFC=true TF_ENABLE_ONEDNN_OPTS=0 figures
import sys

import tensorflow
from _figures import assert_figures

mode, kept = sys.argv[1], []
weights = tensorflow.ones((512, 512))
for _ in range(10 if mode == "figures" else 300):
    weights = weights - 0.01 * tensorflow.tanh(weights @ weights)  # @step
    if mode == "kept":
        kept.append(weights)
if mode == "figures":
    kept = [tensorflow.ones(1000 * size + 1) for size in range(20)][::2]
    assert_figures("XLA", in_use=tensorflow.config.experimental.get_memory_info("CPU:0")["current"])
