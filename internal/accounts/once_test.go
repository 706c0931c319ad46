package accounts

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/valkey"
)

func TestAChangeIsMadeOnceOnEveryKindOfStore(t *testing.T) {
	remotetest.Contract(t, func() *valkey.Store { return nil }, func(s *valkey.Store) *valkey.Store { return s }, map[string]func(*testing.T, *valkey.Store){
		"once": func(t *testing.T, store *valkey.Store) {
			replicas := []*replica{startReplica(t, "", store)}
			if store != nil {
				replicas = append(replicas, startReplica(t, "", store))
			}
			refused := errors.New("refused")
			if made, err := replicas[0].Once(t.Context(), "form", func() error { return refused }); made || !errors.Is(err, refused) {
				t.Fatalf("a change that fails gave %t and %v", made, err)
			}
			var changes atomic.Int32
			var attempts sync.WaitGroup
			keys := []string{"form", "another", "a third"}
			for i := range 12 {
				attempts.Go(func() {
					_, err := replicas[i%len(replicas)].Once(t.Context(), keys[i%len(keys)], func() error {
						time.Sleep(20 * time.Millisecond) // The other attempts arrive meanwhile.
						changes.Add(1)
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			if attempts.Wait(); int(changes.Load()) != len(keys) {
				t.Errorf("%d forms made %d changes", len(keys), changes.Load())
			}
		},
	})
}
