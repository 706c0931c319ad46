package usage

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/store/valkey"
)

const (
	// MaxShared bounds the bytes of all tables in a store. They also take at most a tenth of its maxmemory.
	MaxShared = 64 << 20
	// maxInMemory bounds them where they are not shared.
	maxInMemory = 16 << 20
	// keptFor is how long a subject is remembered after its last request, if there is room.
	keptFor = 35 * 24 * time.Hour
	// safeFor is how long after its last request an established subject cannot be pushed out by others.
	safeFor = refusalsKeptFor
	// versionSize is the length of the text before a row's body, which changes with the body.
	versionSize = 8
	// anyVersion lets a row replace whatever is stored.
	anyVersion = "*"
)

// A table keeps rows by name, in a bounded number of bytes.
//
// A row is established or passing. New rows become established while that part is less than half full, and
// rows that ask for it while it is less than three quarters full. The rest is for its rows to grow. Passing
// rows push each other out, oldest first. So no number of new names can push out an established row.
type table interface {
	// read returns "" for a name that has no row.
	read(ctx context.Context, names []string) ([]string, error)
	// write stores each row unless the version that it replaces is not the stored one, and says which it stored.
	write(ctx context.Context, now time.Time, l limits, rows []row) (written []bool, err error)
	// names visits the name of every row at least once.
	names(ctx context.Context, visit func(string)) error
}

type row struct {
	name, value, replaces string
	seen                  time.Time
	established           bool
}

// sizeOfRow estimates what a row takes in a store or in memory. write.lua has the same sum.
func sizeOfRow(name, value string) int { return 200 + 2*len(name) + len(value) + len(value)/4 }

func withVersion(body []byte) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))) + string(body)
}

func versionOf(value string) string { return value[:min(versionSize, len(value))] }
func bodyOf(value string) string    { return value[min(versionSize, len(value)):] }

// limits bounds a table's two parts in bytes, and the age of its rows.
type limits struct {
	established, passing int
	keptFor              time.Duration
}

// shares has each table's limits, as percentages of the room for all.
var (
	shares   = map[Kind]limits{Account: {42, 13, keptFor}, Caller: {15, 5, keptFor}, Address: {3, 2, keptFor}}
	topShare = limits{0, 20, 2 * period}
)

// tables is one place to keep what has been seen.
type tables struct {
	// store is nil for the tables in memory, which need no top lists.
	store    *valkey.Store
	activity map[Kind]table
	top      table

	// turn guards the rest, and keeps a reader from missing, or counting twice, what is on its way to a
	// table. It is a semaphore so that a wait for it ends with its context.
	turn *semaphore.Weighted
	// room is the bytes for all tables, as of measured.
	room     int
	measured time.Time
}

func (t *tables) inTurn(ctx context.Context, work func() error) error {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.turn.Release(1)
	return work()
}

func (t *tables) limitsOf(ctx context.Context, now time.Time, share limits) limits {
	if t.store != nil && now.Sub(t.measured).Abs() >= time.Minute {
		if room, known := roomIn(ctx, t.store); known {
			t.room = room
		}
		t.measured = now
	}
	return limits{t.room / 100 * share.established, t.room / 100 * share.passing, share.keptFor}
}
