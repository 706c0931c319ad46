package records

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
)

// Set is the records that a replica knows at one moment. It never changes, so it is read without
// locks. A nil Set is empty. It implements caller.Records.
type Set struct {
	// byAccount holds the packed records, and byKey lists the accounts that have each hash. Only for a
	// moment, while a key moves, can there be two.
	byAccount, byKey mirror.Table
}

var kind = &mirror.Kind[Set, Record]{
	Name: "record", Collection: ".records", NotFound: ErrNotFound,
	Describe: func(r *Record) (string, string, time.Time) { return r.ID(), r.Reason, r.Updated },
	Pack:     pack,
	Unpack:   func(packed string) *Record { return viewOf(packed).record() },
	Edit:     (*Set).edit,
	Items:    func(s *Set) *mirror.Table { return &s.byAccount },
	Index: func(s *Set, r *Record, listed bool) {
		for _, key := range r.Keys {
			s.byKey.File(mirror.DigestOf(key.hash()), r.ID(), listed)
		}
	},
}

func (s *Set) edit() *Set {
	next := new(Set)
	if s != nil {
		*next = *s
	}
	next.byAccount.Share()
	next.byKey.Share()
	return next
}

// hash is zero for a damaged hash, which no key has.
func (k Key) hash() (sum [sha256.Size]byte) {
	if decoded, err := hex.DecodeString(k.SHA256); err == nil && len(decoded) == len(sum) {
		copy(sum[:], decoded)
	}
	return sum
}

func pack(p mirror.Packer, r *Record) mirror.Packer {
	written := r.Account
	if written == r.ID() {
		written = ""
	}
	p = p.Number(r.Updated.UnixMicro()).Number(r.CalendarChanged.UnixMicro()).Text(r.Tier, string(r.Claims), written, r.Reason)
	for _, key := range r.Keys {
		hash := key.hash()
		p = append(p.Text(key.Name), hash[:]...)
	}
	return p
}

// view is a packed record, read without allocating.
type view struct {
	caller.Record
	version, updated int64
	written, reason  string
	keys             mirror.Unpacker
}

func viewOf(packed string) (v view) {
	version, account, u := mirror.Open(packed)
	v.version, v.Account, v.updated, v.CalendarChanged = version, account, u.Number(), u.Number()
	v.Tier, v.Claims, v.written, v.reason = u.Text(), u.Text(), u.Text(), u.Text()
	v.keys = u
	return v
}

func (v view) record() *Record {
	r := &Record{
		Account: v.Account, Tier: v.Tier, Reason: v.reason,
		Updated: time.UnixMicro(v.updated).UTC(), CalendarChanged: time.UnixMicro(v.CalendarChanged).UTC(),
	}
	if v.written != "" {
		r.Account = v.written
	}
	if v.Claims != "" {
		r.Claims = []byte(v.Claims)
	}
	for v.keys != "" {
		r.Keys = append(r.Keys, Key{v.keys.Text(), hex.EncodeToString([]byte(v.keys.Take(sha256.Size)))})
	}
	return r
}

// Len counts the records.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.byAccount.Len()
}

// Get returns the record of an account, as requests name it, or nil.
func (s *Set) Get(account string) *Record { return kind.Get(s, account) }

func (s *Set) view(account string) (v view, found bool) {
	if s == nil {
		return v, false
	}
	packed := s.byAccount.Get(mirror.DigestOf(account))
	if packed == "" {
		return v, false
	}
	return viewOf(packed), true
}

// OfAccount implements caller.Records.
func (s *Set) OfAccount(account string) (caller.Record, bool) {
	v, found := s.view(account)
	return v.Record, found
}

// OfKey implements caller.Records. Of two records that have the hash, the older counts, on every replica.
func (s *Set) OfKey(hash [sha256.Size]byte) (record caller.Record, name string, found bool) {
	if s == nil {
		return record, "", false
	}
	var owner view
	for accounts := mirror.Unpacker(s.byKey.Get(mirror.DigestOf(hash))); accounts != ""; {
		if v, _ := s.view(accounts.Text()); owner.Account == "" || v.version < owner.version {
			owner = v
		}
	}
	for owner.keys != "" && !found {
		name = owner.keys.Text()
		found = owner.keys.Take(sha256.Size) == string(hash[:])
	}
	owner.KeyMark = markOf(hash)
	return owner.Record, name, found
}

// markOf is never zero.
func markOf(hash [sha256.Size]byte) uint32 { return binary.BigEndian.Uint32(hash[:]) | 1 }

// LostKeyOf reports whether the API key that a caller came with has left its account's record since.
func (s *Set) LostKeyOf(c *caller.Caller) bool {
	if s == nil || c.KeyMark == 0 {
		return false
	}
	v, _ := s.view(c.Account)
	for v.keys != "" {
		v.keys.Text()
		if markOf([sha256.Size]byte([]byte(v.keys.Take(sha256.Size)))) == c.KeyMark {
			return false
		}
	}
	return true
}

// Query chooses a page of records. An empty field chooses all.
type Query struct {
	// Tier must match exactly.
	Tier string
	// Search is words to find in any fields, in any case.
	Search string
	// After is the Next of the page before.
	After string
	Limit int
}

// Page is some records, in order of their accounts.
type Page struct {
	Records []*Record `json:"accounts"`
	// Total counts the records that match, on all pages.
	Total int `json:"total"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
	// Named lists, from all pages, the accounts whose name is the search in any case.
	Named []string `json:"-"`
}

// List looks at every record, and so is for operators and not for requests.
func (s *Set) List(q Query) (Page, error) {
	size, err := input.PageSize(q.Limit)
	if err != nil {
		return Page{}, err
	}
	words, err := input.Words(q.Search)
	if err != nil {
		return Page{}, err
	}
	page, pager := Page{Records: []*Record{}}, input.Pager{After: q.After, Size: size}
	for packed := range kind.All(s) {
		v := viewOf(packed)
		if q.Tier != "" && v.Tier != q.Tier || len(words) > 0 && !hasAll(v.record(), words) {
			continue
		}
		if pager.Add(v.Account); strings.EqualFold(v.Account, q.Search) && len(page.Named) < size {
			page.Named = append(page.Named, v.Account)
		}
	}
	accounts, next := pager.Page()
	for _, account := range accounts {
		page.Records = append(page.Records, s.Get(account))
	}
	slices.Sort(page.Named)
	page.Total, page.Next = pager.Total, next
	return page, nil
}

func hasAll(r *Record, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !r.Has(word) })
}

// Accounts yields the accounts that have a record, in no order.
func (s *Set) Accounts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for packed := range kind.All(s) {
			if _, account := mirror.Header(packed); !yield(account) {
				return
			}
		}
	}
}

// Export yields all records, in order of their accounts.
func (s *Set) Export() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for _, account := range slices.Sorted(s.Accounts()) {
			if !yield(s.Get(account)) {
				return
			}
		}
	}
}

// Describe gives a caller that an operator looks up what its account's record says, and reports whether
// there is one. A caller whose name is that of an API key, ACCOUNT/KEYNAME, becomes that key's.
func (s *Set) Describe(c *caller.Caller, resolver *caller.Resolver) bool {
	if slash := strings.LastIndexByte(c.ID, '/'); slash > 0 && (c.Account == "" || c.Account == c.ID[:slash]) {
		if r := s.Get(c.ID[:slash]); r != nil && slices.Contains(r.KeyNames(), c.ID[slash+1:]) {
			c.Account, c.ByKey = c.ID[:slash], true
		}
	}
	record, found := s.OfAccount(c.Account)
	if found {
		resolver.Apply(c, record)
	}
	return found
}
