package admin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"graphquota/internal/policy/yamltree"
)

const (
	maxOperatorsFile = 1 << 20
	maxOperatorName  = 100
	// maxFaults bounds the faults that one error lists.
	maxFaults = 20
	// pollOperatorsEvery leaves room for two polls that agree within the two seconds in which a removal applies.
	pollOperatorsEvery = 400 * time.Millisecond
)

// Operators is the file of --operators. It is safe for concurrent use.
type Operators struct {
	path string
	// flags has the operators that the tokens of the command line stand for.
	flags   []Identity
	current atomic.Pointer[[]Identity]
	// content is what the file held when it was opened.
	content string
}

// OpenOperators reads the file. Its names and tokens must differ from those of tokens.
func OpenOperators(path string, tokens Tokens) (*Operators, error) {
	o := &Operators{path: path, flags: tokens.identities()}
	var err error
	if o.content, err = o.read(); err != nil {
		return nil, err
	}
	return o, o.load(o.content)
}

// Follow keeps the operators current until ctx ends. It reports each new state of the file, and the last
// good one stays in force while that is an error.
func (o *Operators) Follow(ctx context.Context, report func(count int, err error)) {
	type state struct{ content, problem string }
	seen, tried := state{content: o.content}, state{content: o.content}
	for polls := time.Tick(pollOperatorsEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-polls:
		}
		content, err := o.read()
		now := state{content: content}
		if err != nil {
			now.problem = err.Error()
		}
		// Waiting for two polls to agree passes over a file that is being written.
		if now == seen && now != tried {
			if tried = now; err == nil {
				err = o.load(content)
			}
			report(len(*o.current.Load()), err)
		}
		seen = now
	}
}

func (o *Operators) read() (string, error) {
	file, err := os.Open(o.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxOperatorsFile+1))
	if len(data) > maxOperatorsFile {
		return "", fmt.Errorf("%s is larger than %d bytes", o.path, maxOperatorsFile)
	}
	return string(data), err
}

func (o *Operators) load(content string) error {
	root, syntax := yamltree.Parse([]byte(content))
	r := operatorReader{path: o.path, known: slices.Clone(o.flags)}
	for _, fault := range syntax {
		r.fault(fault.Line, "%s; %s", fault.Message, fault.Remedy)
	}
	if root != nil && root.Kind != yamltree.List && root.Kind != yamltree.Null {
		r.fault(root.Line, "the file must be a list, in which each operator starts with a dash; `coprocessor token --operator NAME` prints one")
	} else if root != nil {
		for _, item := range root.Items {
			r.add(item)
		}
	}
	if len(r.faults) > 0 {
		return errors.Join(r.faults...)
	}
	o.current.Store(new(r.known[len(o.flags):]))
	return nil
}

// operatorReader never quotes a value of token_sha256, which may be a token that was put there by mistake.
type operatorReader struct {
	path   string
	known  []Identity
	faults []error
}

func (r *operatorReader) fault(line int, format string, values ...any) {
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, fmt.Errorf("%s:%d: %s", r.path, line, fmt.Sprintf(format, values...)))
	}
}

func (r *operatorReader) add(item *yamltree.Node) {
	fields := []string{"name", "role", "token_sha256"}
	for _, entry := range item.Entries {
		if !slices.Contains(fields, entry.Key.Text) {
			r.fault(entry.Key.Line, "%.32q is not a field of an operator, which has name, role and token_sha256", entry.Key.Text)
		}
	}
	for _, field := range fields {
		if value := item.Get(field); value == nil || value.Kind != yamltree.Scalar {
			r.fault(item.Line, "this operator needs one value for %s", field)
			return
		}
	}
	name, role, hash := item.Get("name"), item.Get("role"), item.Get("token_sha256")
	who := Identity{Name: name.Text, Role: map[string]Role{"admin": Operator, "viewer": Viewer}[role.Text]}
	if err := CheckOperatorName(who.Name); err != nil {
		r.fault(name.Line, "%v", err)
	} else if slices.ContainsFunc(r.known, func(other Identity) bool { return other.Name == who.Name }) {
		r.fault(name.Line, "there is already an operator %q; --admin-token and --viewer-token are admin and viewer", who.Name)
	}
	if who.Role == NoRole {
		r.fault(role.Line, "role is %.32q, and must be admin or viewer", role.Text)
	}
	digest, err := hex.DecodeString(hash.Text)
	copy(who.Digest[:], digest)
	if err != nil || len(digest) != sha256.Size {
		r.fault(hash.Line, "token_sha256 must be the 64 hexadecimal digits of the token's SHA-256, not the token")
	} else if at := slices.IndexFunc(r.known, func(other Identity) bool { return other.Digest == who.Digest }); at >= 0 {
		r.fault(hash.Line, "%q has the token of %q; give each operator its own", who.Name, r.known[at].Name)
	}
	r.known = append(r.known, who)
}

// CheckOperatorName refuses a name that could be mistaken for another in the audit log.
func CheckOperatorName(name string) error {
	hidden := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	if name == "" || len(name) > maxOperatorName || strings.TrimSpace(name) != name || strings.ContainsFunc(name, hidden) {
		return fmt.Errorf("the name %+.32q must have 1 to %d bytes, no invisible character, and no space at its ends", name, maxOperatorName)
	}
	return nil
}
