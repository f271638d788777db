// An HTTP service under its own load. `service WAY [RATE]` leaks in that way.
// The line that leaks ends in the way's name. With RATE 0 it runs flat out.
package main

// #include <stdlib.h>
import "C"

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

type session struct{ body [4000]byte }

var (
	lock     sync.Mutex
	served   int64
	history  []byte
	sessions = map[int64]*session{}
	recent   = map[int64][]byte{}
)

func passAndForget(text string) {
	C.CString(text) // cstring
}

func passAndFree(text string) {
	C.free(unsafe.Pointer(C.CString(text)))
}

func remember(text string) {
	history = append(history, strings.Repeat(text, 10)...) // slice
}

func open(n int64) {
	sessions[n] = &session{} // map
}

func watch() {
	never := make(chan int)
	go func() { <-never }() // goroutine
}

func handle(out http.ResponseWriter, _ *http.Request) {
	n := atomic.AddInt64(&served, 1)
	text := strings.Repeat(fmt.Sprintf("%09d ", n), 30)
	lock.Lock()
	recent[n] = make([]byte, 2000)
	delete(recent, n-500)
	passAndFree(text)
	switch os.Args[1] {
	case "cstring":
		passAndForget(text)
	case "slice":
		remember(text)
	case "map":
		open(n)
	case "goroutine":
		if n%10 == 0 {
			watch()
		}
	}
	lock.Unlock()
	io.WriteString(out, text)
}

func load(url string, rate int64) {
	for sent, start := int64(0), time.Now(); ; sent++ {
		answer, err := http.Get(url)
		if err != nil {
			panic(err)
		}
		io.Copy(io.Discard, answer.Body)
		answer.Body.Close()
		if rate > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(sent * 1e9 / rate))))
		}
	}
}

func main() {
	rate := int64(200)
	if len(os.Args) > 2 {
		rate, _ = strconv.ParseInt(os.Args[2], 10, 64)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(handle))
	go load("http://"+listener.Addr().String(), rate)
	fmt.Println("ready")
	// Each line asks how many requests have been served.
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(atomic.LoadInt64(&served))
	}
}
