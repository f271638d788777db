// Goroutines whose stacks grow and move, which a return probe on Go code would break.
// Each line of input is answered with a sum that is always 400400000.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

var sink []byte

func sum(n int) int {
	if n == 0 {
		sink = make([]byte, 1<<16)
		return 0
	}
	return n + sum(n-1)
}

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		results, total := make(chan int), 0
		for i := 0; i < 800; i++ {
			go func() { results <- sum(1000) }()
		}
		for i := 0; i < 800; i++ {
			total += <-results
		}
		runtime.GC()
		fmt.Println(total)
	}
}
