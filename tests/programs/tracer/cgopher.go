// Go that calls C's malloc, from goroutines. Each line of input leaks 100 blocks of 1000 bytes.
package main

/*
#include <stdlib.h>
void *volatile last;
__attribute__((noipa)) void leak_in_c(void) { last = malloc(1000); }
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		done := make(chan bool)
		for i := 0; i < 100; i++ {
			go func() { C.leak_in_c(); done <- true }()
		}
		runtime.GC()
		for i := 0; i < 100; i++ {
			<-done
		}
		fmt.Println("ok")
	}
}
