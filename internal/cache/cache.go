// Package cache keeps the most used values, up to a total weight. A new value takes the place of another only if
// it has been asked for more often, so a flood of new keys does not push out those in steady use.
package cache

import "github.com/maypok86/otter/v2"

// Key is a digest of what a value stands for.
type Key = [32]byte

// Cache is safe for concurrent use.
type Cache[Value any] struct{ entries }

// entries hides the library's generic types. The compiler would otherwise build them again in every package
// that can reach one, which triples the time to build the program.
type entries interface {
	GetIfPresent(Key) (entry, bool)
	Set(Key, entry) (entry, bool)
	InvalidateAll()
	CleanUp()
	WeightedSize() uint64
}

type entry struct {
	value  any
	weight uint32
}

// New returns an empty cache.
func New[Value any](maxWeight uint64) Cache[Value] { return Cache[Value]{newEntries(maxWeight)} }

//go:noinline
func newEntries(maxWeight uint64) entries {
	return otter.Must(&otter.Options[Key, entry]{
		MaximumWeight: maxWeight,
		Weigher:       func(_ Key, e entry) uint32 { return e.weight },
		Executor:      func(upkeep func()) { upkeep() },
	})
}

// Get returns the value of a key, if it is kept.
func (c Cache[Value]) Get(key Key) (Value, bool) {
	e, _ := c.GetIfPresent(key)
	value, found := e.value.(Value)
	return value, found
}

// Put offers a value of some weight.
func (c Cache[Value]) Put(key Key, value Value, weight int) { c.Set(key, entry{value, uint32(weight)}) }
