package counter

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// zones holds the zones that have been loaded, by name.
var zones sync.Map

// LoadZone returns the zone with an IANA name. One name always gives the same pointer, so calendars
// can be compared.
func LoadZone(name string) (*time.Location, error) {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), nil
	}
	if name == "" || name == "Local" || name == "localtime" {
		return nil, errors.New("the machine's own zone could differ between replicas")
	}
	loaded, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	zone, _ := zones.LoadOrStore(name, loaded)
	return zone.(*time.Location), nil
}

// AppendText writes the stored form of a calendar: its period, days, day and anchor, 0 or 1 for each
// of DefaultDay and DefaultZone, and the name of its zone, with spaces between them.
func (c Calendar) AppendText(text []byte) ([]byte, error) {
	for _, number := range [...]int64{int64(c.Period), int64(c.Days), int64(c.Day), c.Anchor, bit(c.DefaultDay), bit(c.DefaultZone)} {
		text = append(strconv.AppendInt(text, number, 10), ' ')
	}
	return append(text, c.Location().String()...), nil
}

// MarshalText is AppendText with a new buffer.
func (c Calendar) MarshalText() ([]byte, error) { return c.AppendText(nil) }

// UnmarshalText is the reverse of MarshalText, except that a nil Zone comes back as UTC.
func (c *Calendar) UnmarshalText(text []byte) error {
	var zone string
	_, err := fmt.Sscan(string(text), &c.Period, &c.Days, &c.Day, &c.Anchor, &c.DefaultDay, &c.DefaultZone, &zone)
	if err != nil || c.Period > Monthly || c.Days < 0 || c.Days > int(MaxPer/day) || c.Day < 0 || c.Day > 31 || c.Anchor < 0 || c.Anchor > MaxAnchor {
		return fmt.Errorf("%.80q is not a calendar", text)
	}
	c.Zone, err = LoadZone(zone)
	return err
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
