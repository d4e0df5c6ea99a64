// `kept` gains 64 KiB every 20 ms, in Go's own heap. There is no malloc to trace.
package main

import (
	"bytes"
	"fmt"
	"time"
)

var kept [][]byte

func main() {
	fmt.Println("ready")
	for range time.Tick(20 * time.Millisecond) {
		kept = append(kept, bytes.Repeat([]byte{1}, 64<<10))
	}
}
