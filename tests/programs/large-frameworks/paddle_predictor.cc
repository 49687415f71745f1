// A C++ service on the real libpaddle_inference.so.
// needs: module=paddle module=fastdeploy
// prepare: $PYTHON $HERE/_paddle_model.py
// prepare: ln -s $SITE/fastdeploy/libs/third_libs/paddle_inference/paddle/lib paddle
// build: -Lpaddle -lpaddle_inference -Wl,-rpath,$(realpath paddle)
// run: cycle
// run: cycle optimised
// run: cycle forget
// expect: lost at=owner objects=50
// expect: indirect in=cycle
// findings: 2
// text: paddle_predictor.cc:\d+\n(\t.*\n)*  indirect: (49|50) paddle_infer::CreatePredictor
// run: cycle optimised keep
// expect: growing at=load
// expect: growing in=cycle
// text: growing: \d+ paddle_infer::CreatePredictor
// run: clones
// run: clones optimised
// run: clones forget
// expect: lost at=clone objects=30
// expect: indirect
// findings: 1
// text: lost: 30 paddle_infer::Predictor::Clone
// run: shapes
// run: shapes optimised
// run: shapes onednn
// expect: pools name~oneDNN peak_reserved>=1MiB
// run: shapes optimised forget-handle
// expect: lost at=handle objects=300
// findings: 1
// text: lost: 300 paddle_infer::Predictor::GetInputHandle
// run: staged
// expect: pools name~buddy reserved>=16MiB in_use=0
// expect: pool in=RefillPool bytes>=16MiB
// run: staged forget
// expect: pools name~buddy in_use=1200KiB
// expect: lost pool~buddy at=stage bytes=1200KiB objects=100
// findings: 1
#include <thread>

#include "include/paddle_inference.h"
#include "case.h"

using paddle_infer::Predictor;

static char **words;
static float blank[3 * 128 * 128];
static std::vector<std::shared_ptr<Predictor>> kept;

static bool has(const char *word) {
  for (char **each = words; *each; each++) {
    if (!strcmp(*each, word)) return true;
  }
  return false;
}

FRAME std::shared_ptr<Predictor> load() {
  paddle::AnalysisConfig config("model.pdmodel", "model.pdiparams");
  config.DisableGlogInfo();
  config.EnableMemoryOptim(has("optimised"));
  if (has("onednn")) config.EnableMKLDNN();
  return paddle_infer::CreatePredictor(config);  // @load
}

FRAME void infer(Predictor &predictor, int side, const float *image = blank) {
  float scores[10];
  auto input = predictor.GetInputHandle("x");  // @handle
  input->Reshape({1, 3, side, side});
  input->CopyFromCpu(image);
  REQUIRE(predictor.Run());
  predictor.GetOutputHandle(predictor.GetOutputNames()[0])->CopyToCpu(scores);
  if (has("forget-handle")) USE(input.release());
}

FRAME void cycle() {
  for (int step = 0; step < 50; step++) {
    auto predictor = load();
    infer(*predictor, 32);
    if (has("forget")) USE(new auto(predictor));  // @owner
    if (has("keep")) kept.push_back(predictor);
  }
}

FRAME void clones() {
  auto first = load();
  auto work = [&] {
    auto clone = first->Clone(nullptr);  // @clone
    for (int step = 0; step < 5; step++) infer(*clone, 32);
    if (has("forget")) USE(clone.release());
  };
  for (int round = 0; round < 10; round++) {
    std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
    for (auto &thread : threads) thread.join();
  }
}

FRAME void shapes() {
  auto predictor = load();
  for (int step = 0; step < 300; step++) infer(*predictor, 16 + step * 37 % 97);
}

// A build for the CPU takes no tensor from a pool, so the input comes from the one that Paddle has for the host.
FRAME void staged() {
  using namespace paddle::memory::legacy;
  constexpr size_t BYTES = 3 * 32 * 32 * sizeof(float);
  const phi::CPUPlace cpu;
  auto predictor = load();
  for (int step = 0; step < 100; step++) {
    void *image = Alloc(cpu, BYTES);  // @stage
    infer(*predictor, 32, (float *)memset(image, 0, BYTES));
    if (!has("forget")) Free(cpu, image, BYTES);
  }
}

int main(int, char **argv) {
  words = argv + 1;
  if (is(argv, "cycle")) cycle();
  if (is(argv, "clones")) clones();
  if (is(argv, "shapes")) shapes();
  if (is(argv, "staged")) staged();
}
