package usage

import (
	"context"
	_ "embed" // The script is embedded.
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

// namesPerPage bounds the names that one call reads.
const namesPerPage = 2000

var (
	//go:embed write.lua
	writeSource string
	writeScript = transport.NewScript(writeSource)

	maxMemory = regexp.MustCompile(`(?m)^maxmemory:([1-9]\d*)`)
)

func newSharedTables(store *valkey.Store) *tables {
	t := &tables{store: store, room: MaxShared, activity: map[Kind]table{}, top: newSharedTable(store, "top"), turn: semaphore.NewWeighted(1)}
	for kind := range shares {
		t.activity[kind] = newSharedTable(store, string(kind))
	}
	return t
}

// roomIn returns the bytes that all tables may take in a store, unless it does not show its settings.
func roomIn(ctx context.Context, store *valkey.Store) (room int, known bool) {
	replies, err := store.OnEachPrimary(ctx, "info", "memory")
	room = MaxShared
	for _, reply := range replies {
		if found := maxMemory.FindStringSubmatch(fmt.Sprint(reply)); found != nil {
			limit, _ := strconv.Atoi(found[1]) // A number that is too large becomes the largest.
			room = min(room, limit/10)
		}
	}
	return room, err == nil
}

// sharedTable is a table in Valkey or Redis. Its keys are in one slot.
type sharedTable struct {
	store *valkey.Store
	// keys has the rows, the sizes of the parts, and the names of the established and the passing rows by time.
	keys []string
}

func newSharedTable(store *valkey.Store, name string) *sharedTable {
	t := &sharedTable{store: store}
	for _, key := range []string{".rows", ".sizes", ".established", ".passing"} {
		t.keys = append(t.keys, store.Key("seen-"+name, key))
	}
	return t
}

func (t *sharedTable) read(ctx context.Context, names []string) ([]string, error) {
	return remote.Strings(t.store.Do(ctx, t.keys[0], append([]string{"hmget", t.keys[0]}, names...)...))
}

func (t *sharedTable) write(ctx context.Context, now time.Time, l limits, rows []row) ([]bool, error) {
	millis := func(at time.Time) string { return strconv.FormatInt(at.UnixMilli(), 10) }
	args := []string{
		strconv.Itoa(l.established), strconv.Itoa(l.passing), millis(now.Add(-l.keptFor)), millis(now.Add(-safeFor)),
		strconv.FormatInt(l.keptFor.Milliseconds(), 10),
	}
	for _, r := range rows {
		established := "0"
		if r.established {
			established = "1"
		}
		args = append(args, r.name, r.value, r.replaces, millis(r.seen), established)
	}
	replies, err := remote.Strings(t.store.Run(ctx, writeScript, t.keys, args...))
	written := make([]bool, len(replies))
	for i, reply := range replies {
		written[i] = reply == "1"
	}
	return written, err
}

// names reads from the oldest row to the newest, and the passing rows first, since rows move only that way.
func (t *sharedTable) names(ctx context.Context, visit func(string)) error {
	for _, key := range []string{t.keys[3], t.keys[2]} {
		// skip counts the names with the time from that have been visited.
		for from, skip := "-inf", 0; ; {
			page, err := remote.Strings(t.store.Do(ctx, key,
				"zrangebyscore", key, from, "+inf", "withscores", "limit", strconv.Itoa(skip), strconv.Itoa(namesPerPage)))
			if err != nil {
				return err
			}
			for pair := range slices.Chunk(page, 2) {
				if visit(pair[0]); pair[1] != from {
					from, skip = pair[1], 0
				}
				skip++
			}
			if len(page) < 2*namesPerPage {
				break
			}
		}
	}
	return nil
}
