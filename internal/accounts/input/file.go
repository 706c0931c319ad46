package input

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"graphquota/internal/policy/yamltree"
)

// Format is the syntax of a file. The zero value means JSON.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	CSV  Format = "csv"
)

// FormatOf goes by the ending of a file's name.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml":
		return YAML
	case ".csv", ".tsv":
		return CSV
	default:
		return JSON
	}
}

// File is a list of items, or an object that has the list under its name.
type File struct {
	Data   []byte
	Format Format
}

// valuesPerItem is what a YAML file may hold for each item of the longest list.
const valuesPerItem = 32

func (f *Form[T]) each(file File, visit func(entry *yamltree.Node)) error {
	if file.Format == CSV {
		return f.eachRow(file, visit)
	}
	root, err := file.parse(visit, valuesPerItem*f.Most)
	return eachItem(root, err, f.List, visit)
}

// eachItem visits the items that parsing has left in the tree.
func eachItem(root *yamltree.Node, err error, name string, visit func(entry *yamltree.Node)) error {
	if err != nil {
		return err
	}
	for _, entry := range root.Entries {
		if entry.Key.Text != name {
			return invalidAt(entry.Key.Line, fmt.Sprintf("%.64s", entry.Key.Text), `is not a known field; give a list of %s, or {%[1]q: [...]}`, name)
		}
	}
	list := cmp.Or(root.Get(name), root)
	if list.Kind != yamltree.List {
		return invalidAt(list.Line, name, "must be a list; write [] for no %s", name)
	}
	for _, entry := range list.Items {
		visit(entry)
	}
	return nil
}

// decoded follows a byte order mark.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func (file File) text() ([]byte, error) {
	data, err := io.ReadAll(decoded(bytes.NewReader(file.Data)))
	if err != nil {
		return nil, Invalid("body", "%v", err)
	}
	return data, nil
}

// parse gives the entries of a JSON list to visit, unless that is nil. It leaves those of a YAML list in the tree.
func (file File) parse(visit func(entry *yamltree.Node), maxValues int) (*yamltree.Node, error) {
	if file.Format != YAML {
		return readJSON(bytes.NewReader(file.Data), visit)
	}
	data, err := file.text()
	if err != nil {
		return nil, err
	}
	return document(yamltree.ParseUpTo(data, maxValues))
}

func readJSON(r io.Reader, visit func(entry *yamltree.Node)) (*yamltree.Node, error) {
	root, faults, err := yamltree.ReadJSON(decoded(r), visit)
	if err != nil {
		return nil, fmt.Errorf("the body cannot be read: %w", err)
	}
	return document(root, faults)
}

func document(root *yamltree.Node, faults []yamltree.Fault) (*yamltree.Node, error) {
	if faults == nil && root.Kind == yamltree.Null {
		return nil, invalidAt(root.Line, "body", "is empty")
	}
	var problems InvalidError
	for _, fault := range faults {
		problems.append(Problem{Field: "body", Message: fault.Message + "; " + fault.Remedy, Line: fault.Line})
	}
	return root, problems.OrNil()
}

// Locate gives each problem with one of a file's items its line in the file. For a CSV file it also
// spells "grants[3]" as "row 5".
func (f *Form[T]) Locate(file File, problems []Problem) {
	for i := range problems {
		if strings.HasPrefix(problems[i].Field, f.List+"[") {
			problems[i].Line = 0
		}
	}
	var lines []int
	_ = f.each(file, func(entry *yamltree.Node) { // A fault in the syntax has its line already.
		locateIn(entry, ItemField(f.List, len(lines)), problems)
		lines = append(lines, entry.Line)
	})
	if file.Format != CSV {
		return
	}
	item := regexp.MustCompile(regexp.QuoteMeta(f.List) + `\[\d+\]\.?`)
	asRow := func(text string) string {
		number, rest, _ := strings.Cut(text[len(f.List)+1:], "]")
		if position, _ := strconv.Atoi(number); position < len(lines) {
			return "row " + strconv.Itoa(lines[position]) + strings.Replace(rest, ".", ", ", 1)
		}
		return text
	}
	for i, p := range problems {
		problems[i].Field, problems[i].Message = item.ReplaceAllStringFunc(p.Field, asRow), item.ReplaceAllStringFunc(p.Message, asRow)
	}
}

// locateIn gives their lines to the problems with one item.
func locateIn(item *yamltree.Node, path string, problems []Problem) {
	for i := range problems {
		if field, own := strings.CutPrefix(problems[i].Field, path); own {
			problems[i].locate(item, strings.TrimPrefix(field, "."))
		}
	}
}

// locate takes the line of a field of an item, or that of the item if it lacks the field.
func (p *Problem) locate(item *yamltree.Node, field string) {
	name, member, _ := strings.Cut(field, ".")
	p.Line = cmp.Or(item.Entry(name, member).Key, item.Entry(name).Key, item).Line
}

func (f *Form[T]) isNested(name string) bool { return slices.Contains(f.Nested, name) }
