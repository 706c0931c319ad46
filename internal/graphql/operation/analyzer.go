package operation

import (
	"encoding/binary"
	"hash/maphash"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/cache"
	"graphquota/internal/graphql/jsonscan"
)

const (
	// cacheBytes bounds the texts and programs that an Analyzer keeps.
	cacheBytes = 8 << 20
	// entryBytes is about what the smallest entry takes.
	entryBytes = 1024
	// maxEntryBytes keeps one document from pushing many others out of the cache.
	maxEntryBytes = cacheBytes / 8
)

// Options is what a policy says about pricing.
type Options struct {
	// Schema and Manifest may be nil.
	Schema   *Schema
	Manifest *Manifest
	// ListSize is the size of a list that nothing slices.
	ListSize int64
	// ListArguments slice any field that has them. A dot leads into an input object.
	ListArguments []string
	// Weights is keyed by Type.field.
	Weights map[string]int64
	// Fields lists the watched fields, as Type.field.
	Fields []string
	// RootFields also watches an operation's root fields, up to 32 different ones.
	RootFields bool
	// ArgumentKeys lists the arguments by whose values watched fields are counted.
	ArgumentKeys []ArgumentKey
	// Holds and Returns watch their fields too.
	Holds   []HoldRule
	Returns []ReturnRule
	// Surcharge lets a response measure more than its estimate.
	Surcharge bool
	// Lists is keyed by Type.field. An entry takes the place of the field's @listSize.
	Lists map[string]List
	// Requires makes a field also pay for the fields that it @requires.
	Requires bool
	// Router is the router to price for, unless Metered.Behind names one that is trusted less.
	Router Router
}

// Analyzer reads documents, and caches the most used. A new document takes the place of a cached one only
// if it has been asked for more often, so a flood of new documents does not push out those in steady use.
// It is safe for concurrent use.
type Analyzer struct {
	model    *model
	manifest *Manifest
	router   Router
	seed     maphash.Seed
	cache    cache.Cache[*analysis]
}

// keyOf only finds an entry. A hit is decided by comparing the text itself.
func (a *Analyzer) keyOf(text, operationName []byte, router Router) (key cache.Key) {
	binary.LittleEndian.PutUint64(key[0:], maphash.Bytes(a.seed, text))
	binary.LittleEndian.PutUint64(key[8:], maphash.Bytes(a.seed, operationName))
	key[16] = byte(router)
	return key
}

type analysis struct {
	// text is as it was given: the document, or if quoted a JSON string of it.
	text, name string
	quoted     bool
	operation  *Operation
	err        error
	// bytes is about how much memory the entry holds.
	bytes int
}

// NewAnalyzer returns an Analyzer with an empty cache.
func NewAnalyzer(o Options) *Analyzer {
	return &Analyzer{
		model:    newModel(o),
		manifest: o.Manifest,
		router:   o.Router,
		seed:     maphash.MakeSeed(),
		cache:    cache.New[*analysis](cacheBytes),
	}
}

// Analyze returns the operation that a request with this text and operationName runs. An empty name is
// none. The error is ErrTooLarge for a text over the limits, and otherwise says why it is unreadable.
// Neither slice is kept. It spends at most MaxReadSteps.
func (m Metered) Analyze(text, operationName []byte) (*Operation, error) {
	return m.analyzer.analyze(m.meter, m.router, text, operationName, false)
}

// AnalyzeQuoted is Analyze for a text that is still a JSON string. One that is cached is not decoded.
func (m Metered) AnalyzeQuoted(text jsonscan.Value, operationName []byte) (*Operation, error) {
	return m.analyzer.analyze(m.meter, m.router, text, operationName, true)
}

func (a *Analyzer) analyze(meter Meter, router Router, text, operationName []byte, quoted bool) (*Operation, error) {
	if len(text) > maxQuotedBytes || !quoted && len(text) > MaxBytes || len(operationName) > MaxBytes {
		return nil, errBytes
	}
	lookup := stepsToLookUp + (len(text)+len(operationName))/bytesHashedInOneStep
	if meter != nil {
		if err := meter.Spend(lookup); err != nil {
			return nil, err
		}
	}
	key := a.keyOf(text, operationName, router)
	known, ok := a.cache.Get(key)
	if ok && known.text == string(text) && known.name == string(operationName) && known.quoted == quoted {
		return known.operation, known.err
	}

	b := &budget{meter: meter, spent: lookup, announced: lookup}
	o, programBytes := a.read(b, router, text, operationName, quoted)
	if b.interrupted {
		return nil, b.err
	}
	entry := &analysis{quoted: quoted, bytes: entryBytes + len(text) + len(operationName) + programBytes}
	if b.err != nil {
		entry.err = b.err
	} else {
		entry.operation, o.Steps = o, b.announced
	}
	if entry.bytes <= maxEntryBytes {
		entry.text, entry.name = string(text), string(operationName)
		a.cache.Put(key, entry, entry.bytes)
	}
	return entry.operation, entry.err
}

// read returns an operation, and about how many bytes it holds. If it fails, the reason is in b.
func (a *Analyzer) read(b *budget, router Router, text, name []byte, quoted bool) (*Operation, int) {
	b.allow(maxTextSteps-b.spent, errBytes)
	if !b.spend(stepsToStartReading) || !b.scan(name) || quoted && !b.scan(text) {
		return nil, 0
	}
	if quoted {
		text = jsonscan.Value(text).Bytes()
	}
	d, err := parseDocument(b, text)
	defer func() { locate(b.err, text) }()
	if b.fail(err); b.err != nil {
		return nil, 0
	}
	chosen, err := d.choose(string(name))
	if b.fail(err); !b.spend(stepsToCheckToken * d.tokens) {
		return nil, 0
	}
	checked, err := checkOperation(d, chosen)
	b.fail(err)
	o := &Operation{Kind: Kind(chosen.Operation), Name: strings.Clone(chosen.Name), Introspection: !checked.readsData, Defers: checked.defers, Shape: checked.Shape}
	o.surcharged = a.model.surcharge
	o.router, o.hasReservedAlias, o.readsSchema = router, checked.hasReservedAlias, checked.readsSchema
	if a.manifest != nil && b.spend(len(text)/bytesFingerprintedInOneStep+stepsToFingerprintToken*d.tokens) {
		o.PersistedName, o.Persisted = a.manifest.names[manifestKey{fingerprintOf(text), o.Name}]
	}
	if b.err != nil {
		return nil, 0
	}

	b.allow(maxCompileSteps, errSteps)
	c := newCompiler(b, a.model, d, chosen)
	// When Apollo's planner lifts a variable condition into its plan, it strips the literal ones below it.
	c.doubtsLiterals, c.doubtsVariables = checked.hasVariableCondition, router >= Hive
	c.defers = checked.defers
	// A router may put a value of its own under a reserved alias.
	if o.program = c.compile(); len(c.returning) > 0 && !o.hasReservedAlias {
		c.proofKeys([]ast.SelectionSet{chosen.SelectionSet}, nil)
	}
	if b.err == nil && !o.program.root.varies {
		b.allow(maxFixedPriceSteps, errSteps)
		o.price = o.program.price(b, nil)
	}
	if b.err != nil {
		return nil, 0
	}
	return o, c.bytes
}
