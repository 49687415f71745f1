// Loses a block of C's if asked to, holds another, and ends in one of Go's own ways.
package main

// #include <stdlib.h>
// static void lose_in_c(void) { void *volatile block = malloc(77); block = 0; }
import "C"
import (
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"
)

var held unsafe.Pointer

func main() {
	held = C.malloc(99)
	if len(os.Args) > 2 {
		for i := 0; i < 10; i++ {
			C.lose_in_c()
		}
	}
	fmt.Print("done")
	switch os.Args[1] {
	case "exit":
		os.Exit(7)
	case "panic":
		panic("on purpose")
	case "many":
		for i := 0; i < 8; i++ {
			go os.Exit(0)
		}
	case "sigterm":
		syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Minute)
	}
}
