package operation

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// linear returns the schema of Linear's public API, and each operation of its SDK with its fragments.
func linear(t testing.TB) (sdl string, documents []string) {
	t.Helper()
	directory := os.Getenv("CORPUS_DIR")
	if directory == "" && os.Getenv("CI") == "" {
		t.Skip("set CORPUS_DIR to a folder with linear/schema.graphql and linear/operations.graphql")
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(directory, "linear", name))
		if err != nil {
			t.Fatalf("CORPUS_DIR=%s: %v", directory, err)
		}
		return string(data)
	}
	definitions := regexp.MustCompile(`(?ms)^(\w+) (\w+).*?^}`).FindAllStringSubmatch(read("operations.graphql"), -1)
	fragments := map[string]string{}
	for _, definition := range definitions {
		if definition[1] == "fragment" {
			fragments[definition[2]] = definition[0]
		}
	}
	for _, definition := range definitions {
		if definition[1] != "fragment" {
			documents = append(documents, withFragments(definition[0], fragments, map[string]bool{}))
		}
	}
	return read("schema.graphql"), documents
}

func withFragments(text string, fragments map[string]string, seen map[string]bool) string {
	for _, after := range strings.Split(text, "...")[1:] {
		if name, _, _ := strings.Cut(after, "\n"); fragments[name] != "" && !seen[name] {
			seen[name] = true
			text += "\n" + withFragments(fragments[name], fragments, seen)
		}
	}
	return text
}

func TestLinearsOperations(t *testing.T) {
	sdl, documents := linear(t)
	if len(documents) != 663 {
		t.Fatalf("found %d operations, want 663", len(documents))
	}
	a, paged := NewAnalyzer(options(t, sdl)), 0
	for _, text := range documents {
		o := analyze(t, a, text)
		small, large := priceOf(o, []byte(`{"first":1}`)).Cost, priceOf(o, []byte(`{"first":250}`)).Cost
		sliced := strings.Contains(text, "first: $first")
		if small < 1 || sliced && large < small+249 || !sliced && large != small {
			t.Errorf("%s costs %d for one item and %d for 250", o.Name, small, large)
		}
		if sliced {
			paged++
		}
	}
	t.Logf("%d operations priced, %d of them by page size", len(documents), paged)
}
