package adapt

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"sync"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

const (
	// judgeFor is how long a replica stays the judge after its last report.
	judgeFor = 1500 * time.Millisecond
	// keepFactorsFor is how long the factors outlast the last replica, so that a restart does not lose them.
	keepFactorsFor = time.Minute
)

// Board is where replicas meet. The first to post is the judge for as long as it goes on posting.
type Board interface {
	// Post hands in a replica's report. A board that has a clock of its own ignores now.
	Post(ctx context.Context, now time.Time, replica, report string) (Posted, error)
	// Publish replaces the factors, if the replica is still the judge.
	Publish(ctx context.Context, replica, factors string) error
}

// Posted is the answer to a report.
type Posted struct {
	// Factors is what was last published, or empty.
	Factors string
	IsJudge bool
	// Reports has, for the judge, those that have come since it last asked. Its own is among them.
	Reports []string
}

var (
	//go:embed board.lua
	boardSource string
	boardScript = transport.NewScript(boardSource)
)

// sharedBoard is a Board in Valkey or Redis. Its keys have one tag, so a cluster keeps them on one node.
type sharedBoard struct {
	store *valkey.Store
	keys  []string
}

// NewSharedBoard returns the board in a store, or nil for a nil store.
func NewSharedBoard(store *valkey.Store) Board {
	if store == nil {
		return nil
	}
	return &sharedBoard{store, []string{store.Key("adapt", ".judge"), store.Key("adapt", ".factors"), store.Key("adapt", ".reports")}}
}

func (b *sharedBoard) run(ctx context.Context, action, replica, text string) ([]string, error) {
	return remote.Strings(b.store.Run(ctx, boardScript, b.keys, action, replica, text,
		strconv.FormatInt(judgeFor.Milliseconds(), 10), strconv.FormatInt(keepFactorsFor.Milliseconds(), 10)))
}

func (b *sharedBoard) Post(ctx context.Context, _ time.Time, replica, report string) (Posted, error) {
	reply, err := b.run(ctx, "post", replica, report)
	if err != nil {
		return Posted{}, err
	} else if len(reply) == 0 {
		return Posted{}, errors.New("the store answered a report with nothing")
	}
	return Posted{Factors: reply[0], IsJudge: len(reply) > 1, Reports: reply[1:]}, nil
}

func (b *sharedBoard) Publish(ctx context.Context, replica, factors string) error {
	_, err := b.run(ctx, "publish", replica, factors)
	return err
}

// MemoryBoard is a Board for simulated replicas in one process. Its zero value is empty.
type MemoryBoard struct {
	// Err, while it is set, is the answer to everything.
	Err error

	mu             sync.Mutex
	judge, factors string
	until          time.Time
	reports        []string
}

// Post implements [Board].
func (b *MemoryBoard) Post(_ context.Context, now time.Time, replica, report string) (Posted, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Err != nil {
		return Posted{}, b.Err
	}
	posted := Posted{Factors: b.factors, IsJudge: replica == b.judge || b.judge == "" || !now.Before(b.until)}
	if b.reports = append(b.reports, report); posted.IsJudge {
		posted.Reports, b.reports, b.judge, b.until = b.reports, nil, replica, now.Add(judgeFor)
	}
	return posted, nil
}

// Publish implements [Board].
func (b *MemoryBoard) Publish(_ context.Context, replica, factors string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Err == nil && replica == b.judge {
		b.factors = factors
	}
	return b.Err
}
