package price

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"graphquota/internal/graphql/operation"
)

// document is one operation with the fragments that it needs, as a client would send it.
type document struct {
	// place is FILE:LINE, or FILE#ID in a manifest.
	place, name string
	text        []byte
	// problem says why there is no text.
	problem error
}

// definition is an operation or a fragment of a GraphQL file.
type definition struct {
	operation.Definition
	file string
}

func (d definition) place() string { return fmt.Sprintf("%s:%d", d.file, d.Line) }

// sources holds what has been read of a client's GraphQL files. Its maps of files have cleaned paths for keys.
type sources struct {
	read      func(path string) ([]byte, error)
	client    operation.Client
	fragments map[string][]definition
	seen      map[string]bool
	imports   map[string][]string
	// unread says why an import of a file could not be read.
	unread map[string]error
}

// documentsOf lists the operations of all the files.
func documentsOf(request *Request, schema *operation.Schema) (documents []document, err error) {
	s := sources{
		read: request.Read, client: operation.Client{Schema: schema, Extensions: map[string]bool{}},
		fragments: map[string][]definition{}, seen: map[string]bool{}, imports: map[string][]string{}, unread: map[string]error{},
	}
	for _, path := range request.Paths {
		s.seen[filepath.Clean(path)] = true
	}
	var operations []definition
	for _, path := range request.Paths {
		data, err := s.read(path)
		if err != nil {
			return nil, err
		}
		var listed []document
		var own []definition
		if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".json") {
			listed, err = manifestDocuments(path, data)
		} else {
			own, err = s.add(path, data)
		}
		if err != nil {
			return nil, err
		}
		documents, operations = append(documents, listed...), append(operations, own...)
	}
	for _, o := range operations {
		text, err := s.assemble(o)
		documents = append(documents, document{o.place(), o.Name, text, err})
	}
	return documents, nil
}

// add keeps the fragments and type extensions of a file and of its imports, and returns its own operations.
func (s *sources) add(file string, data []byte) (operations []definition, err error) {
	definitions, fields, err := operation.Definitions(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w; give GraphQL files, or manifests named *.json", file, err)
	}
	for _, field := range fields {
		s.client.Extensions[field] = true
	}
	for _, d := range definitions {
		if d.Fragment {
			s.fragments[d.Name] = append(s.fragments[d.Name], definition{d, file})
		} else {
			operations = append(operations, definition{d, file})
		}
	}
	return operations, s.follow(file, data)
}

func manifestDocuments(file string, data []byte) (documents []document, err error) {
	manifest, err := operation.ParseManifest(file, data)
	if err != nil {
		return nil, err
	}
	for _, entry := range manifest.Entries() {
		definitions, _, err := operation.Definitions(entry.Body)
		if err != nil {
			return nil, fmt.Errorf("%s: the id %q: %w", file, entry.ID, err)
		}
		for _, d := range definitions {
			if !d.Fragment {
				documents = append(documents, document{place: file + "#" + entry.ID, name: d.Name, text: entry.Body})
			}
		}
	}
	return documents, nil
}

// assemble adds to an operation the fragments that it spreads, directly or not, and returns what the client sends for it.
func (s *sources) assemble(o definition) ([]byte, error) {
	parts, added := []definition{o}, map[string]bool{}
	var text []byte
	// A text that is over the limit is refused when it is parsed.
	for i := 0; i < len(parts) && len(text) <= operation.MaxBytes; i++ {
		text = append(append(text, parts[i].Text...), '\n')
		for _, name := range parts[i].Spreads {
			if added[name] {
				continue
			}
			fragment, err := s.find(name, parts[i].file)
			if err != nil {
				return nil, err
			}
			parts, added[name] = append(parts, fragment), true
		}
	}
	return s.client.Sent(text)
}

// find prefers a fragment in the file that spreads it, and then in that file's imports. Otherwise, copies
// of one fragment must have the same words.
func (s *sources) find(name, file string) (definition, error) {
	found, unread := s.fragments[name], error(nil)
	for _, near := range s.reach(file) {
		if own := slices.DeleteFunc(slices.Clone(found), func(d definition) bool { return filepath.Clean(d.file) != near }); len(own) > 0 {
			found = own
			break
		}
		unread = cmp.Or(unread, s.unread[near])
	}
	if len(found) == 0 && unread != nil {
		return definition{}, fmt.Errorf("the fragment %q is not defined, and %w; also give the file that has it", name, unread)
	}
	if len(found) == 0 {
		return definition{}, fmt.Errorf("the fragment %q is not defined; also give the file that has it", name)
	}
	for _, other := range found[1:] {
		if !slices.EqualFunc(bytes.Fields(other.Text), bytes.Fields(found[0].Text), bytes.Equal) {
			return definition{}, fmt.Errorf("the fragment %q differs between %s and %s", name, found[0].place(), other.place())
		}
	}
	return found[0], nil
}
