package mirror

import (
	"hash/maphash"
	"iter"
	"maps"
	"strings"
)

const shardCount = 256

// Digest stands for a key. Its 128 bits, under seeds that no one knows, make a collision impossible in practice.
type Digest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// DigestOf returns the digest of a key. It holds only within this process.
func DigestOf[Key comparable](key Key) Digest {
	return Digest{maphash.Comparable(digestSeeds[0], key), maphash.Comparable(digestSeeds[1], key)}
}

// Table is a map from keys to text that is not empty.
//
// It is cheap to copy and change. A copy shares its shards with the original, and clones a shard's map
// when it first writes to it, so readers of the original need no lock. Only one copy of an original
// may be changed at a time.
//
// It holds no pointer for each entry. With those, the garbage collector would visit 100,000 items
// several times a second under load.
type Table struct {
	shards [shardCount]shard
	// owned marks the shards that this copy may write to.
	owned [shardCount]bool
	size  int
}

type shard struct {
	spans map[Digest]span
	// text is what buffer held when this copy last wrote to it. Later copies only append.
	text   string
	buffer *strings.Builder
	// unused counts the bytes of text that no span refers to.
	unused int
}

// span is the place of a value in a shard's text.
type span struct{ start, end uint32 }

// Share must be called on a copy before it is changed.
func (t *Table) Share() { clear(t.owned[:]) }

// Get returns "" for a key that the table lacks.
func (t *Table) Get(key Digest) string {
	s := &t.shards[key[0]%shardCount]
	at := s.spans[key]
	return s.text[at.start:at.end]
}

// Len counts the keys.
func (t *Table) Len() int { return t.size }

// Bytes is the size of the values.
func (t *Table) Bytes() (size int) {
	for i := range t.shards {
		size += len(t.shards[i].text) - t.shards[i].unused
	}
	return size
}

// File adds an id to the packed list under a key, or takes it out.
func (t *Table) File(key Digest, id string, listed bool) {
	if listed {
		t.extend(key, string(Packer{}.Text(id)))
		return
	}
	old := t.Get(key)
	for rest := Unpacker(old); rest != ""; {
		if before := len(old) - len(rest); rest.Text() == id {
			t.put(key, old[:before]+string(rest))
			return
		}
	}
}

// own returns a key's shard, ready to be written to.
func (t *Table) own(key Digest) *shard {
	i := key[0] % shardCount
	s := &t.shards[i]
	if s.spans == nil {
		s.spans, s.buffer = map[Digest]span{}, new(strings.Builder)
	} else if !t.owned[i] {
		s.spans = maps.Clone(s.spans)
	}
	t.owned[i] = true
	return s
}

// extend appends to a key's value. A value that grows again and again is at the end of its shard, and is not copied.
func (t *Table) extend(key Digest, more string) {
	s := t.own(key)
	if at, found := s.spans[key]; found && int(at.end) == s.buffer.Len() {
		s.buffer.WriteString(more)
		s.spans[key], s.text = span{at.start, uint32(s.buffer.Len())}, s.buffer.String()
		return
	}
	t.put(key, t.Get(key)+more)
}

// put removes the key if the value is empty.
func (t *Table) put(key Digest, value string) {
	s := t.own(key)
	t.size -= len(s.spans)
	s.unused += len(t.Get(key))
	if delete(s.spans, key); s.unused > len(s.text)/2 {
		s.compact()
	}
	if value != "" {
		s.add(key, value)
	}
	t.size += len(s.spans)
}

func (s *shard) add(key Digest, value string) {
	start := s.buffer.Len()
	s.buffer.WriteString(value)
	s.spans[key], s.text = span{uint32(start), uint32(s.buffer.Len())}, s.buffer.String()
}

// compact moves the values to a new buffer.
func (s *shard) compact() {
	old := s.text
	s.text, s.buffer, s.unused = "", new(strings.Builder), 0
	for key, at := range s.spans {
		s.add(key, old[at.start:at.end])
	}
}

func (t *Table) values() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range t.shards {
			s := &t.shards[i]
			for _, at := range s.spans {
				if !yield(s.text[at.start:at.end]) {
					return
				}
			}
		}
	}
}
