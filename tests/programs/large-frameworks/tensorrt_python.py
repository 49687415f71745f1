# TensorRT-RTX under Python.
# needs: module=tensorrt_rtx
# run: clean
# run: keep
# expect: growing at=plan bytes>=1MiB
# findings: 1
# text: held by: __main__.PLANS
import sys

import tensorrt_rtx as trt

logger = trt.Logger(trt.Logger.ERROR)
PLANS = []


def build():
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    config = builder.create_builder_config()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    image = network.add_input("x", trt.float32, (4, 64))
    network.mark_output(network.add_activation(image, trt.ActivationType.RELU).get_output(0))
    plan = builder.build_serialized_network(network, config)  # @plan
    assert plan
    if sys.argv[1] == "keep":
        PLANS.append(plan)


for _ in range(40):
    build()
