package release

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

var capture = flag.Bool("capture", false, "write testdata/pinned from this checkout, which must be a release")

const (
	inputs = "testdata/inputs"
	pinned = "testdata/pinned"
)

// object is a JSON object. The tests know no Go type of the product, so they handle JSON as it comes.
type object = map[string]any

// pin requires that got holds everything that the release gave. With -capture it writes the file.
func pin(t *testing.T, name string, got any) {
	t.Helper()
	if *capture {
		text, err := json.MarshalIndent(got, "", " ")
		testbed.Must(t, err)
		writePinned(t, name+".json", string(text)+"\n")
	}
	requirePinned(t, name, got)
}

func requirePinned(t *testing.T, name string, got any) {
	t.Helper()
	if lost := differences("", parse(t, readFile(t, pinned, name+".json")), parse(t, encode(got))); len(lost) > 0 {
		t.Errorf("this differs from the release, in %s/%s.json:\n%s", pinned, name, strings.Join(lost[:min(len(lost), 15)], "\n"))
	}
}

// differences lists what got has removed from want, or changed. An object may gain members, and a list
// may gain items.
func differences(path string, want, got any) (lost []string) {
	switch want := want.(type) {
	case object:
		if got, ok := got.(object); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if member, found := got[key]; found {
					lost = append(lost, differences(path+"/"+key, want[key], member)...)
				} else {
					lost = append(lost, fmt.Sprintf("%s/%s is gone; it was %.200s", path, key, encode(want[key])))
				}
			}
			return lost
		}
	case []any:
		if got, ok := got.([]any); ok {
			return listDifferences(path, want, got)
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %.200s; it was %.200s", path, encode(got), encode(want))}
}

func listDifferences(path string, want, got []any) (lost []string) {
	if len(want) == len(got) {
		for i := range want {
			lost = append(lost, differences(fmt.Sprint(path, "/", i), want[i], got[i])...)
		}
		return lost
	}
	for i, item := range want {
		at := slices.IndexFunc(got, func(other any) bool { return differences("", item, other) == nil })
		if at < 0 {
			lost = append(lost, fmt.Sprintf("%s/%d is gone or changed; it was %.200s", path, i, encode(item)))
		}
		got = got[at+1:]
	}
	return lost
}

// mask replaces the values of these members, at any depth, with the name of their type. It is for what
// is not promised: wording, times and random ids. It changes value in place.
func mask(value any, keys ...string) any {
	switch value := value.(type) {
	case object:
		for key, member := range value {
			if slices.Contains(keys, key) {
				value[key] = typeName(member)
			} else {
				mask(member, keys...)
			}
		}
	case []any:
		for _, item := range value {
			mask(item, keys...)
		}
	}
	return value
}

// shape reduces a JSON value to the path and the type of each of its members.
func shape(value any) object {
	paths := object{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case object:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		case nil:
		default:
			paths[path] = typeName(value)
		}
	}
	walk("", value)
	return paths
}

func typeName(value any) string {
	switch value.(type) {
	case string:
		return "(text)"
	case json.Number:
		return "(number)"
	case bool:
		return "(boolean)"
	case []any:
		return "(list)"
	case object:
		return "(object)"
	default:
		return "(null)"
	}
}

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return value
}

// encode is for values that were read from JSON or YAML, which always encode.
func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// member follows keys through objects. It returns the zero value if one is missing.
func member[Value any](value any, keys ...string) Value {
	for _, key := range keys {
		parent, _ := value.(object)
		value = parent[key]
	}
	found, _ := value.(Value)
	return found
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	testbed.Must(t, err)
	return string(text)
}

func writePinned(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(pinned, name)
	testbed.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	testbed.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// kept returns the path of a file that the release made. With -capture, produce makes it first.
func kept(t *testing.T, name string, produce func() string) string {
	t.Helper()
	if *capture {
		writePinned(t, name, produce())
	}
	path, err := filepath.Abs(filepath.Join(pinned, name))
	testbed.Must(t, err)
	return path
}

func TestOnlyAdditionsAreAllowed(t *testing.T) {
	want := parse(t, `{"a":1,"list":[{"b":true},"c"],"none":null}`)
	for got, allowed := range map[string]bool{
		`{"a":1,"list":[{"b":true},"c"],"none":null}`:                 true,
		`{"a":1,"z":2,"list":[0,{"b":true,"y":1},0,"c"],"none":null}`: true,
		`{"list":[{"b":true},"c"],"none":null}`:                       false,
		`{"a":"1","list":[{"b":true},"c"],"none":null}`:               false,
		`{"a":{},"list":[{"b":true},"c"],"none":null}`:                false,
		`{"a":1,"list":[{"b":false},"c"],"none":null}`:                false,
		`{"a":1,"list":["c",0,{"b":true}],"none":null}`:               false,
		`{"a":1,"list":["c"],"none":null}`:                            false,
		`{"a":1,"list":null,"none":null}`:                             false,
		`{"a":1,"list":[{"b":true},"c"]}`:                             false,
	} {
		if lost := differences("", want, parse(t, got)); (lost == nil) != allowed {
			t.Errorf("%s: got the differences %q, want allowed: %v", got, lost, allowed)
		}
	}
}
