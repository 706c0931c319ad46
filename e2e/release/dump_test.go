package release

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

const (
	day         = 24 * time.Hour
	year        = 366 * day
	replicasKey = "graphquota:v1:{%}:.replicas"
)

// dump is the content of a store at one moment.
type dump struct {
	At   time.Time            `json:"at"`
	Keys map[string]dumpedKey `json:"keys"`
}

// dumpedKey has at most one of Value, Text, Leases, Scores and Fields. Value and Leases are binary.
type dumpedKey struct {
	// ExpiresIn is in milliseconds, and negative for a key that does not expire.
	ExpiresIn int64             `json:"expires_in"`
	Value     []byte            `json:"value,omitempty"`
	Text      string            `json:"text,omitempty"`
	Leases    [][]byte          `json:"leases,omitempty"`
	Scores    map[string]int64  `json:"scores,omitempty"`
	Fields    map[string]string `json:"fields,omitempty"`
}

// holdsAccounts reports whether a key has grants, events or history, and not a count.
var holdsAccounts = regexp.MustCompile(`^graphquota:v1:\{(grants|events|history-\d+)\}:\.`).MatchString

func takeDump(t *testing.T, from store) string {
	d := dump{At: time.Now().UTC(), Keys: map[string]dumpedKey{}}
	for _, key := range from.Keys() {
		dumped := dumpedKey{ExpiresIn: from.Do("PTTL", key).(int64)}
		switch kind := from.Text("TYPE", key); {
		case kind == "hash":
			dumped.Fields = map[string]string{}
			for pair := range slices.Chunk(from.Strings("HGETALL", key), 2) {
				dumped.Fields[pair[0]] = pair[1]
			}
		case kind == "zset" && holdsAccounts(key):
			dumped.Scores = map[string]int64{}
			for pair := range slices.Chunk(from.Strings("ZRANGE", key, 0, -1, "WITHSCORES"), 2) {
				score, err := strconv.ParseFloat(pair[1], 64)
				testbed.Must(t, err)
				dumped.Scores[pair[0]] = int64(score)
			}
		case kind == "zset":
			for _, item := range from.Strings("ZRANGE", key, 0, -1) {
				dumped.Leases = append(dumped.Leases, []byte(item))
			}
		case holdsAccounts(key):
			dumped.Text = from.Text("GET", key)
		default:
			dumped.Value = []byte(from.Text("GET", key))
		}
		d.Keys[key] = dumped
	}
	text, err := json.MarshalIndent(d, "", " ")
	testbed.Must(t, err)
	return string(text) + "\n"
}

// restoredStore returns a store that holds what the release wrote under the policy plans, as if that had
// just happened: every window is running, and the history is today's.
func restoredStore(t *testing.T, moreCommands ...string) store {
	var d dump
	testbed.Must(t, json.Unmarshal([]byte(readFile(t, kept(t, "store/dump.json", func() string { return filledDump(t) }))), &d))
	to, now := startStore(t, strings.Join(append([]string{accountsACL}, moreCommands...), " ")), time.Now().UTC()
	move := func(number float64) float64 { return moved(t, number, d.At, now) }
	for key, dumped := range d.Keys {
		key = strings.Replace(key, ":."+d.At.Format(time.DateOnly), ":."+now.Format(time.DateOnly), 1)
		switch {
		case dumped.Fields != nil:
			for field, value := range dumped.Fields {
				if strings.HasSuffix(key, "{events}:.bodies") { // An event is given up a day after its timestamp.
					value = eventTime.ReplaceAllString(value, `"timestamp":"`+now.Format(time.RFC3339)+`"`)
				}
				to.Do("HSET", key, field, value)
			}
		case dumped.Scores != nil:
			for item, score := range dumped.Scores {
				if strings.HasSuffix(key, "{events}:.due") {
					score = now.UnixMilli()
				}
				to.Do("ZADD", key, score, item)
			}
		case dumped.Leases != nil:
			for _, item := range dumped.Leases {
				// The three numbers follow the first byte, or in a member that starts with h, end it.
				numbers := item[1:25]
				if item[0] == 'h' {
					numbers = item[len(item)-24:]
				}
				moveAll(numbers, binary.BigEndian, move)
				to.Do("ZADD", key, 0, item)
			}
		case dumped.Value != nil:
			moveAll(dumped.Value[1:], binary.LittleEndian, move)
			to.Do("SET", key, dumped.Value)
		default:
			to.Do("SET", key, dumped.Text)
		}
		if dumped.ExpiresIn > 0 {
			to.Do("PEXPIRE", key, dumped.ExpiresIn)
		}
	}
	return to
}

var eventTime = regexp.MustCompile(`"timestamp":"[^"]*"`)

func moveAll(numbers []byte, order binary.ByteOrder, move func(float64) float64) {
	for number := range slices.Chunk(numbers, 8) {
		order.PutUint64(number, math.Float64bits(move(math.Float64frombits(order.Uint64(number)))))
	}
}

// calendar is where the windows of a rule end. A billingDay of zero stands for a daily rule.
type calendar struct {
	billingDay int
	zone       string
}

// calendars are those that the dump's counts have.
var calendars = []calendar{{1, "UTC"}, {15, "UTC"}, {31, "UTC"}, {20, "Asia/Tokyo"}, {0, "Asia/Tokyo"}}

// endAfter returns the first end of a window after a moment.
func (c calendar) endAfter(t *testing.T, moment time.Time) time.Time {
	zone, err := time.LoadLocation(c.zone)
	testbed.Must(t, err)
	year, month, date := moment.In(zone).Date()
	for n := 1; ; n++ {
		end := time.Date(year, month, date+n, 0, 0, 0, 0, zone)
		endsShortMonth := end.AddDate(0, 0, 1).Day() == 1 && end.Day() < c.billingDay
		if c.billingDay == 0 || end.Day() == c.billingDay || endsShortMonth {
			return end
		}
	}
}

// moved returns the number that would have been stored now, for one that was stored then. In this dump,
// only a time is as large as 20 years of microseconds.
func moved(t *testing.T, number float64, then, now time.Time) float64 {
	micros := int64(number)
	if micros < 20*year.Microseconds() {
		return number
	}
	// A window that would end during the test is moved to the next end.
	soon := now.Add(testbed.Patience)
	if micros%year.Microseconds() == 0 {
		return float64(soon.UnixMicro() - soon.UnixMicro()%year.Microseconds())
	}
	for _, c := range calendars {
		length := day // A calendar window is stored as its end less this.
		if c.billingDay > 0 {
			length = 31 * day
		}
		if c.endAfter(t, then).Add(-length).UnixMicro() == micros {
			return float64(c.endAfter(t, soon).Add(-length).UnixMicro())
		}
	}
	return number + float64(now.Sub(then).Microseconds())
}

func TestTheDumpIsMovedToAnyLaterDate(t *testing.T) {
	at := func(text string) time.Time {
		moment, err := time.Parse(time.DateTime, text)
		testbed.Must(t, err)
		return moment
	}
	then, now := at("2026-12-30 08:00:00"), at("2032-02-20 16:00:00")
	for _, c := range []struct {
		name, end, want string
		length          time.Duration
	}{
		{"a month from the 1st", "2027-01-01 00:00:00", "2032-03-01 00:00:00", 31 * day},
		{"a month from the 31st", "2026-12-31 00:00:00", "2032-02-29 00:00:00", 31 * day},
		{"a month in Tokyo", "2027-01-19 15:00:00", "2032-03-19 15:00:00", 31 * day},
		{"a day in Tokyo", "2026-12-30 15:00:00", "2032-02-21 15:00:00", day},
		{"a lease", "2026-12-30 08:59:00", "2032-02-20 16:59:00", 0},
	} {
		stored := float64(at(c.end).Add(-c.length).UnixMicro())
		if got := time.UnixMicro(int64(moved(t, stored, then, now))).Add(c.length); !got.Equal(at(c.want)) {
			t.Errorf("%s ends at %v, want %s", c.name, got.UTC(), c.want)
		}
	}
}
