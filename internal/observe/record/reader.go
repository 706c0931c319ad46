package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

// batchSize is how many records are decoded at a time while the last ones are visited. A batch ends
// early at batchBytes of text.
const (
	batchSize  = 512
	batchBytes = 1 << 20
)

// Input names the files of a recording.
type Input struct {
	// Paths may be in any order. One that ends in .gz is unzipped, and "-" is Stdin.
	Paths []string
	Stdin io.Reader
	// Progress, if set, is given every byte that is read, before unzipping.
	Progress io.Writer
}

// Read merges the files by time and calls visit with each record, in memory that does not depend on
// their length. Visit may keep what a record points to, but not the record.
func Read(ctx context.Context, in Input, visit func(*Record)) (*Summary, error) {
	summary := &Summary{numbers: map[string]*int64{}}
	var queue sources
	for _, path := range in.Paths {
		name, data := "standard input", in.Stdin
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			name, data = path, file
		}
		if in.Progress != nil {
			data = io.TeeReader(data, in.Progress)
		}
		s, err := newSource(name, data, summary)
		if err == nil {
			err = queue.advance(s)
		}
		if err != nil {
			return nil, err
		}
	}

	full, free := make(chan []Record, 1), make(chan []Record, 3)
	for range cap(free) {
		free <- nil
	}
	var decoding errgroup.Group
	decoding.Go(func() error {
		defer close(full)
		for len(queue) > 0 && ctx.Err() == nil {
			batch, err := queue.fill(<-free, summary)
			if err != nil {
				return err
			}
			full <- batch
		}
		return ctx.Err()
	})
	for batch := range full {
		for i := range batch {
			visit(&batch[i])
		}
		free <- batch[:0]
	}
	if err := decoding.Wait(); err != nil {
		return nil, err
	}
	if summary.Records == 0 {
		return nil, errors.New("the recording has no records; make one with `coprocessor serve --record FILE`")
	}
	return summary, nil
}

// sources holds the files that have records left. The one whose record comes next is the last.
type sources []*source

// advance reads a file's next record and, if there is one, puts the file in its place.
func (q *sources) advance(s *source) error {
	found, err := s.advance()
	if found {
		place, _ := slices.BinarySearchFunc(*q, s, func(a, b *source) int {
			return cmp.Or(b.latest.Compare(a.latest), cmp.Compare(b.record.Replica, a.record.Replica), cmp.Compare(b.record.Number, a.record.Number))
		})
		*q = slices.Insert(*q, place, s)
	}
	return err
}

// fill appends the next records to a batch, until that is full or the files end.
func (q *sources) fill(batch []Record, summary *Summary) ([]Record, error) {
	for size := 0; len(*q) > 0 && len(batch) < batchSize && size < batchBytes; {
		s := (*q)[len(*q)-1]
		*q = (*q)[:len(*q)-1]
		if err := summary.count(&s.record); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", s.name, s.line, err)
		}
		batch, size = append(batch, s.record), size+len(s.lines.Bytes())
		if err := q.advance(s); err != nil {
			return nil, err
		}
	}
	return batch, nil
}
