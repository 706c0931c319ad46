package accounts

import (
	"context"
	"crypto/sha256"
	_ "embed" // The script is embedded.
	"encoding/hex"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey/transport"
)

const (
	// changeTimeout is how long a change that has begun keeps others with its key waiting, if its replica dies.
	changeTimeout = 30 * time.Second
	// changeKept is how long a change is known to have been made.
	changeKept = 24 * time.Hour
	// markTimeout bounds each call to the store about a change.
	markTimeout = 2 * time.Second
)

var (
	//go:embed once.lua
	onceSource string
	onceScript = transport.NewScript(onceSource)
)

// madeChanges serves Once under a policy that has no shared store.
type madeChanges struct {
	sync.Mutex
	at map[string]time.Time
}

// Once makes a change unless one with the same key has been made, on any replica that shares the store. If
// such a change is under way, it waits for that. A change that fails can be tried again.
func (s *Service) Once(ctx context.Context, key string, change func() error) (made bool, err error) {
	digest := sha256.Sum256([]byte(key))
	key = hex.EncodeToString(digest[:16])
	commands := s.current.Load().commands
	if commands == nil {
		return s.made.once(key, change)
	}
	mark := func(what string, holds time.Duration) ([]string, error) {
		// A mark must be moved on even if the operator has hung up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
		defer cancel()
		return remote.Strings(commands.Run(ctx, onceScript, []string{commands.Key(key, ".change")}, what, strconv.FormatInt(holds.Milliseconds(), 10)))
	}
	for {
		was, err := mark("begin", changeTimeout)
		if err != nil {
			return false, fmt.Errorf("the store did not answer, and nothing was changed: %w", err)
		}
		if was[0] == "done" {
			return false, nil
		}
		if was[0] == "" {
			break
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false, fmt.Errorf("an earlier attempt at this change has not ended: %w", ctx.Err())
		}
	}
	outcome := "done"
	if err = change(); err != nil {
		outcome = "failed"
	}
	_, _ = mark(outcome, changeKept) // If this fails, the first mark expires.
	return err == nil, err
}

func (m *madeChanges) once(key string, change func() error) (made bool, err error) {
	m.Lock()
	defer m.Unlock()
	maps.DeleteFunc(m.at, func(_ string, at time.Time) bool { return time.Since(at) > changeKept })
	if _, repeated := m.at[key]; repeated {
		return false, nil
	}
	if err := change(); err != nil {
		return false, err
	}
	if m.at == nil {
		m.at = map[string]time.Time{}
	}
	m.at[key] = time.Now()
	return true, nil
}
