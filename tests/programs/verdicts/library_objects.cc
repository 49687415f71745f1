// A stand-in for Paddle Inference. A forgotten predictor is one finding, at the line that made it, though it
// takes its buffers later and they point back to it.
// library: -g0 && mv libpart.so libpaddle_inference.so
// build: -L. -lpaddle_inference -Wl,-rpath,$PWD
// run: clean
// run: tables
// text: libpaddle_inference.so kept .* more
// run: lose
// expect: lost at=create objects=40
// expect: indirect at=run bytes=2560KiB objects=40
// findings: 1
// text: lost: 40 paddle_infer::CreatePredictor
// run: lose-owner
// expect: lost at=owner objects=40
// expect: indirect at=create
// expect: indirect at=run bytes=2560KiB objects=40
// findings: 2
// text: indirect: 40 paddle_infer::CreatePredictor
// run: keep
// expect: growing at=create
// expect: growing at=run bytes=2560KiB objects=40
// findings: 1
// text: growing: 40 paddle_infer::CreatePredictor
#include <list>
#include <string>

#include "case.h"

namespace paddle_infer {
struct Predictor {
  struct Buffer {
    Predictor *predictor;
    char data[(64 << 10) - sizeof predictor];
  };
  Buffer *buffer = nullptr;
  char weights[64 << 10];
  ~Predictor();
  void Run();
};
Predictor *CreatePredictor(bool with_table);
}  // namespace paddle_infer
using paddle_infer::Predictor;

#ifdef LIBRARY
// It has an entry for each predictor that there ever was, until the program ends.
static std::list<std::string> table;

Predictor *paddle_infer::CreatePredictor(bool with_table) {
  if (with_table) table.emplace_back(1200, 'x');
  // Its place is free again for the buffer, which so comes first in memory.
  auto *scratch = new Predictor::Buffer;
  USE(scratch);
  auto *predictor = new Predictor();
  delete scratch;
  return predictor;
}

void Predictor::Run() { buffer = new Buffer{this, {}}; }

Predictor::~Predictor() {
  delete buffer;
  // The library's own slip, which the program can't mend.
  USE(new long[7]);
}
#else
Predictor *kept[40];

FRAME void serve(char **argv, int step) {
  Predictor *predictor = paddle_infer::CreatePredictor(is(argv, "tables"));  // @create
  predictor->Run();  // @run
  mark("ran");
  if (is(argv, "clean") || is(argv, "tables")) delete predictor;
  if (is(argv, "lose-owner")) USE(new auto(predictor));  // @owner
  if (is(argv, "keep")) kept[step] = predictor;
}

int main(int, char **argv) {
  for (int step = 0; step < 40; step++) {
    serve(argv, step);
    mark("step");
  }
}
#endif
