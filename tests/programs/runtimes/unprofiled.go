// Leaks quickly, in a program that has no use for the heap profile, and so has none.
package main

import (
	"bytes"
	"fmt"
	"time"
)

var kept [][]byte

func main() {
	fmt.Println("ready")
	for range time.Tick(10 * time.Millisecond) {
		kept = append(kept, bytes.Repeat([]byte{1}, 60000))
	}
}
