package adapt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"
)

const (
	// boardTimeout bounds each tick's wait for the store.
	boardTimeout = time.Second
	// A store that fails again within steadyAfter of coming back is not asked for aloneFor. Each coming and
	// going starts the rounds afresh, so otherwise none would end.
	steadyAfter, aloneFor = 3 * time.Second, 5 * time.Second
)

var errUnsteady = errors.New("the store keeps coming and going")

// Tick reports what this replica has seen, judges if that is its turn, and brings its factors up to date.
func (c *Controller) Tick(ctx context.Context, now time.Time) {
	c.ticking.Lock()
	defer c.ticking.Unlock()
	c.mu.Lock()
	board, quotas, reloaded := c.board, c.quotas, c.reloaded
	c.reloaded = false
	c.mu.Unlock()
	if len(quotas) == 0 {
		c.own, c.common, c.alone, c.hasPosted = nil, nil, false, false
		return
	}

	// After a reload, a fetch in flight may end under other terms, or meet the quota no more.
	own, common := report{Time: now.UnixMicro(), Gap: reloaded}, report{Replica: c.name, Time: now.UnixMicro(), Gap: reloaded}
	for _, w := range *c.watches.Load() {
		if w.shared {
			w.addTo(&common)
		} else {
			w.addTo(&own)
		}
	}
	var hasOwn, hasCommon bool
	for _, t := range quotas {
		hasOwn, hasCommon = hasOwn || !t.shared, hasCommon || t.shared
	}
	if hasOwn {
		c.own = cmp.Or(c.own, newJudge(time.UnixMicro(0)))
		c.judge(c.own, false, now, own)
	} else {
		c.own = nil
	}
	if hasCommon {
		c.share(ctx, board, now, common)
	} else {
		c.common, c.alone, c.hasPosted = nil, false, false
	}
	for _, w := range *c.watches.Load() {
		c.log(w, now)
	}
}

// judge has this replica judge its shared factors or its own, and returns the lowered ones.
func (c *Controller) judge(j *judge, shared bool, now time.Time, reports ...report) []Status {
	lowered := j.judge(now, reports, func(key Key) Status {
		if w := (*c.watches.Load())[key]; w != nil {
			return *w.status.Load()
		}
		return Status{Key: key, Factor: whole}
	})
	c.adopt(lowered, shared)
	return lowered
}

// adopt puts some lowered factors in force, and makes the others whole.
func (c *Controller) adopt(lowered []Status, shared bool) {
	byKey := map[Key]Status{}
	for _, s := range lowered {
		if w := c.watch(s.Key); w != nil && w.shared == shared {
			byKey[s.Key] = s
		}
	}
	for key, w := range *c.watches.Load() {
		if s, found := byKey[key]; found {
			w.adopt(s)
		} else if w.shared == shared && w.status.Load().Lowered() {
			w.adopt(Status{Key: key, Factor: whole})
		}
	}
}

// share posts a report, and reads or judges the shared factors. While the store is away, this replica judges alone.
func (c *Controller) share(ctx context.Context, board Board, now time.Time, own report) {
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	posted, err := c.post(ctx, board, now, own)
	wasAlone := c.alone
	if c.alone = err != nil; c.alone != wasAlone {
		if c.common = nil; wasAlone {
			c.backAt = now
		} else if now.Sub(c.backAt) < steadyAfter {
			c.retryAt = now.Add(aloneFor)
		}
		if c.alone && now.Sub(c.warnedAt) >= logEvery && !errors.Is(err, context.Canceled) {
			c.warnedAt = now
			c.logger.Warn("cannot share the factors through the store; this replica adapts alone until it can", "error", err)
		}
	}
	// A new judge lacks the beginnings that were reported before, unless this is the first report of all.
	since := now
	if !c.hasPosted && posted.Factors == "" {
		since = time.UnixMicro(0)
	}
	if c.hasPosted = true; c.alone {
		c.common = cmp.Or(c.common, newJudge(since))
		c.judge(c.common, true, now, own)
		return
	}

	// A new judge goes on from the published factors, unless those are from before an outage.
	var published []Status
	if (!posted.IsJudge || c.common == nil && !wasAlone) && json.Unmarshal([]byte(posted.Factors), &published) == nil {
		c.adopt(published, true)
	}
	if !posted.IsJudge {
		c.common = nil
		return
	}
	reports := make([]report, 0, len(posted.Reports))
	for _, text := range posted.Reports {
		if r := (report{}); json.Unmarshal([]byte(text), &r) == nil {
			reports = append(reports, r)
		}
	}
	c.common = cmp.Or(c.common, newJudge(since))
	text, _ := json.Marshal(c.judge(c.common, true, now, reports...))
	if string(text) != posted.Factors {
		_ = board.Publish(ctx, c.name, string(text)) // The next tick tries again.
	}
}

func (c *Controller) post(ctx context.Context, board Board, now time.Time, own report) (Posted, error) {
	if now.Before(c.retryAt) {
		return Posted{}, errUnsteady
	}
	own.Gap = own.Gap || c.alone
	text, _ := json.Marshal(own) // Strings, numbers and booleans always encode.
	return board.Post(ctx, now, c.name, string(text))
}
