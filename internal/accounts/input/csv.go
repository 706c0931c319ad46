package input

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

const (
	separators = ",;\t|"
	maxColumns = 1000
)

var (
	// preamble is what may stand above the header: empty lines, comments, and Excel's "sep=;".
	preamble = regexp.MustCompile(`^(?:(?:#.*|sep=.|[,;|\t "]*)\r?\n)*`)
	number   = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// listItem is the middle of a column's name such as keys.0.name.
	listItem = regexp.MustCompile(`^[0-9]+\.`)
	// nulls are the ways in which YAML and databases write that there is no value.
	nulls = []string{"", "null", "Null", "NULL", "~", `\N`}
)

// column is the path of a column's field, which is empty if the header names none.
type column []string

// sheet reads the rows of a CSV file.
type sheet struct {
	reader *csv.Reader
	// lines has the text that the reader was given. skipped counts the lines above it.
	lines   [][]byte
	skipped int
	header  []string
	columns []column
}

// eachRow gives visit each row as a mapping. An empty cell is a field that is left out.
func (f *Form[T]) eachRow(file File, visit func(row *yamltree.Node)) error {
	s, err := openSheet(file)
	if err != nil {
		return err
	}
	for {
		cells, line, err := s.next()
		switch {
		case errors.Is(err, io.EOF) && s.header == nil:
			return invalidAt(1, "body", "is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case s.header == nil:
			if s.columns, err = f.readHeader(cells, line); err != nil {
				return err
			}
			s.header = cells
		case !slices.Equal(cells, s.header): // Files that were joined have their header again.
			row, err := s.rowOf(cells, line, f.isNested)
			if err != nil {
				return err
			}
			visit(row)
		}
	}
}

func openSheet(file File) (*sheet, error) {
	data, err := file.text()
	if err != nil {
		return nil, err
	}
	if faults := yamltree.CheckEncoding(data); faults != nil {
		_, err := document(nil, faults)
		return nil, err
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	above := preamble.Find(data)
	data = data[len(above):]
	s := &sheet{reader: csv.NewReader(bytes.NewReader(data)), lines: bytes.Split(data, []byte("\n")), skipped: bytes.Count(above, []byte("\n"))}
	if at := bytes.IndexAny(s.lines[0], separators); at >= 0 {
		s.reader.Comma = rune(s.lines[0][at])
	}
	s.reader.FieldsPerRecord, s.reader.TrimLeadingSpace = -1, s.reader.Comma != '\t'
	return s, nil
}

// next returns the next row that is not empty, without the spaces around its cells.
func (s *sheet) next() (cells []string, line int, err error) {
	for !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		cells, err = s.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, invalidAt(s.skipped+syntax.StartLine, "body", `not valid CSV: %v; put the cell in quotes, and write "" for each quote in it`, syntax.Err)
		} else if err != nil {
			return nil, 0, err
		}
		for i := range cells {
			if !s.quoted(i) {
				cells[i] = strings.Trim(cells[i], " \t")
			}
		}
	}
	line, _ = s.reader.FieldPos(0)
	return cells, s.skipped + line, nil
}

// quoted reports whether a cell of the latest row was in quotes.
func (s *sheet) quoted(cell int) bool {
	line, at := s.reader.FieldPos(cell)
	text := s.lines[line-1]
	return at <= len(text) && text[at-1] == '"'
}

func (f *Form[T]) readHeader(cells []string, line int) ([]column, error) {
	if len(cells) > maxColumns {
		return nil, invalidAt(line, "header", "has more than %d columns", maxColumns)
	}
	var problems InvalidError
	columns := make([]column, len(cells))
	for i, cell := range cells {
		fault := func(message string) {
			problems.append(Problem{Field: fmt.Sprintf("column %.64q", cell), Message: message, Line: line})
		}
		name, member, dotted := strings.Cut(strings.TrimSpace(cell), ".")
		name = strings.ToLower(name)
		path := column{name}
		if index := listItem.FindString(member); index != "" {
			path = append(path, strings.TrimSuffix(index, "."), member[len(index):])
		} else if dotted {
			path = append(path, member)
		}
		overlaps := func(other column) bool {
			shared := min(len(path), len(other))
			return shared > 0 && slices.Equal(path[:shared], other[:shared])
		}
		switch _, known := f.Fields[name]; {
		case cell == "":
		case !known:
			fault(f.unknownField(name) + " (the first row must name the fields)")
		case dotted && (member == "" || !f.isNested(name)):
			fault("names no member of " + name + "; remove the dot and what follows it")
		case slices.ContainsFunc(columns, overlaps):
			fault("is in the header twice; keep one of the two")
		default:
			columns[i] = path
		}
	}
	return columns, problems.OrNil()
}

func (s *sheet) rowOf(cells []string, line int, nested func(name string) bool) (*yamltree.Node, error) {
	rowName := fmt.Sprint("row ", line)
	// A cell that is missing or extra moves those after it into the wrong columns.
	if last := len(s.columns); len(cells) < last && slices.ContainsFunc(s.columns[len(cells):], func(c column) bool { return c != nil }) {
		return nil, invalidAt(line, rowName, "has %d cells, and the header has %d; give each column a cell, even an empty one", len(cells), last)
	}
	row := &yamltree.Node{Kind: yamltree.Map, Line: line}
	for i, cell := range cells {
		quoted := s.quoted(i)
		if cell == "" || !quoted && slices.Contains(nulls, cell) {
			continue
		}
		if i >= len(s.columns) || s.columns[i] == nil {
			return nil, invalidAt(line, rowName, "has a value in column %d, which the header does not name; if a value holds a %q, put it in quotes", i+1, s.reader.Comma)
		}
		value, err := scalarOf(cell), error(nil)
		if nested(s.columns[i][0]) {
			if value, err = ParseValue(cell); err != nil {
				return nil, invalidAt(line, rowName+", "+s.header[i], "%v", err)
			}
		}
		// Some programs quote every cell, so quotes make text only of what could not be a whole number.
		value.Number = value.Number && (!quoted || !strings.ContainsAny(cell, ".+"))
		moveTo(value, line)
		set(row, s.columns[i], value)
	}
	return row, nil
}

func scalarOf(text string) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.Scalar, Text: text, Number: number.MatchString(text), Bool: strings.EqualFold(text, "true") || strings.EqualFold(text, "false")}
}

// ParseValue reads a value that stands alone, as in a cell. A list or a mapping is written as in JSON or YAML.
func ParseValue(text string) (*yamltree.Node, error) {
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return scalarOf(text), nil
	}
	value, faults := yamltree.ParseUpTo([]byte(text), maxColumns)
	if faults != nil {
		return nil, errors.New(faults[0].Message + "; " + faults[0].Remedy)
	}
	return value, nil
}

func set(object *yamltree.Node, path column, value *yamltree.Node) {
	member := value
	if len(path) > 1 {
		member = cmp.Or(object.Get(path[0]), &yamltree.Node{Kind: yamltree.Map, Line: value.Line})
		set(member, path[1:], value)
	}
	if object.Get(path[0]) == nil {
		key := &yamltree.Node{Kind: yamltree.Scalar, Line: value.Line, Text: path[0]}
		object.Entries = append(object.Entries, yamltree.Entry{Key: key, Value: member})
	}
}

// moveTo gives a value that was parsed from a cell, and its keys, the line of its row.
func moveTo(value *yamltree.Node, line int) {
	value.Line = line
	for _, entry := range value.Entries {
		entry.Key.Line = line
	}
}
