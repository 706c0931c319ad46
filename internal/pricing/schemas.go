package pricing

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy/config"
)

const (
	// Up to keptSchemas of the routers' schemas are kept, so that routers can differ during a rollout. Their
	// texts come to at most keptSchemaBytes, except that the newest is always kept.
	keptSchemas     = 4
	keptSchemaBytes = 8 << 20
	// asksEachSecond bounds the operations that are asked to bring a schema, which may be megabytes.
	asksEachSecond = 4
	// keptAskers is how many callers are remembered as having been asked.
	keptAskers = 64
	// schemaOverdue is how long a schema may be asked for before that counts as a problem.
	schemaOverdue = 10 * time.Second
	// problemLasts is how long a problem is reported after the last request that met it.
	problemLasts = time.Minute
	// stepsForEachQuota is the work of matching one quota against one operation.
	stepsForEachQuota = 5
)

var (
	errNoSchemaID    = errors.New("the router does not say which schema it serves: its Rhai script must call graphquota::name_schema")
	errSchemaOverdue = errors.New("the router does not send its schema: its Rhai script must call graphquota::send_schema")
	errCrowdedOut    = errors.New("the routers serve more schemas at once than are kept, so the newest stands in for an older one")
)

// reading lets the process read one schema at a time, since that takes many times the size of its text.
var reading sync.Mutex

// Options are the parts of Schemas that do not come from the policy.
type Options struct {
	// Recording has every operation priced, with its root fields, whatever the policy needs.
	Recording bool
	// Previous is what these replace at a reload, or nil. The routers' schemas are taken over from it.
	Previous *Schemas
	// OnPanic is told of a panic that pricing recovers from.
	OnPanic func(error)
}

// Schemas has the pricers of one policy. There is one, unless the policy has graph.schema_from_router.
// A router then names its schema in each request. For a name that is not known, a request is asked to
// bring the text. Until that has been read, the latest schema applies. It is safe for concurrent use.
type Schemas struct {
	*settings
	// pricers has the newest first. It is replaced whole, and starts with the policy's own schema.
	pricers atomic.Pointer[[]*Pricer]

	mu sync.Mutex
	// unknown has the latest few names without a pricer, newest first.
	unknown []*unknownSchema
	asks    *rate.Limiter
	askers  []overload.Owner
	// problem is why a request was last priced under another schema than its router's.
	problem   error
	problemAt time.Time
}

// unknownSchema is a schema that a router has named, and that is not in force.
type unknownSchema struct {
	id    string
	since time.Time
	// read is nil until the text has arrived, and is closed when that has been read.
	read chan struct{}
	err  error
}

// NewSchemas returns the pricers of a configuration.
func NewSchemas(c *config.Config, options Options) *Schemas {
	p := c.Policy
	s := &Schemas{asks: rate.NewLimiter(asksEachSecond, asksEachSecond), settings: &settings{
		analysis: c.OperationOptions(), needs: p.Needs(), trustNames: p.Graph.TrustOperationNames,
		stepsForEachOperation: stepsForEachQuota * len(p.Quotas), onPanic: options.OnPanic,
	}}
	s.analysis.RootFields, s.prices = options.Recording, s.needs.Document || options.Recording
	var pricers []*Pricer
	if s.needs.Schema && options.Previous != nil {
		for _, known := range *options.Previous.pricers.Load() {
			if known.introspected {
				// It has the directives of the earlier policy's schema, so it serves only until the next introspection.
				pricers = append(pricers, s.newPricer(known.schema, "", 0))
				pricers[0].introspected = true
			} else if known.schemaID != "" {
				pricers = append(pricers, s.newPricer(known.schema, known.schemaID, known.schemaBytes))
			}
		}
	}
	if pricers == nil {
		pricers = []*Pricer{s.newPricer(c.Schema, "", 0)}
	}
	s.pricers.Store(&pricers)
	return s
}

// Prices reports whether operations are priced at all.
func (s *Schemas) Prices() bool { return s.prices }

// Latest returns the pricer of the newest schema.
func (s *Schemas) Latest() *Pricer { return (*s.pricers.Load())[0] }

// For returns the pricer for the schema that a router names. If that is not known, it returns the
// latest, and reports false.
func (s *Schemas) For(id []byte) (*Pricer, bool) {
	if !s.needs.Schema {
		return s.Latest(), true
	}
	for _, p := range *s.pricers.Load() {
		if len(id) > 0 && p.schemaID == string(id) {
			return p, true
		}
	}
	return s.Latest(), false
}

// ShouldAsk reports whether a request of so many operations is to bring its router's schema. Each of
// its operations brings a copy.
func (s *Schemas) ShouldAsk(id []byte, asker overload.Owner, operations int, now time.Time) bool {
	if _, known := s.For(id); known {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(id) == 0 {
		s.problem, s.problemAt = errNoSchemaID, now
		return false
	}
	switch u := s.unknownLocked(string(id), now); {
	case u.err != nil:
		s.problem, s.problemAt = u.err, now
		return false
	case u.read != nil:
		return false
	case now.Sub(u.since) > schemaOverdue:
		s.problem, s.problemAt = errSchemaOverdue, now
	}
	// An invalid request brings nothing. Half of the asks are kept for callers who have not had one,
	// so that no client can use them all up.
	if slices.Contains(s.askers, asker) && s.asks.TokensAt(now) <= asksEachSecond/2 || !s.asks.AllowN(now, operations) {
		return false
	}
	s.askers = append(s.askers[max(len(s.askers)+1-keptAskers, 0):], asker)
	return true
}

func (s *Schemas) unknownLocked(id string, now time.Time) *unknownSchema {
	// A schema that was crowded out is asked for again after a while, in case the routers have gone back to it.
	s.unknown = slices.DeleteFunc(s.unknown, func(u *unknownSchema) bool {
		return errors.Is(u.err, errCrowdedOut) && now.Sub(u.since) > problemLasts
	})
	if i := slices.IndexFunc(s.unknown, func(u *unknownSchema) bool { return u.id == id }); i >= 0 {
		return s.unknown[i]
	}
	s.unknown = slices.Insert(s.unknown[:min(len(s.unknown), 2*keptSchemas-1)], 0, &unknownSchema{id: id, since: now})
	return s.unknown[0]
}

// Receive reads a router's schema in the background, and waits for that as long as the work can afford.
// The text is a JSON string.
func (s *Schemas) Receive(work *overload.Work, id []byte, text jsonscan.Value, now time.Time) {
	s.mu.Lock()
	if _, known := s.For(id); known || len(id) == 0 {
		s.mu.Unlock()
		return
	}
	u := s.unknownLocked(string(id), now)
	if u.read == nil {
		u.read = make(chan struct{})
		go s.read(u, bytes.Clone(text), now)
	}
	s.mu.Unlock()
	work.WaitBriefly(u.read)
}

func (s *Schemas) read(u *unknownSchema, text jsonscan.Value, now time.Time) {
	defer close(u.read)
	newest, err := s.parse(u.id, text.Bytes(), nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	if u.err, s.problem, s.problemAt = err, err, now; err != nil {
		return
	}
	s.unknown = slices.DeleteFunc(s.unknown, func(other *unknownSchema) bool { return other == u })
	kept, size := []*Pricer{newest}, newest.schemaBytes
	for _, p := range *s.pricers.Load() {
		switch size += p.schemaBytes; {
		case p.schemaID == "":
		case len(kept) < keptSchemas && size <= keptSchemaBytes:
			kept = append(kept, p)
		default:
			// Two routers with large schemas would otherwise have them read in turn, without end.
			s.unknownLocked(p.schemaID, now).err = errCrowdedOut
		}
	}
	s.pricers.Store(&kept)
	s.asks, s.askers = rate.NewLimiter(asksEachSecond, asksEachSecond), nil
}

// parse adds to the schema the directives of another, unless that is nil.
func (s *Schemas) parse(id string, text []byte, directives *operation.Schema) (p *Pricer, err error) {
	reading.Lock()
	defer reading.Unlock()
	defer s.recoverFrom("reading the router's schema")
	err = errors.New("reading the router's schema ended in a panic")
	schema, parseErr := operation.ParseSchema("the router's schema", text)
	if parseErr != nil {
		return nil, parseErr
	}
	if directives != nil {
		schema.TakeDirectives(directives)
	}
	return s.newPricer(schema, id, len(text)), nil
}

// Problem says why requests have lately been priced under another schema than their router's, or returns nil.
func (s *Schemas) Problem(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.problemAt) > problemLasts {
		return nil
	}
	return s.problem
}

// Introspected puts in force the schema of a server's answer to an introspection query, with the directives of
// the policy's own schema. If there is no answer, failure says why, and the schema in force stays.
func (s *Schemas) Introspected(answer []byte, failure error, now time.Time) {
	id := fmt.Sprintf("%x", sha256.Sum256(answer))
	if _, known := s.For([]byte(id)); failure == nil && !known {
		var p *Pricer
		if p, failure = s.parse(id, answer, s.analysis.Schema); failure == nil {
			p.introspected = true
			s.pricers.Store(&[]*Pricer{p})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problem, s.problemAt = failure, now.Add(problemLasts) // It lasts beyond the next attempt.
}
