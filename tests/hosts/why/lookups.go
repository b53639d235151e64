// Loses the C strings that it makes.
package main

// #include <stdlib.h>
import "C"
import (
	"fmt"
	"os"
	"strings"
)

var kept []*C.char

//go:noinline
func leakyLookup(key string) { C.CString(key) }

//go:noinline
func rememberKey(key string) { kept = append(kept, C.CString(key)) }

func main() {
	key := strings.Repeat("x", 40000)
	for i := 0; i < 500; i++ {
		leakyLookup(key)
		rememberKey(key[:20000])
	}
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
}
