// The real TensorRT-RTX, which builds plans without a card.
// needs: module=tensorrt_rtx_libs
// build: $SITE/tensorrt_rtx_libs/libtensorrt_rtx.so.1 -Wl,-rpath,$SITE/tensorrt_rtx_libs
// run: clean
// run: builder
// expect: lost at=builder objects=8
// expect: indirect at=builder
// findings: 1
// text: lost: 8 nvinfer1::createInferBuilder
// run: network
// expect: lost at=network
// expect: indirect in=build
// findings: 1
// text: lost: 8 nvinfer1::IBuilder::createNetworkV2
// run: config
// expect: lost at=config objects=8
// expect: indirect in=build
// findings: 1
// text: lost: 8 nvinfer1::IBuilder::createBuilderConfig
// run: plan
// expect: lost at=plan objects=8
// expect: indirect at=plan
// findings: 1
// text: lost: 8 nvinfer1::IBuilder::buildSerializedNetwork
#include "include/tensorrt.h"
#include "case.h"

using namespace nvinfer1;

static ILogger logger;

FRAME void build(char **forget) {
  IBuilder *builder = createInferBuilder(logger);  // @builder
  REQUIRE(builder);
  INetworkDefinition *network = builder->createNetworkV2(0);  // @network
  IBuilderConfig *config = builder->createBuilderConfig();  // @config
  // Without a card it has to be told which one to build for.
  REQUIRE(config->setNbComputeCapabilities(1) && config->setComputeCapability(SM89, 0));
  ITensor *input = network->addInput("x", FLOAT, {2, {4, 64}});
  network->markOutput(network->addActivation(input, RELU)->getOutput(0));
  IHostMemory *plan = builder->buildSerializedNetwork(*network, *config);  // @plan
  REQUIRE(plan);
  if (!is(forget, "plan")) delete plan;
  if (!is(forget, "config")) delete config;
  if (!is(forget, "network")) delete network;
  if (!is(forget, "builder")) delete builder;
}

int main(int, char **argv) {
  for (int step = 0; step < 8; step++) build(argv);
}
