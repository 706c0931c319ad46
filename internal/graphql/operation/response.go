package operation

import (
	"iter"

	"graphquota/internal/graphql/jsonscan"
)

// maxResponseNodes bounds the memory that measuring takes.
const maxResponseNodes = 250_000

// response is an index of a response's data: each value is followed by those inside it. Members whose
// key has no cost are left out, and a list's scalars are only counted.
type response []responseNode

type responseNode struct {
	kind jsonscan.Kind
	// key is the member's number in program.keys.
	key int32
	// end is the first node that is not inside this one.
	end int32
	// members counts the nodes directly inside an object. The others count the items of a list.
	members, objects, scalars, nulls int32
}

// readResponse reads the data in one pass, and reports false unless it is an object of a usable size. Of a
// larger object it returns the beginning.
func readResponse(b *budget, data jsonscan.Value, keys map[string]int32) (response, bool) {
	if data.Kind() != jsonscan.Object || !b.scan(data) {
		return nil, false
	}
	r := responseReader{budget: b, scanner: jsonscan.Scan(data), keys: keys}
	r.read(unset)
	return r.nodes, b.err == nil && r.scanner.End() == nil
}

type responseReader struct {
	*budget
	scanner jsonscan.Scanner
	keys    map[string]int32
	nodes   response
}

func (r *responseReader) read(key int32) {
	at := len(r.nodes)
	if at+1 == maxResponseNodes {
		r.fail(ErrTooLarge)
	}
	if !r.spend(2) {
		return
	}
	r.nodes = append(r.nodes, responseNode{kind: r.scanner.Kind(), key: key})
	switch r.nodes[at].kind {
	case jsonscan.Object:
		for name := range r.scanner.Members() {
			if key, ok := r.keys[string(name)]; ok {
				r.nodes[at].members++
				r.read(key)
			}
			if r.err != nil {
				break
			}
		}
	case jsonscan.Array:
		for range r.scanner.Elements() {
			switch r.scanner.Kind() {
			case jsonscan.Object:
				r.nodes[at].objects++
				r.read(unset)
			case jsonscan.Array:
				r.read(unset)
			case jsonscan.Null:
				r.nodes[at].nulls++
			default:
				r.nodes[at].scalars++
			}
			if r.err != nil {
				break
			}
		}
	}
	r.nodes[at].end = int32(len(r.nodes))
}

func (r response) children(parent int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for node := parent + 1; node < r[parent].end && yield(node); {
			node = r[node].end
		}
	}
}
