// What C allocates for Go is shown at Go's line, whichever goroutine asks and however its stack has moved.
// Stale pointers on Go's stacks keep a few of the blocks.
// needs: command=go
// run: clean
// run: leak
// expect: lost at=first objects>=300 objects<=400
// expect: lost at=second objects>=300 objects<=400
// expect: lost at=string objects>=300 objects<=400
// findings: 3
// text: ^ .* lost +host +main\.work.* go_calls\.go:\d+

package main

// #include <stdlib.h>
import "C"

import (
	"os"
	"sync"
	"unsafe"
)

// Each depth is another stack, and the larger ones make Go move the goroutine's.
func beneath(depth int, call func()) byte {
	var room [2000]byte
	if depth == 0 {
		call()
		return 0
	}
	room[depth] = beneath(depth-1, call)
	return room[depth/2]
}

func release(block unsafe.Pointer) {
	if os.Args[1] == "clean" {
		C.free(block)
	}
}

func work() {
	release(C.calloc(1, 100))                  // @first
	release(C.calloc(1, 200))                  // @second
	release(unsafe.Pointer(C.CString("name"))) // @string
}

func main() {
	var workers sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for step := 0; step < 100; step++ {
				beneath(step%20, work)
			}
		}()
	}
	workers.Wait()
}
