package mirror

import (
	"encoding/binary"
	"time"
)

// Packer puts values into one string, for a Table. The form never leaves the process.
type Packer []byte

// longText stands in place of a length that does not fit in a byte, and is followed by that length.
const longText = 0xff

// Number appends a number.
func (p Packer) Number(n int64) Packer { return binary.LittleEndian.AppendUint64(p, uint64(n)) }

// Time appends a time.
func (p Packer) Time(t time.Time) Packer { return p.Number(t.Unix()).Number(int64(t.Nanosecond())) }

// Text appends texts, each with its length.
func (p Packer) Text(texts ...string) Packer {
	for _, text := range texts {
		if p = append(p, byte(min(len(text), longText))); len(text) >= longText {
			p = p.Number(int64(len(text)))
		}
		p = append(p, text...)
	}
	return p
}

// Unpacker is what is left to read of a packed string. The texts that it returns share its memory.
type Unpacker string

// Take reads so many bytes.
func (u *Unpacker) Take(size int) string {
	taken := (*u)[:size]
	*u = (*u)[size:]
	return string(taken)
}

// Number reads a number.
func (u *Unpacker) Number() int64 { return int64(binary.LittleEndian.Uint64([]byte(u.Take(8)))) }

// Time reads a time, in UTC.
func (u *Unpacker) Time() time.Time { return time.Unix(u.Number(), u.Number()).UTC() }

// Text reads a text.
func (u *Unpacker) Text() string {
	size := int(u.Take(1)[0])
	if size == longText {
		size = int(u.Number())
	}
	return u.Take(size)
}

// Header reads the version and the id that a packed item begins with.
func Header(packed string) (version int64, id string) {
	u := Unpacker(packed)
	return u.Number(), u.Text()
}

// operatorOf reads the name of who last changed a packed item, which follows its header.
func operatorOf(packed string) string {
	u := Unpacker(packed)
	_, _ = u.Number(), u.Text()
	return u.Text()
}

// Open is Header, and also returns what Kind.Pack has appended.
func Open(packed string) (version int64, id string, item Unpacker) {
	item = Unpacker(packed)
	version, id = item.Number(), item.Text()
	item.Text()
	return version, id, item
}
