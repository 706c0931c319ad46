package mirror

import (
	"encoding/json"
	"iter"
	"strings"
	"time"
)

// Kind describes a collection whose items are of type T. S is the set of them that a replica holds at
// one moment. A nil set is empty.
type Kind[S, T any] struct {
	// Name is what one item is called, in messages and in the audit log.
	Name string
	// Collection begins the names of the collection's keys in the store.
	Collection string
	// NotFound is the error for an id that no item has.
	NotFound error
	// Describe returns an item's id, and why and when it was last changed.
	Describe func(*T) (id, reason string, changed time.Time)
	// Pack appends an item to its version, id and operator. Unpack is given all four.
	Pack   func(Packer, *T) Packer
	Unpack func(packed string) *T
	// Edit returns a copy of a set, which may be changed until it is published.
	Edit func(*S) *S
	// Items returns the table that has a set's packed items under their ids. The set is not nil.
	Items func(*S) *Table
	// Index adds an item to a set's other tables, or takes it out of them.
	Index func(set *S, item *T, listed bool)
}

func (k *Kind[S, T]) packed(set *S, id string) string {
	if set == nil {
		return ""
	}
	return k.Items(set).Get(DigestOf(id))
}

// Get returns the item with an id, or nil.
func (k *Kind[S, T]) Get(set *S, id string) *T {
	if packed := k.packed(set, id); packed != "" {
		return k.Unpack(packed)
	}
	return nil
}

// All yields a set's items, packed and in no order.
func (k *Kind[S, T]) All(set *S) iter.Seq[string] {
	if set == nil {
		return func(func(string) bool) {}
	}
	return k.Items(set).values()
}

// Put adds or replaces an item in a set that is not published yet.
func (k *Kind[S, T]) Put(set *S, item *T, version int64) { k.put(set, item, version, "") }

func (k *Kind[S, T]) put(set *S, item *T, version int64, operator string) {
	id, _, _ := k.Describe(item)
	k.Remove(set, id)
	k.Items(set).put(DigestOf(id), k.pack(item, id, version, operator))
	k.Index(set, item, true)
}

// Remove takes an item out of a set that is not published yet.
func (k *Kind[S, T]) Remove(set *S, id string) {
	if item := k.Get(set, id); item != nil {
		k.Items(set).put(DigestOf(id), "")
		k.Index(set, item, false)
	}
}

func (k *Kind[S, T]) pack(item *T, id string, version int64, operator string) string {
	return string(k.Pack(make(Packer, 0, 256).Number(version).Text(id, operator), item))
}

// itemOf returns nil for a removal, and for a body that cannot be read.
func (k *Kind[S, T]) itemOf(c *change) *T {
	item := new(T)
	if json.Unmarshal([]byte(c.body), item) != nil {
		return nil
	}
	if id, _, _ := k.Describe(item); id != c.id {
		return nil
	}
	return item
}

// putting returns the write that stores an item. old is the one that it replaces, or nil.
func (k *Kind[S, T]) putting(item, old *T, operator string) write {
	id, reason, changed := k.Describe(item)
	body := encode(item)
	entry := Heading{changed, k.Name, reason, operator}.entry(k.Name, body, encode(old))
	if operator != "" {
		body = byMember + encode(&operator) + "," + body[1:]
	}
	return write{id: id, body: body, entry: entry}
}

// byMember begins a stored item whose operator is known. Replicas keep that name, for the audit entry that
// they write if they must put the item back.
const byMember = `{"by":`

func (c *change) operator() (name string) {
	if rest, named := strings.CutPrefix(c.body, byMember); named {
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&name) // The body has been read as JSON.
	}
	return name
}

func (k *Kind[S, T]) removing(item *T, h Heading) write {
	id, _, _ := k.Describe(item)
	return write{id: id, entry: h.entry(k.Name, encode(item), "")}
}
