package server

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestALazyDeadlineExpiresWhenTheLatestOneSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := net.Pipe()
		defer peer.Close()
		d := lazyDeadline{setOnSocket: conn.SetReadDeadline}
		defer d.stop()
		// A read of a pipe that has a writer fails only if its deadline has passed.
		go func() {
			for err := error(nil); err == nil; {
				_, err = peer.Write([]byte{0})
			}
		}()

		random, at := rand.New(rand.NewPCG(1, 2)), time.Time{}
		for step := range 5000 {
			if random.IntN(3) == 0 {
				time.Sleep(time.Duration(random.IntN(8)) * time.Second)
			} else {
				if at = time.Now().Add(time.Duration(random.IntN(12)-2) * time.Second); random.IntN(4) == 0 {
					at = time.Time{}
				}
				if err := d.move(at); err != nil {
					t.Fatal(err)
				}
			}
			synctest.Wait()
			_, err := conn.Read(make([]byte, 1))
			if want := !at.IsZero() && !at.After(time.Now()); errors.Is(err, os.ErrDeadlineExceeded) != want {
				t.Fatalf("step %d, at %v, with the deadline %v: the read gave %v", step, time.Now(), at, err)
			}
		}
	})
}

func TestAClosedConnectionKeepsNoTimer(t *testing.T) {
	d := lazyDeadline{setOnSocket: func(time.Time) error { return nil }}
	if err := d.move(time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	d.stop()
	if err := d.move(time.Now().Add(time.Minute)); !errors.Is(err, net.ErrClosed) || d.timer.Stop() {
		t.Errorf("after the close, a new deadline gave %v, and the timer may run", err)
	}
}
