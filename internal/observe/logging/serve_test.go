package logging_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

func TestTheBinaryServesAndStopsWhateverBecomesOfStderr(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, spoil := range map[string]func(t *testing.T, reader, writer *os.File){
		"closed": func(t *testing.T, reader, _ *os.File) { testbed.Must(t, reader.Close()) },
		"full":   fill,
	} {
		t.Run(name, func(t *testing.T) {
			binary, address := testbed.Binary(t), testbed.FreeAddress(t)
			reader, writer, err := os.Pipe()
			testbed.Must(t, err)
			defer reader.Close()
			defer writer.Close()
			spoil(t, reader, writer)

			ctx, kill := context.WithTimeout(t.Context(), 2*testbed.Patience)
			defer kill()
			serve := exec.CommandContext(ctx, binary, "serve", "--listen", address, "--ops-listen", "127.0.0.1:0")
			serve.Stderr = writer
			testbed.Must(t, serve.Start())

			// The sidecar logs that it has loaded its policy before it answers any call.
			sidecar := &testbed.Sidecar{URL: "http://" + address}
			testbed.Eventually(t, "a reply", func() bool {
				_, err := sidecar.Call(testbed.RouterRequest("acme", "{ orders { id } }"))
				return err == nil
			})
			testbed.Must(t, serve.Process.Signal(syscall.SIGTERM))
			if err := serve.Wait(); err != nil {
				t.Errorf("after SIGTERM the sidecar ended with %v, want status 0", err)
			}
		})
	}
}

// fill writes to a pipe until it takes no more.
func fill(t *testing.T, _, writer *os.File) {
	for written := 0; written == 0; {
		testbed.Must(t, writer.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		var err error
		if written, err = writer.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("filling the pipe: wrote %d bytes, and got %v", written, err)
		}
	}
}
