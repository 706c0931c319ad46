package ledger

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"graphquota/internal/store/counter"
)

// ImportWithin is how long unwritten use can be imported. The store must still remember its runs.
const ImportWithin = RunKeptFor - 5*dayLength

// Unwritten is an entry that a process could not write before it stopped.
type Unwritten struct {
	// Process stopped at Stopped, and this is entry Number of its Total.
	Process string    `json:"process"`
	Stopped time.Time `json:"stopped"`
	Number  int       `json:"number"`
	Total   int       `json:"total"`
	Doubt
	// Unless names a run that may have written the entry. If names one that may have made the charge
	// which the entry takes back.
	Unless *Run `json:"unless,omitempty"`
	If     *Run `json:"if,omitempty"`
}

func (b *Backlog) takeUnwritten() (all []Unwritten) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.groups {
		for _, doubtful := range g.doubts {
			for _, d := range doubtful.doubts {
				all = append(all, Unwritten{Doubt: d, If: &doubtful.run})
			}
		}
		for i, r := range g.sending {
			if all = append(all, Unwritten{Doubt: Doubt{Entry: r.Entry}}); i < g.sent {
				all[len(all)-1].Unless = &g.run
			}
		}
		for _, r := range g.rows {
			all = append(all, Unwritten{Doubt: Doubt{Entry: r.Entry}})
		}
	}
	clear(b.groups)
	all = slices.DeleteFunc(all, func(u Unwritten) bool { return u.Empty() })
	// A long log is imported in parts.
	sortForWriting(all, func(u Unwritten) *counter.Entry { return &u.Entry })
	stopped := time.Now().UTC().Truncate(time.Second)
	for i := range all {
		all[i].Process, all[i].Stopped, all[i].Number, all[i].Total = b.lanes.process, stopped, i+1, len(all)
	}
	return all
}

// The text of an entry is one word that no log format needs to escape, so it survives being quoted,
// prefixed or wrapped in another record.
const textPrefix = "graphquota-use-1."

// TextPattern finds the text of entries in a log.
var TextPattern = regexp.MustCompile(regexp.QuoteMeta(textPrefix) + `[A-Za-z0-9_-]*`)

// Text is the entry as it is logged.
func (u *Unwritten) Text() string {
	text, _ := json.Marshal(u) // It has only numbers, text and a time of this era.
	return textPrefix + base64.RawURLEncoding.EncodeToString(text)
}

// ParseUnwritten is the reverse of Text.
func ParseUnwritten(text string) (u Unwritten, err error) {
	if text == "" || TextPattern.FindString(text) != text {
		return u, errors.New("is not an entry of unwritten use")
	}
	decoded, err := base64.RawURLEncoding.DecodeString(text[len(textPrefix):])
	if err != nil || json.Unmarshal(decoded, &u) != nil || !u.valid() {
		return u, errors.New("is cut short or damaged")
	}
	if time.Since(u.Stopped) > ImportWithin {
		return u, fmt.Errorf("was logged on %s, and after %d days the store cannot tell whether it has it", DayOf(u.Stopped), ImportWithin/dayLength)
	}
	return u, nil
}

var word = regexp.MustCompile(`^[\w.-]{1,64}$`)

func (u *Unwritten) valid() bool {
	r := u.Rule
	if r == nil || !r.InLedger() || (r.Algorithm == counter.Tally) != (r.ID == counter.HistoryID) || r.Limit < 0 || r.Limit > counter.MaxLimit {
		return false
	}
	names := []string{r.ID, u.Process}
	if r.Former != nil {
		names = append(names, *r.Former...)
	}
	for _, run := range [...]*Run{u.If, u.Unless} {
		if run != nil {
			names = append(names, run.Lane)
		}
	}
	return !slices.ContainsFunc(names, func(name string) bool { return !word.MatchString(name) }) &&
		u.Number >= 1 && u.Number <= u.Total && u.At > 0 && u.At <= u.Stopped.Add(dayLength).UnixMicro() &&
		(r.Monthly() || u.Keep() > 0)
}

// Importer is a store that takes use from a log.
type Importer interface {
	Outcome(ctx context.Context, run Run) (Outcome, error)
	// WriteOnce adds the entries whose tokens it has not seen within RunKeptFor, and says how many those were.
	WriteOnce(ctx context.Context, entries []counter.Entry) (added int, err error)
}

// Import adds the entries that the store lacks, and says how many those were. It can be repeated.
func Import(ctx context.Context, store Importer, all []Unwritten) (added int, err error) {
	outcomes := map[Run]Outcome{}
	var entries []counter.Entry
	for _, u := range all {
		var outcome Outcome
		if run := cmp.Or(u.If, u.Unless); run != nil {
			var known bool
			if outcome, known = outcomes[*run]; !known {
				if outcome, err = store.Outcome(ctx, *run); err != nil {
					return 0, err
				}
				outcomes[*run] = outcome
			}
		}
		if u.If != nil {
			u.At = outcome.At
		}
		if u.If != nil && outcome.spent(&u.Doubt) || u.If == nil && outcome.At == 0 {
			u.Token = cmp.Or(u.Token, fmt.Sprint(u.Process, ".", u.Number))
			entries = append(entries, u.Entry)
		}
	}
	sortForWriting(entries, func(e counter.Entry) *counter.Entry { return &e })
	return store.WriteOnce(ctx, entries)
}
