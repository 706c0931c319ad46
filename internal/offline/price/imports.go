package price

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
)

// importComment matches both #import "./a.graphql" and # import A from "./a.graphql".
var importComment = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*#[ \t]*import\s[^"'\n]*["']([^"'\n]+)["']`)

// follow reads the files that a file imports, directly or not. One that cannot be read is a fault only
// if a fragment is then missing, because a bundler may resolve the path by rules of its own.
func (s *sources) follow(file string, data []byte) error {
	name := filepath.Clean(file)
	for _, match := range importComment.FindAllSubmatch(data, -1) {
		path := filepath.Join(filepath.Dir(name), string(match[1]))
		s.imports[name] = append(s.imports[name], path)
		if s.seen[path] {
			continue
		}
		data, err := s.read(path)
		if err != nil {
			s.unread[name] = fmt.Errorf("%s imports %q: %w", file, match[1], err)
			continue
		}
		s.seen[path] = true
		if _, err := s.add(path, data); err != nil {
			return err
		}
	}
	return nil
}

// reach lists a file and those that it imports, the nearest first.
func (s *sources) reach(file string) []string {
	files := []string{filepath.Clean(file)}
	for i := 0; i < len(files); i++ {
		for _, imported := range s.imports[files[i]] {
			if !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	return files
}
