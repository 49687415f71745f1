// A Go service on the real libpaddle_inference.so. Go's garbage still points to some of what was forgotten, so
// that is `growing`, and the rest `lost`.
// needs: module=paddle module=fastdeploy command=go
// prepare: $PYTHON $HERE/_paddle_model.py
// prepare: ln -s $SITE/fastdeploy/libs/third_libs/paddle_inference/paddle/lib paddle
// prepare: g++ -O1 -shared -fPIC -o libpaddle_inference_c.so $HERE/_paddle_c.cc -Lpaddle -lpaddle_inference -Wl,-rpath,$(realpath paddle)
// prepare: export CGO_LDFLAGS="-L$PWD -Wl,-rpath,$PWD"
// run: cycle
// run: cycle optimised forget
// expect: lost|growing at=load
// expect: maybe indirect|growing in=main.cycle
// findings: 1
// text: paddle_service.go:\d+\n(\t.*\n)*  (lost|growing): 1[12] PD_PredictorCreate
// run: clones optimised
// run: clones forget
// expect: lost|growing at=clone
// expect: maybe indirect|growing in=main.clones
// findings: 1
// text: (lost|growing): \d+ PD_PredictorClone
// run: shapes
// run: shapes optimised forget-tensors
// expect: lost at=input objects>=290
// expect: lost|indirect at=output objects>=290
// findings: 2
// text: lost: \d+ PD_PredictorGetInputHandle

package main

/*
#cgo LDFLAGS: -lpaddle_inference_c
void *PD_PredictorCreate(int optimised);
void *PD_PredictorClone(void *predictor);
void PD_PredictorDestroy(void *predictor);
int PD_PredictorRun(void *predictor);
void *PD_PredictorGetInputHandle(void *predictor);
void *PD_PredictorGetOutputHandle(void *predictor);
void PD_TensorWrite(void *tensor, int side, const float *image);
void PD_TensorRead(void *tensor, float *scores);
void PD_TensorDestroy(void *tensor);
*/
import "C"

import (
	"os"
	"sync"
	"unsafe"
)

type predictor struct{ c unsafe.Pointer }

func has(word string) bool {
	for _, each := range os.Args[1:] {
		if each == word {
			return true
		}
	}
	return false
}

func load() *predictor {
	var optimised C.int
	if has("optimised") {
		optimised = 1
	}
	return &predictor{C.PD_PredictorCreate(optimised)} // @load
}

func (p *predictor) close() {
	if !has("forget") {
		C.PD_PredictorDestroy(p.c)
	}
}

func (p *predictor) infer(side int) {
	image, scores := make([]C.float, 3*side*side), make([]C.float, 10)
	input := C.PD_PredictorGetInputHandle(p.c) // @input
	C.PD_TensorWrite(input, C.int(side), &image[0])
	if C.PD_PredictorRun(p.c) == 0 {
		panic("the model did not run")
	}
	output := C.PD_PredictorGetOutputHandle(p.c) // @output
	C.PD_TensorRead(output, &scores[0])
	if !has("forget-tensors") {
		C.PD_TensorDestroy(input)
		C.PD_TensorDestroy(output)
	}
}

func cycle() {
	for step := 0; step < 12; step++ {
		p := load()
		p.infer(32)
		p.close()
	}
}

func clones() {
	first := load()
	for round := 0; round < 10; round++ {
		var workers sync.WaitGroup
		for worker := 0; worker < 3; worker++ {
			workers.Add(1)
			go func() {
				defer workers.Done()
				clone := &predictor{C.PD_PredictorClone(first.c)} // @clone
				defer clone.close()
				for step := 0; step < 5; step++ {
					clone.infer(32)
				}
			}()
		}
		workers.Wait()
	}
	C.PD_PredictorDestroy(first.c)
}

func shapes() {
	p := load()
	defer p.close()
	for step := 0; step < 300; step++ {
		p.infer(16 + step*37%97)
	}
}

func main() {
	map[string]func(){"cycle": cycle, "clones": clones, "shapes": shapes}[os.Args[1]]()
}
