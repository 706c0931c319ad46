package rollback

import (
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

func check(t *testing.T, w *Watch, store *valkey.Store, want int) []Span {
	t.Helper()
	spans, err := w.Check(t.Context(), store)
	if err != nil || len(spans) != want {
		t.Fatalf("got %v and %v, want %d spans", spans, err, want)
	}
	return spans
}

func TestEveryReplicaFindsTheSpanSinceTheSnapshot(t *testing.T) {
	server := testbed.StartValkey(t)
	store := remotetest.Open(t, server.Address)
	var early, late, fresh Watch
	before := time.Now().Truncate(time.Microsecond)
	check(t, &early, store, 0)
	server.Do("SAVE")
	saved := time.Now()
	check(t, &early, store, 0)
	check(t, &late, store, 0)
	server.Restart()

	// A replica that starts now must not hide the loss.
	testbed.Eventually(t, "the store to answer", func() bool {
		_, err := fresh.Check(t.Context(), store)
		return err == nil
	})
	for _, w := range []*Watch{&early, &late} {
		if span := check(t, w, store, 1)[0]; span.From.Before(before) || span.From.After(saved) || span.To.Before(saved) {
			t.Errorf("got %v, want a span from the last mark before %v", span, saved)
		}
		check(t, w, store, 0)
	}
	check(t, &fresh, store, 0)
}

func TestALostReplyOrAFullStoreIsNoLoss(t *testing.T) {
	server := testbed.StartValkey(t)
	store := remotetest.Open(t, server.Address)
	var w Watch
	check(t, &w, store, 0)
	confirmed := *w.marks["0"]
	check(t, &w, store, 0)
	*w.marks["0"] = confirmed
	server.Do("CONFIG", "SET", "maxmemory", "1")
	check(t, &w, store, 0)
	if marks := server.Do("ZCARD", store.Key("0", ".marks")); marks != int64(1) {
		t.Errorf("one replica has left %v marks", marks)
	}
}

func TestALossOnAnyPrimaryIsNoticedAndAReshardIsNone(t *testing.T) {
	cluster := testbed.StartCluster(t)
	store := remotetest.Open(t, cluster.Nodes[0].Address)
	_, err := store.Primaries(t.Context())
	testbed.Must(t, err)
	var w Watch
	for _, node := range cluster.Nodes {
		check(t, &w, store, 0)
		node.Do("FLUSHALL")
		if span := check(t, &w, store, 1)[0]; span.From.Unix() != 0 {
			t.Errorf("an empty node lost only %v", span)
		}
	}
	check(t, &w, store, 0)
	cluster.Reshard(cluster.Nodes[0], cluster.Nodes[1])
	check(t, &w, store, 0)
}
