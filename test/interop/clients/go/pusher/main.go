// Holds 64 MB and 20 goroutines, and pushes its profiles with pyroscope-go until its input closes.
//
//	pusher URL
package main

import (
	"context"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/grafana/pyroscope-go"
)

var held []byte

//go:noinline
func hold() { held = make([]byte, 64<<20) }

//go:noinline
func idle() { time.Sleep(time.Hour) }

//go:noinline
func awaitTick(ticks <-chan time.Time) { <-ticks }

func main() {
	runtime.SetBlockProfileRate(1)
	hold()
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("role", "idler"), func(context.Context) {
		for range 20 {
			go idle()
		}
	})
	go func() {
		for ticks := time.Tick(50 * time.Millisecond); ; {
			awaitTick(ticks)
		}
	}()
	runtime.GC()

	_, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: "gopher",
		ServerAddress:   os.Args[1],
		Tags:            map[string]string{"env": "test"},
		UploadRate:      time.Second,
		Logger:          pyroscope.StandardLogger,
		// No CPU profile: Go's profiler would arm a timer for the whole process.
		ProfileTypes: []pyroscope.ProfileType{
			pyroscope.ProfileAllocSpace, pyroscope.ProfileInuseSpace, pyroscope.ProfileGoroutines,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration,
		},
	})
	if err != nil {
		panic(err)
	}
	io.Copy(io.Discard, os.Stdin)
}
