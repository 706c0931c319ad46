package operation

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"graphquota/internal/graphql/jsonscan"
)

// wide has an interface with 300 implementations. They all agree on id and next, and differ on rank.
var wide = `type Query { node: Node, users(first: Int): [T0], keyed(by: [ID]): Int, weighted(by: [Int] @cost(weight: 1)): Int } interface Node { id: ID, next: Node, rank: Int }` +
	numbered(300, `type T# implements Node { id: ID, next: Node, rank: Int @cost(weight: #) }`)

// hostile makes documents of at most the given number of tokens, each hard in its own way.
var hostile = []struct {
	name string
	text func(tokens int) string
	// refused says that the largest takes too many steps.
	refused bool
}{
	{name: "leaves", text: func(n int) string { return "{" + numbered(n-2, "f# ") + "}" }},
	{name: "costly-leaves", text: func(n int) string {
		return "mutation{" + numbered(n-3, "aFieldOfSomeLength#"+strings.Repeat(" ", MaxBytes/MaxTokens-23)) + "}"
	}},
	{name: "long-names", refused: true, text: func(n int) string {
		return "mutation{" + numbered(n-3, strings.Repeat("f", MaxBytes/MaxTokens-6)+"# ") + "}"
	}},
	{name: "objects", text: func(n int) string { return "{" + numbered(n/4-1, "f#{a}") + "}" }},
	{name: "nested", text: func(n int) string {
		return "{" + numbered(n/1500, "f#"+strings.Repeat("{a", 499)+strings.Repeat("}", 499)) + "}"
	}},
	{name: "doubling", text: func(n int) string {
		return "{...F0}" + numbered(250, "fragment F# on Query{"+strings.Repeat("...F^ ", max(n/500-4, 1))+"}") + last(250, "users(first:$n){id}")
	}},
	{name: "variables", text: func(n int) string {
		return "query(" + numbered(n/15, "$v#:Int ") + "){" + numbered(n/15, "users(first:$v#){id}") + "}"
	}},
	{name: "values", text: func(n int) string { return "{a(b:[" + strings.Repeat("1 ", n-10) + "])}" }},
	{name: "string", refused: true, text: func(n int) string { return `{a(first:"""` + strings.Repeat("\n", n*(MaxBytes/MaxTokens)) + `"""){b}}` }},
	{name: "keys", text: func(n int) string {
		return "{" + numbered(90, "keyed(by:#)") + strings.Repeat("keyed(by:$v1)", max(n/14-90, 1)) + "}"
	}},
	{name: "weights", text: func(n int) string { return "{" + numbered(n/12, "weighted(by:[$v# $n])") + "}" }},
	{name: "interface", text: func(n int) string { return "{" + numbered(n/16, "node{next{id ...on T7{rank}}}") + "}" }},
	{name: "all-types", text: func(n int) string { return "{" + numbered(n/4-1, "node{rank}") + "}" }, refused: true},
	{name: "shared-keys", refused: true, text: func(n int) string {
		return "{node{" + numbered(min(n/20, 300), "...on T#{next{a#:next{id} b#:next{id}}}") + strings.Repeat("id ", n/2) + "}}"
	}},
	{name: "many-strays", refused: true, text: func(n int) string {
		return "{node{" + numbered(min(n/50, 150), "...on T#{next{...F a#:next{id}}}") + "}}" +
			"fragment F on Node{" + strings.Repeat("next{id}", 30) + "}" + unused(n/2)
	}},
	{name: "merged-strays", refused: true, text: func(n int) string {
		return "{node{...on T1{id}" + numbered(n/35, "next(a:#){a#:next{id}}") + "}}" + unused(n/2)
	}},
	{name: "subsets", refused: true, text: subsets},
}

// subsets makes a document in which each path of response keys leads to another set of fragments.
func subsets(tokens int) string {
	const levels = "fragment S# on Node{a:next{...S^ ...U0} b:next{...S^}} fragment U# on Node{a:next{...U^} b:next{...U^}}"
	count := min(tokens/60, 40)
	return "{node{...S0}}" + numbered(count, levels) + fmt.Sprintf("fragment S%d on Node{id} fragment U%[1]d on Node{...on T1{rank}}", count) +
		unused(tokens-60*count-50)
}

// unused pads a document with tokens that are only parsed.
func unused(tokens int) string {
	return "fragment Unused on Node{" + strings.Repeat("id ", max(tokens, 1)) + "}"
}

func hostileAnalyzer(t testing.TB) *Analyzer {
	o := options(t, wide)
	o.ArgumentKeys = []ArgumentKey{{"Query.keyed", []string{"by"}}}
	o.Fields, o.RootFields, o.Manifest = []string{"Node.id"}, true, parseManifest(t)
	return NewAnalyzer(o)
}

// priceAfresh is a cache miss and the first price.
func priceAfresh(t testing.TB, a *Analyzer, text []byte) error {
	t.Helper()
	a.cache.InvalidateAll()
	o, err := a.Metered(nil).Analyze(text, nil)
	if err == nil {
		priceOf(o, jsonscan.Value(`{"n":3,"v1":2}`))
	} else if !errors.Is(err, errSteps) && !errors.Is(err, errStrays) {
		t.Fatal(err)
	}
	return err
}

func TestTheWorstDocumentsTakeUnder20MB(t *testing.T) {
	a := hostileAnalyzer(t)
	for _, c := range hostile {
		text := []byte(c.text(MaxTokens))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := priceAfresh(t, a, text)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20e6 || (err != nil) != c.refused {
			t.Errorf("%s: %d bytes allocated, and the error is %v", c.name, allocated, err)
		}
	}
}

func TestEveryImplementationCanHaveItsFragment(t *testing.T) {
	text := "{" + numbered(10, "n#: node { next { ...All } }") + "} fragment All on Node {" + numbered(300, "... on T# { rank }") + "}"
	checkCosts(t, options(t, wide), []costCase{{text, "", 10 * (2 + 299)}, {doubling(40, "node { rank }"), "", 300 << 40}})
}

// BenchmarkWorstCase prices each hostile document at the token limit, and at a tenth of it.
func BenchmarkWorstCase(b *testing.B) {
	a := hostileAnalyzer(b)
	for _, c := range hostile {
		for _, size := range []int{MaxTokens / 10, MaxTokens} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				b.ReportAllocs()
				for text := []byte(c.text(size)); b.Loop(); {
					_ = priceAfresh(b, a, text)
				}
			})
		}
	}
}

func BenchmarkHit(b *testing.B) {
	a, variables := NewAnalyzer(options(b, shop)), jsonscan.Value(`{"id":"user-1","n":20}`)
	for name, size := range map[string]string{"fixed": "20", "variable": "$n"} {
		text := []byte(`query Feed($id: ID, $n: Int) { user(id: $id) { name email posts(first: ` + size + `) { id title tags owner { id name } } } }`)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				o, _ := a.Metered(nil).Analyze(text, nil)
				priceOf(o, variables)
			}
		})
	}
}

// cpuTime is what the process has used so far. Unlike the clock, it leaves out other processes.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSteps reports the CPU time that one step takes, for the worst input of each kind of work.
func BenchmarkSteps(b *testing.B) {
	a := hostileAnalyzer(b)
	run := func(name string, work func(Metered)) {
		b.Run(name, func(b *testing.B) {
			c := &counter{}
			start := cpuTime(b)
			for b.Loop() {
				work(a.Metered(c))
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(c.steps), "ns/step")
			b.ReportMetric(float64(c.steps)/float64(b.N), "steps/op")
		})
	}
	read := func(name string, text []byte) {
		run("read/"+name, func(m Metered) {
			a.cache.InvalidateAll()
			_, _ = m.AnalyzeQuoted(text, nil)
		})
	}
	for _, c := range hostile {
		read(c.name, jsonscan.AppendString(nil, c.text(MaxTokens)))
	}
	read("tiny", []byte(`"{a{b}}"`))
	read("escapes", []byte(`"{a}#`+strings.Repeat(`\u0001`, 300_000)+`"`))
	read("escaped-strings", jsonscan.AppendString(nil, "{a(b:["+strings.Repeat(`"`+strings.Repeat(`\n`, 100)+`"`, 9000)+"])}"))
	cached := jsonscan.AppendString(nil, "{a}"+strings.Repeat(" ", 500_000))
	run("cached", func(m Metered) { _, _ = m.AnalyzeQuoted(cached, nil) })

	sliced := analyze(b, a, `{ users(first: $n) { id next { rank } } }`)
	many := analyze(b, a, "{"+numbered(1500, "f#: users(first:$n){id}")+"}")
	price := func(name string, o *Operation, variables string) {
		value := jsonscan.Value(variables)
		run("price/"+name, func(m Metered) { _, _ = m.Price(o, value) })
	}
	price("list", sliced, `{"n":`+jsonList("1", 500_000)+`}`)
	price("keys", sliced, `{`+strings.Repeat(`"\n":1,`, 200_000)+`"n":1}`)
	price("float", sliced, `{"n":2.22507385850720113605740979670913197593481954635164564e-308}`)
	price("fields", many, `{"n":1}`)
	keyed, weighted := analyze(b, a, `{ keyed(by: $n) }`), analyze(b, a, `{ weighted(by: $n) }`)
	price("weights", weighted, `{"n":`+jsonList("1", 500_000)+`}`)
	price("equal-values", keyed, `{"n":`+jsonList("1", 50_000)+`}`)
	price("distinct-values", keyed, `{"n":[`+numbered(100_000, `"v#",`)+`1]}`)
	price("long-value", keyed, `{"n":"`+strings.Repeat("é", 500_000)+`"}`)
	price("object-value", keyed, `{"n":{`+numbered(10_000, `"v#":1,`)+`"z":1}}`)
	measure := func(name string, o *Operation, data string) {
		value := jsonscan.Value(data)
		run("measure/"+name, func(m Metered) { _, _ = m.Measure(o, nil, value, true) })
	}
	measure("objects", sliced, `{"users":`+jsonList(`{}`, 200_000)+`}`)
	measure("types", sliced, `{"users":`+jsonList(`{"next":{"rank":1}}`, 1000)+`}`)
	measure("keys", many, `{`+numbered(1500, `"f#":[{}],`)+`"z":1}`)
}
