package operation

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

func TestAHitAllocatesNothing(t *testing.T) {
	o := options(t, shop)
	o.Fields = []string{"User.email"}
	a, text, name := NewAnalyzer(o), []byte(`query Q($id: ID) { user(id: $id) { email } }`), []byte("Q")
	variables := jsonscan.Value(`{"id":1}`)
	allocations := testing.AllocsPerRun(1000, func() {
		if o, err := a.Metered(nil).Analyze(text, name); err != nil || priceOf(o, variables).Cost != 3 {
			t.Fatal("wrong price", err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations, want none", allocations)
	}
}

func TestTheCallersBuffersAreNotKept(t *testing.T) {
	a, text, name := NewAnalyzer(Options{}), []byte(`query A { a { b } }`), []byte("A")
	first, _ := a.Metered(nil).Analyze(text, name)
	copy(text, `query B { a b c d }`)
	copy(name, "B")
	second, _ := a.Metered(nil).Analyze(text, name)
	if first.Name != "A" || second.Name != "B" {
		t.Errorf("got %s and %s, want A and B", first.Name, second.Name)
	}
}

func TestAnEqualHashIsNoHit(t *testing.T) {
	const dear = `{ users(first: 500) { id } }`
	a := NewAnalyzer(options(t, ""))
	a.cache.Put(a.keyOf([]byte(dear), nil, Apollo), &analysis{text: `{ a }`, operation: analyze(t, a, `{ a }`)}, 1)
	if got := priceOf(analyze(t, a, dear), nil).Cost; got != 500 {
		t.Errorf("cost %d, want 500", got)
	}
}

func TestErrorsAreCachedAndShort(t *testing.T) {
	a, text := NewAnalyzer(Options{}), []byte(`{ "`+strings.Repeat("x", 100_000)+`" } "`+strings.Repeat("y", 100_000)+`"`)
	_, first := a.Metered(nil).Analyze(text, nil)
	if _, second := a.Metered(nil).Analyze(text, nil); first == nil || !errors.Is(second, first) || len(first.Error()) > 300 {
		t.Errorf("got %.400v, then %.400v", first, second)
	}
}

func TestTheCacheIsBoundedUnderConcurrentUse(t *testing.T) {
	a, padding := NewAnalyzer(options(t, "")), strings.Repeat(" ", 16<<10)
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 140 {
				text := fmt.Sprintf(`query($n: Int) { w%d: a(first: %d) { b(first: $n) { c } } }%s`, worker, i+1, padding)
				o, err := a.Metered(nil).Analyze([]byte(text), nil)
				if want := int64(i+1) * int64(2+worker); err != nil || priceOf(o, fmt.Appendf(nil, `{"n":%d}`, 1+worker)).Cost != want {
					t.Errorf("%.60s does not cost %d (error: %v)", text, want, err)
				}
			}
		})
	}
	group.Wait()
	a.cache.CleanUp()
	if size := a.cache.WeightedSize(); size > cacheBytes || size < cacheBytes/2 {
		t.Errorf("the cache holds %d bytes, want nearly %d", size, cacheBytes)
	}
}

func TestAQuotedTextIsNotTakenForAPlainOne(t *testing.T) {
	a, quoted := NewAnalyzer(Options{}), []byte(`"{\n a \u007b b } }"`)
	for range 2 {
		if o, err := a.Metered(nil).AnalyzeQuoted(quoted, nil); err != nil || o.Shape.Depth != 2 {
			t.Fatalf("got %+v, %v", o, err)
		}
		if _, err := a.Metered(nil).Analyze(quoted, nil); err == nil {
			t.Fatal("a string was read as a document")
		}
	}
}
